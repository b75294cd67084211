package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/jobsweep/jobsweep/internal/text"
)

// Event is one line of a Job's story. Its Time is zero where the record has none.
type Event struct {
	Time    time.Time `json:"time,omitzero"`
	Message string    `json:"message"`
}

// timelinePods is how many pods a timeline tells of in full.
const timelinePods = 20

// Timeline tells what the records show, oldest first and untimed events last.
// The Job is nil for an orphan pod.
func Timeline(job *Job, pods []*Pod, options Options) []Event {
	var s story
	q := newInquiry(cmp.Or(job, &Job{}), pods, options)
	s.timed(q.job.created, "Job created")
	s.timed(q.job.started, "Job started")
	told := q.mostTelling()
	for _, t := range told {
		s.tellPod(t)
	}
	s.timed(q.job.deadline, "deadline (startTime + activeDeadlineSeconds)")
	for _, c := range q.job.conditions {
		s.add(c.at, "condition "+c.String())
	}
	s.timed(q.job.completed, "completionTime")
	if rest := len(q.tries) - len(told); rest > 0 {
		s.add(0, fmt.Sprintf("%s not shown", text.Count(rest, "more pod")))
	}
	slices.SortStableFunc(s, func(a, b Event) int {
		if a.Time.IsZero() || b.Time.IsZero() {
			return b.Time.Compare(a.Time)
		}
		return a.Time.Compare(b.Time)
	})
	return s
}

// mostTelling prefers the pods that did not do the work, and of those the newest.
func (q *inquiry) mostTelling() []*try {
	tries := append(q.where((*try).didWork), q.where(func(t *try) bool { return !t.didWork() })...)
	return tries[max(len(tries)-timelinePods, 0):]
}

type story []Event

func (s *story) add(at stamp, message string) {
	*s = append(*s, Event{Time: at.time(), Message: text.Clean(message)})
}

// timed adds an event only if its time is known.
func (s *story) timed(at stamp, message string) {
	if at != 0 {
		s.add(at, message)
	}
}

func (s *story) tellPod(t *try) {
	pod := "pod " + t.name
	s.timed(t.created, pod+" created")
	for i := range t.containers {
		c, note := &t.containers[i], ""
		if c.role == roleRegular && !slices.Contains(t.work, c) {
			note = " [sidecar]"
		}
		switch c.run {
		case runExited:
			s.timed(c.started, pod+": "+c.name.String()+" started"+note)
			s.add(c.finished, pod+": "+c.String()+note)
		case runRunning:
			s.add(c.started, pod+": "+c.String()+note)
		default:
			s.add(0, pod+": "+c.String()+note)
		}
	}
	s.timed(t.deleteRequested(), pod+": deletion requested")
	if !t.Ended() {
		return
	}
	end := pod + " is marked " + [...]string{phaseSucceeded: "Succeeded", phaseFailed: "Failed"}[t.phase]
	if why := t.interruption(); why != "" {
		end += " (" + why + ")"
	}
	s.add(t.lastExit(), end)
}
