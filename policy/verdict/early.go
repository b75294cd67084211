package verdict

import "slices"

// ResolveEarly is Resolve for a caller that waits for a Job. Once the work is over for good and only
// sidecars run, the work's outcome is the State, although Kubernetes has not finished the Job.
func ResolveEarly(job *Job, pods []*Pod, options Options) Verdict {
	v := Resolve(job, pods, options)
	if v.State.Finished() {
		return v
	}
	q := newInquiry(job, pods, options)
	held := q.where(func(t *try) bool { return !t.Ended() })
	if !q.onlySidecarsRun(held) || !q.concludeFromWork(held) {
		return v
	}
	q.findEach(codeSidecarRunning, held, (*try).describeHold)
	var finish stamp
	for _, t := range q.tries {
		finish = max(finish, t.finish)
	}
	q.verdict.Reported, q.verdict.Live = ReportedNone, OnlySidecarsLive
	q.verdict.FinishedAt, q.verdict.Since = finish.time(), finish.time()
	q.nameDecidingRun()
	return q.verdict
}

// onlySidecarsRun is false where Kubernetes is about to act, by ending the Job or replacing a pod.
func (q *inquiry) onlySidecarsRun(live []*try) bool {
	if len(live) == 0 || int(q.job.active) > len(live) || q.job.givenUp() != 0 || q.findPause() {
		return false
	}
	return !slices.ContainsFunc(live, func(t *try) bool {
		return !t.heldBySidecars() || t.BeingDeleted() || t.disrupted()
	})
}

func (q *inquiry) concludeFromWork(held []*try) bool {
	done := q.where((*try).workCompleted)
	failed := q.where(func(t *try) bool { return !t.Ended() && t.workFailed() })
	switch {
	case q.provesSuccess(done) && (q.job.hasCompletions || len(failed) == 0):
		q.conclude(Succeeded, false)
		q.findEach(codeConditionMissing, done, func(t *try) string { return "the work is done, but the Job is not marked Complete; " + t.describe() })
	case len(failed) > 0 && !slices.ContainsFunc(held, (*try).endsByItself):
		q.conclude(Failed, false)
		q.findEach(codeWorkFailed, failed, (*try).describe)
	default:
		return false
	}
	return true
}

// endsByItself reports a pod that only native sidecars hold open. The kubelet stops those, and the Job may then try again.
func (t *try) endsByItself() bool {
	return t.firstOther(func(c *container) bool { return c.role == roleRegular && c.live() }) == nil
}
