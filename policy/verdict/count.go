package verdict

// completionsIn counts tries as the Job does: for an Indexed Job, distinct indexes within its range.
func (q *inquiry) completionsIn(tries []*try) int {
	if !q.job.indexed {
		return len(tries)
	}
	return q.indexesOf(tries).size()
}

func (q *inquiry) indexesOf(tries []*try) indexSet {
	var ranges []indexRange
	for _, t := range tries {
		if t.index != noIndex && int(t.index) < q.job.needed() {
			ranges = append(ranges, indexRange{int(t.index), int(t.index)})
		}
	}
	return newIndexSet(ranges)
}

// meetsCount reports whether so many successes finish the Job. Without
// completions, its pods share one queue of work, so none of them may fail.
func (q *inquiry) meetsCount(successes int) bool {
	return successes >= q.job.needed() && (q.job.hasCompletions || !q.anyFailure())
}

func (q *inquiry) anyFailure() bool {
	marked := q.where(func(t *try) bool { return t.phase == phaseFailed })
	return int(q.job.failed) > len(marked) || len(q.where((*try).failed)) > 0
}

// provesSuccess reports whether these tries, if they succeeded, are enough for the Job's completions or its successPolicy.
func (q *inquiry) provesSuccess(tries []*try) bool {
	return q.meetsCount(q.completionsIn(tries)) || q.job.rules().success.metBy(q.indexesOf(tries), nil)
}

// statusClaimsSuccess reports whether the Job's own counters are enough for its completions or its successPolicy.
func (q *inquiry) statusClaimsSuccess() bool {
	rules := q.job.rules()
	return q.meetsCount(int(q.job.succeeded)) || rules.success.metBy(rules.completedIndexes, nil)
}

// succeedsWithout reports whether the Job is still a success once some Succeeded pods are
// discounted. A success that the Job counted, and whose pod is gone, is taken at its word.
func (q *inquiry) succeedsWithout(discounted func(*try) bool) bool {
	marked := q.where(func(t *try) bool { return t.phase == phaseSucceeded })
	sound := q.where(func(t *try) bool { return t.phase == phaseSucceeded && !discounted(t) })
	withoutIndex := q.where(func(t *try) bool { return q.job.indexed && t.index == noIndex && discounted(t) })
	gone := max(int(q.job.succeeded)-q.completionsIn(marked)-len(withoutIndex), 0)
	if q.meetsCount(q.completionsIn(sound) + gone) {
		return true
	}
	rules := q.job.rules()
	if rules.success == nil || len(withoutIndex) > 0 {
		return false
	}
	soundIndexes := q.indexesOf(sound)
	lost := q.where(func(t *try) bool { return discounted(t) && !soundIndexes.has(int(t.index)) })
	return rules.success.metBy(rules.completedIndexes.union(q.indexesOf(marked)), q.indexesOf(lost))
}
