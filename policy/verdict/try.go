package verdict

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jobsweep/jobsweep/internal/text"
)

// try is a pod seen as one attempt at its Job's work.
type try struct {
	*Pod
	work   []*container
	finish stamp // when the last work container finished
	// killed is set if the controller deleted the pod on giving up the Job. The kubelet's last
	// delete rewrites deletionTimestamp, so only the Job's conditions still show when that was.
	killed   bool
	blame    blame
	obstacle obstacle // set only in an unfinished Job
	// matchedByRule is the container whose exit code a FailJob or FailIndex rule of podFailurePolicy matches.
	matchedByRule *container
}

// newTry finds the work in a pod. Where the Job's record has no template, the pod's own containers stand in.
func newTry(pod *Pod, work []text.Symbol, sidecars []string) try {
	if len(work) == 0 {
		var own []text.Symbol
		for _, c := range pod.containers {
			if c.role == roleRegular {
				own = append(own, c.name)
			}
		}
		work = workNames(own, sidecars)
	}
	t := try{Pod: pod}
	for _, name := range work {
		c := pod.container(name)
		if c == nil {
			c = &container{name: name, role: roleRegular}
		}
		t.work = append(t.work, c)
		t.finish = max(t.finish, c.finished)
	}
	return t
}

func (t *try) allWork(test func(*container) bool) bool {
	return len(t.work) > 0 && t.firstWork(func(c *container) bool { return !test(c) }) == nil
}

func (t *try) firstWork(test func(*container) bool) *container {
	if i := slices.IndexFunc(t.work, test); i >= 0 {
		return t.work[i]
	}
	return nil
}

// firstOther is firstWork for init containers and sidecars.
func (t *try) firstOther(test func(*container) bool) *container {
	return t.firstContainer(func(c *container) bool { return !slices.Contains(t.work, c) && test(c) })
}

// firstContainer looks at init containers first, and leaves out ephemeral ones.
func (t *try) firstContainer(test func(*container) bool) *container {
	for i := range t.containers {
		if c := &t.containers[i]; c.role != roleEphemeral && test(c) {
			return c
		}
	}
	return nil
}

// lastActive places the try among the others. Work that was evicted or never began has no finish time.
func (t *try) lastActive() stamp { return cmp.Or(t.finish, max(t.lastExit(), t.created)) }

// didWork reports proof of success: the pod ended, and all its work completed undisturbed.
func (t *try) didWork() bool { return t.Ended() && t.workCompleted() }

func (t *try) workCompleted() bool {
	return t.allWork((*container).completed) && t.interruption() == ""
}

// interruption says what cut the pod short, if anything did. A container that
// catches SIGTERM exits 0, so its exit code alone proves nothing.
func (t *try) interruption() string {
	oom := t.firstWork(func(c *container) bool { return c.reason.String() == reasonOOMKilled })
	switch {
	case t.reason() != "":
		return withMessage(t.reason(), t.notes().message)
	case t.disrupted():
		return t.notes().disruption
	case oom != nil:
		return reasonOOMKilled
	case t.deleteRequested() != 0 && t.deleteRequested() <= t.finish:
		return "its deletion was requested at " + t.deleteRequested().String()
	case t.killed:
		return "the controller deleted it on giving up the Job"
	}
	return ""
}

func (t *try) workFailed() bool { return t.firstWork((*container).exitedNonZero) != nil }

// failed reports a Failed pod that did not do the work.
func (t *try) failed() bool { return t.phase == phaseFailed && !t.didWork() }

func (t *try) wentWrong() bool { return t.failed() || t.workFailed() }

// cutShort reports a Succeeded pod whose work exited 0 only because it was told to stop.
func (t *try) cutShort() bool {
	return t.phase == phaseSucceeded && !t.workFailed() && t.interruption() != ""
}

// silent reports that the pod records neither a non-zero exit code nor any reason.
func (t *try) silent() bool {
	return t.reason() == "" && !t.disrupted() &&
		!slices.ContainsFunc(t.containers, func(c container) bool { return c.role != roleEphemeral && c.showsTrouble() })
}

// heldBySidecars reports a live pod whose work is over for good, and which something else keeps open.
func (t *try) heldBySidecars() bool {
	return !t.Ended() && t.allWork((*container).over) && t.holder() != nil
}

func (t *try) holder() *container {
	return t.firstOther((*container).live)
}

// blocker returns the container that keeps a live pod from ever doing its
// work, or nil if any work runs or may yet run.
func (t *try) blocker() *container {
	initRuns := t.firstOther(func(c *container) bool { return c.role == roleInit && c.run == runRunning }) != nil
	if t.Ended() || initRuns {
		return nil
	}
	early := t.firstOther(func(c *container) bool { return c.role != roleRegular && c.cannotStart() })
	if early != nil && t.allWork((*container).neverRan) {
		return early
	}
	if t.allWork(func(c *container) bool { return c.over() || c.cannotStart() }) {
		return t.firstWork((*container).cannotStart)
	}
	return nil
}

// culprit is the container that best explains a failure, or nil.
func (t *try) culprit() *container {
	if t.matchedByRule != nil {
		return t.matchedByRule
	}
	if c := t.firstWork((*container).exitedNonZero); c != nil {
		return c
	}
	if c := t.firstOther(func(c *container) bool { return c.role == roleInit && c.exitedNonZero() }); c != nil {
		return c
	}
	if c := t.firstWork((*container).showsTrouble); c != nil || t.phase != phaseFailed {
		return c
	}
	return t.firstOther(func(c *container) bool { return c.role == roleRegular && c.exitedNonZero() })
}

// decidingContainer is the container that best shows how the try ended or why it waits, or nil.
func (t *try) decidingContainer() *container {
	if c := t.blocker(); c != nil {
		return c
	}
	if c := t.firstContainer((*container).crashLooping); c != nil && t.allWork((*container).neverRan) {
		return c
	}
	if c := t.culprit(); c != nil && !t.didWork() {
		return c
	}
	if len(t.work) > 0 {
		return t.work[0]
	}
	return nil
}

// describe says in a clause how the pod ended, as in "pod a: container main exited 1 (Error)".
func (t *try) describe() string {
	s := "pod " + t.name + ": "
	if c := t.culprit(); c != nil && !slices.Contains(t.work, c) {
		s += c.String()
	} else {
		s += t.describeWork()
	}
	if why := t.interruption(); why != "" && why != reasonOOMKilled {
		s += "; interrupted (" + why + ")"
	}
	return s
}

// describeWork names the work containers that went wrong, or all of them if none did.
func (t *try) describeWork() string {
	if len(t.work) == 0 {
		return "no container is recorded"
	}
	trouble := t.firstWork((*container).showsTrouble) != nil
	var parts []string
	for _, c := range t.work {
		if !trouble || c.showsTrouble() {
			parts = append(parts, c.String())
		}
	}
	return strings.Join(parts, ", ")
}

func (t *try) describeHold() string {
	return "pod " + t.name + " is held open by " + t.holder().name.String() + "; the work is over: " + t.describeWork()
}
