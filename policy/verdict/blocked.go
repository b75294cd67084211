package verdict

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/jobsweep/jobsweep/internal/text"
)

// findProgress says what holds up an active Job, if anything does, and how far it has got.
func (q *inquiry) findProgress() {
	q.findBlockedPods()
	live := q.where(func(t *try) bool { return !t.Ended() })
	podless := len(live) == 0 && q.job.active == 0
	neverTried := len(q.tries) == 0 && !q.job.triesCounted
	if podless && neverTried {
		q.find(codeNoPod, "it has no pod; if that lasts, its Events say why, such as a missing service account, a quota or an admission webhook")
	}
	q.find(codeInProgress, "it has no Complete or Failed condition, and counters never finish a Job (%d of %s, %d failed, %d active)",
		q.job.succeeded, text.Count(q.job.needed(), "completion"), q.job.failed, q.job.active)
	if podless && !neverTried {
		q.find(codeNoPod, "no pod is running: the controller is waiting before the next try, or cannot create a pod")
	}
	if podless {
		q.verdict.BlockedSince = q.lastChange().time()
	}
	q.findEach(codeEarlierTry, q.where((*try).failed), func(t *try) string { return "an earlier try failed, " + t.describe() })
}

// findBlockedPods gives each live pod at most one finding, for its gravest obstacle.
func (q *inquiry) findBlockedPods() {
	var since stamp
	for _, code := range obstacleCodes {
		blocked := q.where(func(t *try) bool { return t.obstacle().code == code })
		q.findEach(code, blocked, func(t *try) string { return "pod " + t.name + t.obstacle().words })
		for _, t := range blocked {
			if at := t.obstacle().since; at != 0 {
				since = min(cmp.Or(since, at), at)
			}
		}
	}
	q.verdict.BlockedSince = since.time()
}

// obstacle is what keeps a live pod from getting on with its work.
type obstacle struct {
	code  Code
	words string // they follow the pod's name
	since stamp
}

// obstacleCodes are the codes that an obstacle can have, gravest first.
var obstacleCodes = []Code{codePodBlocked, codeWorkFailed, codeCrashLoop, codeWaitingForNode, codeContainerWaiting}

// obstacle is zero for a pod that has ended or that nothing holds up.
func (t *try) obstacle() obstacle {
	if t.Ended() {
		return obstacle{}
	}
	if !t.reason.Empty() {
		return obstacle{codePodBlocked, " is held up (" + t.interruption() + ")", t.latest}
	}
	if c := t.firstWork(func(c *container) bool { return c.over() && c.showsTrouble() }); c != nil {
		return obstacle{codeWorkFailed, " has not ended, although " + c.String(), c.finished}
	}
	if c := t.firstContainer((*container).crashLooping); c != nil {
		return obstacle{codeCrashLoop, ": " + c.String() + c.describeLastRun(), t.created}
	}
	if t.gated {
		return obstacle{codeWaitingForNode, " is waiting for a node, behind a scheduling gate", 0} // on purpose, so not blocked
	}
	if t.unscheduled {
		return obstacle{codeWaitingForNode, " is waiting for a node", t.created}
	}
	if c := t.firstWaiting(); c != nil {
		return obstacle{codeContainerWaiting, ": " + c.String(), max(t.created, t.lastExit())}
	}
	return obstacle{}
}

// firstWaiting returns the container that waits for its own reason, and not just for an init container that runs.
func (t *try) firstWaiting() *container {
	waits := func(c *container) bool { return c.run == runWaiting }
	if c := t.firstContainer(func(c *container) bool { return waits(c) && c.reason.String() != reasonInitializing }); c != nil {
		return c
	}
	if t.firstContainer(func(c *container) bool { return c.run == runRunning && c.role != roleNativeSidecar }) != nil {
		return nil
	}
	return t.firstContainer(waits)
}

// pendingSince is when an active Job began to wait for its first container. It is 0
// if a container may have started, or if somebody holds the Job back on purpose.
func (q *inquiry) pendingSince() stamp {
	job := q.job
	switch {
	case job.triesCounted || int(job.active) > len(q.tries):
		return 0
	case job.gated && len(q.tries) == 0:
		return 0
	case job.hasInterimCondition():
		return 0
	}
	since := max(job.created, job.started)
	for _, t := range q.tries {
		if !t.onlyWaits() {
			return 0
		}
		since = max(since, t.created)
	}
	return since
}

// onlyWaits reports a Pending pod none of whose containers has started. The status of a pod on a lost node may be out of date.
func (p *Pod) onlyWaits() bool {
	return p.phase == phasePending && !p.deleting && !p.gated && p.reason.String() != "NodeLost" &&
		!slices.ContainsFunc(p.containers, func(c container) bool { return !c.neverRan() })
}

func isGated(spec *corev1.PodSpec) bool { return len(spec.SchedulingGates) > 0 }
