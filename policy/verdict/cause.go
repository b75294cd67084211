package verdict

import (
	"fmt"
	"regexp"

	batchv1 "k8s.io/api/batch/v1"
)

// blame is how much a pod has to do with its Job's failure. Of the pods with the most, the newest is the cause.
type blame uint8

const (
	blameIndexSucceeded blame = iota // its index succeeded in another pod
	blameIgnored                     // podFailurePolicy ignores it
	blameOtherPod                    // the Job's status names another pod or index
	blameKilled                      // the controller deleted it because other pods had failed
	blameOrdinary
	blameFailedIndex  // its index is in status.failedIndexes
	blameFalseSuccess // it was counted as a success of a Complete Job, and its work failed
	blameFailJob      // a FailJob rule of podFailurePolicy matches it
)

// failJobMessage finds the pod in the controller's message, as in "Container main for pod ci/a failed with exit code 3
// matching FailJob rule at index 0" or "Pod ci/a has condition DisruptionTarget matching FailJob rule at index 1".
var failJobMessage = regexp.MustCompile(`[Pp]od [^\s/]+/(\S+) (?:failed with|has condition)`)

// assignBlame must come before the tries are sorted.
func (q *inquiry) assignBlame() {
	rules := q.job.rules()
	succeeded := rules.completedIndexes.union(q.indexesOf(q.where(func(t *try) bool {
		return t.phase == phaseSucceeded && t.didWork()
	})))
	named := q.job.podNamedByFailJobRule()
	for i := range q.tries {
		t := &q.tries[i]
		action, matched := rules.failure.apply(t.Pod)
		if action == batchv1.PodFailurePolicyActionFailJob || action == batchv1.PodFailurePolicyActionFailIndex {
			t.matchedByRule = matched
		}
		switch {
		case t.name == named && named != "":
			t.blame = blameFailJob
		case action == batchv1.PodFailurePolicyActionIgnore:
			t.blame = blameIgnored
		case t.phase != phaseSucceeded && q.job.indexed && succeeded.has(int(t.index)):
			t.blame = blameIndexSucceeded
		case named != "":
			t.blame = blameOtherPod
		default:
			t.blame = q.blameOfCountedPod(t, action)
		}
	}
}

func (q *inquiry) blameOfCountedPod(t *try, action batchv1.PodFailurePolicyAction) blame {
	reason, failedIndexes := q.job.failureCause().reason.String(), q.job.rules().failedIndexes
	byIndexes := reason == batchv1.JobReasonFailedIndexes || reason == batchv1.JobReasonMaxFailedIndexesExceeded
	switch {
	case t.killed && reason != batchv1.JobReasonDeadlineExceeded:
		return blameKilled
	case action == batchv1.PodFailurePolicyActionFailJob:
		return blameFailJob
	case t.phase == phaseSucceeded && t.workFailed() && q.job.condition(batchv1.JobComplete) != nil:
		return blameFalseSuccess
	case failedIndexes.has(int(t.index)):
		return blameFailedIndex
	case byIndexes && len(failedIndexes) > 0 && t.index != noIndex:
		return blameOtherPod
	}
	return blameOrdinary
}

// podNamedByFailJobRule is empty unless the Job failed by its podFailurePolicy, and its condition says for which pod.
func (j *Job) podNamedByFailJobRule() string {
	cause := j.failureCause()
	if cause.reason.String() != batchv1.JobReasonPodFailurePolicy {
		return ""
	}
	if match := failJobMessage.FindStringSubmatch(cause.message.String()); match != nil {
		return match[1]
	}
	return ""
}

// mayBeCause is false for a pod that the Job's own record clears.
func (t *try) mayBeCause() bool { return t.blame >= blameKilled }

// describeBlame is a clause to follow describe, if there is more to say.
func (t *try) describeBlame() string {
	switch t.blame {
	case blameIndexSucceeded:
		return fmt.Sprintf("; its index, %d, succeeded in another pod", t.index)
	case blameIgnored:
		return "; podFailurePolicy ignores it"
	case blameFailedIndex:
		return fmt.Sprintf("; its index, %d, failed for good", t.index)
	case blameFailJob:
		return "; a FailJob rule of podFailurePolicy matches it"
	default:
		return ""
	}
}

// findCleared tells of the pods that went wrong in a failed Job, and are not why it failed.
func (q *inquiry) findCleared() {
	cleared := q.where(func(t *try) bool { return t.wentWrong() && !t.mayBeCause() })
	q.findEach(codeEarlierTry, cleared, func(t *try) string {
		return "not the cause: " + t.describe() + t.describeBlame()
	})
}
