// Package verdict works out what really happened to a Job from its conditions
// and its pods. It reads no clock and does no I/O.
package verdict

import (
	"cmp"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobsweep/jobsweep/internal/text"
)

// State is what happened to a Job.
type State string

// The states of a Job.
const (
	Active    State = "active"
	Stuck     State = "stuck"
	Succeeded State = "succeeded"
	Failed    State = "failed"
)

// Finished reports whether the state is an outcome.
func (s State) Finished() bool { return s == Succeeded || s == Failed }

// Reported is what a Job's conditions say, whatever its pods show.
type Reported string

// What conditions can say.
const (
	ReportedNone      Reported = "none"
	ReportedSucceeded Reported = "succeeded"
	ReportedFailed    Reported = "failed"
	ReportedBoth      Reported = "both"
)

// Verdict is the conclusion about one Job, with its evidence.
type Verdict struct {
	State    State    `json:"state"`
	Reported Reported `json:"reported"`
	// Disputed is set where the evidence conflicts or cannot settle the outcome.
	Disputed bool `json:"disputed"`
	// StartedAt is the Job's startTime, or when an orphan pod's first container started. It is zero if unknown.
	StartedAt time.Time `json:"startedAt,omitzero"`
	// FinishedAt is zero for an unfinished Job, and for a record with no time at all.
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	// Container is the deciding container: the one, in Pod, that best shows the outcome.
	Container string `json:"container,omitempty"`
	// ExitCode is that of the deciding container's latest run. It is nil if that has not
	// ended, or if the pods that are left are only earlier tries.
	ExitCode *int32 `json:"exitCode,omitempty"`
	// Findings come most telling first.
	Findings []Finding `json:"findings"`

	// Since is when the Job's age starts: its finish, the last change to a
	// stuck Job, or the creation of an active one.
	Since time.Time `json:"-"`
	// Live says what still runs in the Job's pods.
	Live Liveness `json:"-"`
	// Pod names the try that best shows the outcome, if any is left.
	Pod string `json:"-"`
	// ContainerReason says why the deciding container ended or waits, as in OOMKilled.
	ContainerReason string `json:"-"`
	// TerminationMessage is what the deciding container left as its latest run ended, on one line. Past 512 characters
	// its middle is cut. It is the program's own text and may hold a secret, so no finding quotes it.
	TerminationMessage string `json:"-"`
	// PendingSince is set for an active Job none of whose containers has ever started, unless it waits on purpose.
	PendingSince time.Time `json:"-"`
	// BlockedSince is set for an active Job that something has held up since then, which its first finding names.
	// What passes by itself, such as pulling an image or the back-off between tries, counts only if it lasts too long.
	BlockedSince time.Time `json:"-"`
}

// Liveness says what still runs in a Job's pods. Pods that are being deleted do not count.
type Liveness uint8

// The zero Liveness assumes the worst.
const (
	WorkLive Liveness = iota
	OnlySidecarsLive
	NothingLive
)

// Options are what Resolve needs beside the records.
type Options struct {
	// Now decides only whether an unfinished Job has been quiet long enough to be stuck or blocked.
	Now time.Time
	// Sidecars names containers of the Job's template that are not its work.
	Sidecars []string
	// PodsUnread says that no pods were looked at, so only the Job's own counter can tell whether one is live.
	PodsUnread bool
}

// inquiry is one Job's evidence while it is weighed.
type inquiry struct {
	job     *Job
	tries   []try // by blame and then oldest first, so that the last is the one that decided
	options Options
	verdict Verdict
}

// Resolve judges a Job by its conditions and the pods that it owns. The order
// of pods, containers and conditions makes no difference.
func Resolve(job *Job, pods []*Pod, options Options) Verdict {
	q := newInquiry(job, pods, options)
	complete, failed := job.condition(batchv1.JobComplete), job.condition(batchv1.JobFailed)
	switch {
	case complete != nil && failed != nil:
		q.verdict.Reported = ReportedBoth
		q.resolveBoth(failed)
	case complete != nil:
		q.verdict.Reported = ReportedSucceeded
		q.resolveComplete()
	case failed != nil:
		q.verdict.Reported = ReportedFailed
		q.resolveFailed(failed)
	default:
		q.verdict.Reported = ReportedNone
		q.resolveUnfinished()
	}
	if q.verdict.State.Finished() {
		q.settleFinish(complete, failed)
		q.settleLiveness()
	}
	q.nameDecidingRun()
	return q.verdict
}

func newInquiry(job *Job, pods []*Pod, options Options) *inquiry {
	q := &inquiry{job: job, options: options, tries: make([]try, len(pods))}
	work := workNames(job.containers.sorted(), options.Sidecars)
	givenUp := job.givenUp()
	for i, pod := range pods {
		t := newTry(pod, work, options.Sidecars)
		// Work that failed in the very second in which the Job was given up is the cause of that, not its victim.
		t.killed = givenUp != 0 && pod.deleting && (t.finish > givenUp || t.finish == givenUp && !t.workFailed())
		q.tries[i] = t
	}
	q.assignBlame()
	slices.SortFunc(q.tries, func(a, b try) int {
		return cmp.Or(cmp.Compare(a.blame, b.blame), cmp.Compare(a.lastActive(), b.lastActive()),
			cmp.Compare(a.created, b.created), strings.Compare(a.name, b.name))
	})
	q.verdict.StartedAt = job.started.time()
	return q
}

func (q *inquiry) conclude(state State, disputed bool) {
	q.verdict.State, q.verdict.Disputed = state, disputed
}

// where returns the tries that pass a test, in their order.
func (q *inquiry) where(test func(*try) bool) []*try {
	var found []*try
	for i := range q.tries {
		if test(&q.tries[i]) {
			found = append(found, &q.tries[i])
		}
	}
	return found
}

func (q *inquiry) settleFinish(conditions ...*condition) {
	finish := q.job.completed
	for _, c := range conditions {
		if c != nil {
			finish = max(finish, c.at)
		}
	}
	for _, t := range q.tries {
		finish = max(finish, t.lastExit())
	}
	if finish == 0 {
		finish, q.verdict.Disputed = q.lastChange(), true
		if finish == 0 {
			q.find(codeNoFinishTime, "the record holds no time at all, so its age is unknown")
		} else {
			q.find(codeFinishEstimated, "nothing says when it finished; the latest time on the record, %s, stands in", finish)
		}
	}
	q.verdict.FinishedAt, q.verdict.Since = finish.time(), finish.time()
}

func (q *inquiry) lastChange() stamp {
	latest := q.job.latest
	for _, t := range q.tries {
		latest = max(latest, t.latest)
	}
	return latest
}

func (q *inquiry) settleLiveness() {
	live := q.where(func(t *try) bool { return !t.Ended() && !t.BeingDeleted() })
	switch {
	case len(live) > 0 && !slices.ContainsFunc(live, func(t *try) bool { return !t.heldBySidecars() }):
		q.verdict.Live = OnlySidecarsLive
		q.findEach(codeSidecarRunning, live, (*try).describeHold)
	case len(live) > 0:
		q.findEach(codePodStillRunning, live, func(t *try) string {
			return "pod " + t.name + " has not ended, although the Job has finished"
		})
	case q.job.active > 0 && q.options.PodsUnread:
		q.find(codePodStillRunning, "status.active is %d and no pods were read, so one may still run", q.job.active)
	case q.job.active > 0:
		q.verdict.Live = NothingLive
		q.find(codeStaleActiveCount, "status.active is %d, but no pod is alive", q.job.active)
	default:
		q.verdict.Live = NothingLive
	}
}

// nameDecidingRun picks the last try that ended as the Job did, or else the last of all.
func (q *inquiry) nameDecidingRun() {
	if len(q.tries) == 0 {
		return
	}
	agreeing := q.where(func(t *try) bool {
		if q.verdict.State == Succeeded {
			return t.didWork() || q.verdict.Reported == ReportedNone && t.workCompleted()
		}
		return t.wentWrong() && t.mayBeCause()
	})
	if len(agreeing) == 0 && q.verdict.State == Failed {
		agreeing = q.where(func(t *try) bool { return !t.didWork() })
	}
	deciding := &q.tries[len(q.tries)-1]
	if len(agreeing) > 0 {
		deciding = agreeing[len(agreeing)-1]
	}
	q.nameRun(deciding, q.showsOutcome(deciding))
}

// showsOutcome is false for a pod that ended one way while the Job went on, or if the pod that decided is gone.
func (q *inquiry) showsOutcome(t *try) bool {
	switch q.verdict.State {
	case Succeeded:
		return !t.failed()
	case Failed:
		return !t.didWork() && t.mayBeCause()
	case Active:
		return !t.Ended()
	default:
		return true
	}
}

func (q *inquiry) nameRun(t *try, showsOutcome bool) {
	q.verdict.Pod = t.name
	c := t.decidingContainer()
	if c == nil {
		return
	}
	q.verdict.Container = text.Clean(c.name.String())
	if showsOutcome {
		code, reason := c.ending()
		q.verdict.ExitCode, q.verdict.ContainerReason = code, text.Clean(reason)
		q.verdict.TerminationMessage = text.Clean(t.messagesOf(c).termination)
	}
}

// ResolveOrphan judges a pod whose Job is gone by its own phase.
func ResolveOrphan(pod *Pod, options Options) Verdict {
	q := newInquiry(&Job{}, []*Pod{pod}, options)
	t := &q.tries[0]
	q.find(codeOrphanPod, "its Job is gone; %s", t.describe())
	q.verdict.StartedAt = pod.firstStart().time()
	q.nameRun(t, true)
	switch {
	case !pod.Ended():
		q.verdict.State, q.verdict.Reported = Active, ReportedNone
		return q.verdict
	case pod.phase == phaseSucceeded:
		q.verdict.State, q.verdict.Reported = Succeeded, ReportedSucceeded
	default:
		q.verdict.State, q.verdict.Reported = Failed, ReportedFailed
	}
	q.settleFinish()
	q.verdict.Live = NothingLive
	return q.verdict
}

// workNames returns the containers that are work: all but the sidecars, unless that leaves none.
func workNames(containers []text.Symbol, sidecars []string) []text.Symbol {
	if len(sidecars) == 0 {
		return containers
	}
	work := slices.DeleteFunc(slices.Clone(containers), func(name text.Symbol) bool {
		return slices.Contains(sidecars, name.String())
	})
	if len(work) == 0 {
		return containers
	}
	return work
}
