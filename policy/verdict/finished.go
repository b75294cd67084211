package verdict

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobsweep/jobsweep/internal/text"
)

func (q *inquiry) resolveBoth(failed *condition) {
	state := Failed
	if q.statusClaimsSuccess() {
		state = Succeeded
	}
	q.conclude(state, true)
	q.find(codeBothConditions, "it is marked both Complete and Failed; status.succeeded is %d of %d, so it counts as %s",
		q.job.succeeded, q.job.needed(), state)
	q.findEach(codePodFailed, q.where((*try).wentWrong), (*try).describe)
	q.findReportedFailure(failed)
}

func (q *inquiry) resolveComplete() {
	hidesFailure := func(t *try) bool { return t.phase == phaseSucceeded && t.workFailed() }
	wrong := q.where(hidesFailure)
	cut := q.where(func(t *try) bool { return t.cutShort() && !q.stoppedAsSurplus(t) })
	if len(wrong) > 0 && !q.succeedsWithout(hidesFailure) {
		q.conclude(Failed, true)
	} else {
		q.conclude(Succeeded, len(wrong)+len(cut) > 0)
	}
	q.findEach(codeWorkFailed, wrong, func(t *try) string { return "marked Complete, but the work failed in Succeeded " + t.describe() })
	q.findEach(codePodInterrupted, cut, func(t *try) string { return "marked Complete, but the work may be cut short in " + t.describe() })
	q.findRetries()
	q.find(codeReportedComplete, "Kubernetes reports Complete, with %d of %s", q.job.succeeded, text.Count(q.job.needed(), "completion"))
}

// stoppedAsSurplus reports a pod that the controller deleted because other pods had met the Job's successPolicy.
func (q *inquiry) stoppedAsSurplus(t *try) bool {
	met := q.job.condition(batchv1.JobSuccessCriteriaMet)
	return met != nil && met.reason() == batchv1.JobReasonSuccessPolicy && t.deleting && t.deleteRequested() >= met.at &&
		t.finish >= met.at && t.reason() == "" && !t.disrupted()
}

// findRetries explains the Failed pods of a Complete Job.
func (q *inquiry) findRetries() {
	earlier := q.where(func(t *try) bool { return t.failed() && !q.stoppedAsSurplus(t) })
	if len(earlier) > 0 && len(q.where(func(t *try) bool { return !t.failed() })) == 0 {
		q.find(codeSuccessfulPodGone, "it succeeded, but no successful pod is left: what remains is an earlier try, not the outcome")
	}
	q.findEach(codeEarlierTry, earlier, func(t *try) string { return "an earlier try failed, " + t.describe() })
}

func (q *inquiry) resolveFailed(failed *condition) {
	byDeadline := failed.reason() == batchv1.JobReasonDeadlineExceeded
	byBackoff := failed.reason() == batchv1.JobReasonBackoffLimitExceeded
	inTime := func(t *try) bool { return !byDeadline || t.finish <= q.job.deadline }
	proof := q.where(func(t *try) bool { return t.didWork() && inTime(t) })
	marked := q.where(func(t *try) bool { return t.phase == phaseFailed })
	switch {
	case (byDeadline || byBackoff) && q.provesSuccess(proof):
		q.conclude(Succeeded, true)
		q.findEach(codeWorkDone, proof, func(t *try) string { return q.describeProof(t, failed, byDeadline) })
	case q.statusClaimsSuccess():
		q.conclude(Failed, true)
		q.find(codeSuccessUnproven, "marked Failed with %d of %s counted, and %s",
			q.job.succeeded, text.Count(q.job.needed(), "completion"), q.whyUnproven(byDeadline, byBackoff))
	case len(marked) > 0 && len(q.where(func(t *try) bool { return t.phase == phaseFailed && !t.silent() })) == 0:
		q.conclude(Failed, true)
		q.findEach(codeNoExitCode, marked, func(t *try) string {
			return "pod " + t.name + " is marked Failed, but records neither a failing exit code nor a reason"
		})
	default:
		q.conclude(Failed, false)
		q.findPartial()
	}
	q.findFailures()
	if byDeadline && q.job.deadline != 0 {
		q.findEach(codeWorkLate, q.where(func(t *try) bool { return t.didWork() && !inTime(t) }), func(t *try) string {
			return fmt.Sprintf("pod %s did the work by %s, after the deadline of %s", t.name, t.finish, q.job.deadline)
		})
	}
	q.findReportedFailure(failed)
	if q.verdict.State == Failed {
		q.findCleared()
	}
}

func (q *inquiry) describeProof(t *try, failed *condition, byDeadline bool) string {
	s := fmt.Sprintf("marked Failed (%s), but pod %s did the work", failed.reason(), t.name)
	switch {
	case byDeadline:
		return fmt.Sprintf("%s %s before the deadline", s, q.job.deadline.time().Sub(t.finish.time()))
	case t.phase == phaseFailed && t.culprit() != nil:
		return fmt.Sprintf("%s; it failed only because %s", s, t.culprit())
	case t.phase == phaseFailed:
		return s + ", and its node still marked it Failed"
	}
	return s
}

func (q *inquiry) whyUnproven(byDeadline, byBackoff bool) string {
	switch done := q.where((*try).didWork); {
	case !byDeadline && !byBackoff:
		return "no pod can overrule a failure of this kind"
	case len(q.tries) == 0:
		return "no pod is left to settle it"
	case q.completionsIn(done) < q.job.needed() && !q.provesSuccess(done):
		return "the pods that are left do not prove the work was done"
	case q.job.deadline == 0:
		return "the record does not say when the deadline was"
	}
	return "the work ended after the deadline"
}

func (q *inquiry) findPartial() {
	if q.job.succeeded > 0 && q.job.hasCompletions {
		q.find(codePartialCompletions, "it failed with only %d of %d completions, after %s",
			q.job.succeeded, q.job.needed(), text.Count(int(q.job.failed), "failed pod"))
	}
}

// findFailures describes the pods that went wrong in a Job marked Failed, beginning with the try that decided.
func (q *inquiry) findFailures() {
	if q.verdict.State == Succeeded {
		q.findEach(codeEarlierTry, q.where((*try).failed), func(t *try) string { return "another try failed, " + t.describe() })
		return
	}
	codes := []Code{codeSidecarHidesFail, codeWorkFailed, codePodFailed, codePodInterrupted}
	if wrong := q.where(func(t *try) bool { return t.wentWrong() && t.failureCode() != "" }); len(wrong) > 0 {
		deciding := wrong[len(wrong)-1].failureCode()
		codes = slices.Insert(slices.DeleteFunc(codes, func(code Code) bool { return code == deciding }), 0, deciding)
	}
	for _, code := range codes {
		q.findEach(code, q.where(func(t *try) bool { return t.failureCode() == code }), (*try).describeFailure)
	}
}

// failureCode is the kind of the try's failure, or empty if its record tells of none that can be the Job's.
func (t *try) failureCode() Code {
	switch {
	case !t.mayBeCause():
		return ""
	case t.workFailed() && t.completedSidecar() != nil:
		return codeSidecarHidesFail
	case t.workFailed():
		return codeWorkFailed
	case t.failed() && (!t.silent() || t.blame == blameFailJob):
		return codePodFailed
	case t.cutShort():
		return codePodInterrupted
	}
	return ""
}

// completedSidecar returns a sidecar that exited 0. kubectl may show its reason as the pod's status.
func (t *try) completedSidecar() *container {
	return t.firstOther(func(c *container) bool { return c.role == roleRegular && c.run == runExited && c.exitCode == 0 })
}

func (t *try) describeFailure() string {
	if t.failureCode() == codeSidecarHidesFail {
		return fmt.Sprintf("%s; kubectl may show Completed, because sidecar %s exited 0",
			t.describe()+t.describeBlame(), t.completedSidecar().name)
	}
	return t.describe() + t.describeBlame()
}

func (q *inquiry) findReportedFailure(failed *condition) {
	q.find(codeReportedFailed, "Kubernetes reports %s", failed)
}
