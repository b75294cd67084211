package verdict

// completionsIn counts tries as the Job does: for an Indexed Job, distinct indexes within its range.
func (q *inquiry) completionsIn(tries []*try) int {
	if !q.job.indexed {
		return len(tries)
	}
	indexes := make(map[int32]struct{}, len(tries))
	for _, t := range tries {
		if t.index != noIndex && int(t.index) < q.job.needed() {
			indexes[t.index] = struct{}{}
		}
	}
	return len(indexes)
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

// successesWithout counts the successes that stand once some Succeeded pods
// are struck out. Those that the Job counted and whose pods are gone stand.
func (q *inquiry) successesWithout(struck func(*try) bool) int {
	seen := q.completionsIn(q.where(func(t *try) bool { return t.phase == phaseSucceeded }))
	sound := q.completionsIn(q.where(func(t *try) bool { return t.phase == phaseSucceeded && !struck(t) }))
	unplaced := q.where(func(t *try) bool { return q.job.indexed && t.index == noIndex && struck(t) })
	return sound + max(int(q.job.succeeded)-seen-len(unplaced), 0)
}
