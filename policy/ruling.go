package policy

import (
	"slices"
	"time"

	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

// ruling is a decision before it is put into words.
type ruling struct {
	reason Reason
	origin origin
	detail string // a guard's cause
	age    Age
	due    time.Time
}

// rule goes down the decision table. The first row that applies gives the reason.
func (s *Subject) rule() ruling {
	if r, held := s.guard(); held {
		return r
	}
	if s.rank != uncounted && int(s.rank) < s.terms.keepLast.value {
		return ruling{reason: ReasonKeepLast, origin: s.terms.keepLast.origin}
	}
	own, floor := s.age(), s.floor()
	byAge := s.wait(longer(own, floor))
	overCount := int(s.rank) >= s.terms.keepAtMost.value && !own.annotated()
	if byAge.reason != ReasonNotDue || !overCount {
		return byAge
	}
	if byFloor := s.wait(floor); byFloor.reason == ReasonNotDue {
		return byFloor
	}
	return ruling{reason: ReasonOverCount, origin: s.terms.keepAtMost.origin}
}

// lastTime is the latest time that JSON can hold.
var lastTime = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)

func (s *Subject) wait(age chosen[Age]) ruling {
	if age.value == Never {
		return ruling{reason: ReasonNever, origin: age.origin, age: Never}
	}
	r := ruling{reason: ReasonExpired, origin: age.origin, age: age.value, due: time.Unix(s.since, 0).UTC().Add(time.Duration(age.value))}
	if s.space.inventory.now.Before(r.due) {
		r.reason = ReasonNotDue
	}
	if r.due.After(lastTime) {
		r.due = lastTime
	}
	return r
}

// guard covers the rows that keep a subject whatever its age.
func (s *Subject) guard() (r ruling, held bool) {
	switch {
	case s.deleting:
		r.reason = ReasonBeingDeleted
	case s.space.unread != "":
		r.reason, r.detail = ReasonUnread, s.space.unread
	case s.family.unread:
		r.reason, r.detail = ReasonUnread, "one of its pods"
	case s.state != verdict.Stuck && !s.state.Finished():
		r.reason = ReasonNotFinished
	case s.state.Finished() && s.live != verdict.NothingLive && !s.sidecarsMayGo():
		r.reason = ReasonPodsRunning
	case s.askedToBeKept():
		r = s.request(ReasonProtected, s.marks.keep, s.space.marks.keep)
	case !s.marks.invalid.Empty() || !s.space.marks.invalid.Empty():
		r = s.request(ReasonInvalidAnnotation, s.marks.invalid, s.space.marks.invalid)
	case !s.marks.rerun.Empty() && !s.terms.includeRerunnable.value:
		r = ruling{reason: ReasonMayRerun, origin: s.terms.includeRerunnable.origin, detail: s.marks.rerun.String()}
	case s.since == noTime:
		r.reason = ReasonNoFinishTime
	}
	return r, r.reason != ""
}

func (s *Subject) sidecarsMayGo() bool {
	return s.live == verdict.OnlySidecarsLive && s.terms.stuck.value != Never
}

// askedToBeKept includes a pod's request, because deleting the Job would delete the pod.
func (s *Subject) askedToBeKept() bool {
	return !s.marks.keep.Empty() || !s.space.marks.keep.Empty() || slices.ContainsFunc(s.family.pods, func(p podRecord) bool { return p.keep })
}

func (s *Subject) request(reason Reason, own, namespace text.Symbol) ruling {
	switch {
	case !own.Empty():
		return ruling{reason: reason, origin: origin{source: FromAnnotation}, detail: "its " + own.String()}
	case !namespace.Empty():
		return ruling{reason: reason, origin: origin{source: FromNamespaceAnnotation}, detail: "its Namespace's " + namespace.String()}
	}
	return ruling{reason: reason, origin: origin{source: FromAnnotation}, detail: keepAnnotation + " on one of its pods"}
}

// age is how long the subject's state asks for it to be kept.
func (s *Subject) age() chosen[Age] {
	t := s.terms
	switch {
	case s.job == nil && t.orphan.source == FromRule:
		return longer(t.orphan, s.annotatedAges(s.state)...)
	case s.job == nil:
		return longer(t.orphan, s.askedAges(s.state)...)
	case s.state == verdict.Stuck:
		// It may yet prove a success or a failure, so what was asked for either holds.
		return longer(t.stuck, append(s.askedAges(verdict.Succeeded), s.askedAges(verdict.Failed)...)...)
	case s.disputed:
		return longer(s.ageFor(s.state), s.ageFor(verdict.Succeeded), s.ageFor(verdict.Failed), t.disputed)
	}
	return s.ageFor(s.state)
}

// floor is the age before which nothing goes, not even by count.
func (s *Subject) floor() chosen[Age] {
	floor := s.terms.minAge
	if s.ttl != noTTL {
		floor = longer(floor, chosen[Age]{s.ttlAge(), origin{setting: ownTTL, source: FromJobSpec}})
	}
	if s.live == verdict.OnlySidecarsLive {
		floor = longer(floor, s.terms.stuck)
	}
	return floor
}

func (s *Subject) ttlAge() Age { return Age(time.Duration(s.ttl) * time.Second) }

// ageFor is the strongest age for an outcome.
func (s *Subject) ageFor(outcome verdict.State) chosen[Age] {
	if ages := s.annotatedAges(outcome); len(ages) > 0 {
		return ages[0]
	}
	return s.terms.ageFor(outcome)
}

func (t *terms) ageFor(outcome verdict.State) chosen[Age] {
	if outcome == verdict.Succeeded {
		return t.succeeded
	}
	return t.failed
}

// askedAges are the ages that annotations and the subject's own rule set for an outcome.
func (s *Subject) askedAges(outcome verdict.State) []chosen[Age] {
	ages := s.annotatedAges(outcome)
	if age := s.terms.ageFor(outcome); age.source == FromRule {
		ages = append(ages, age)
	}
	return ages
}

// annotatedAges are the subject's and its Namespace's annotations for an outcome, in that order.
func (s *Subject) annotatedAges(outcome verdict.State) []chosen[Age] {
	if s.terms.ignoresAnnotations.value {
		return nil
	}
	name, own, inherited := failedAfter, s.marks.failed, s.space.marks.failed
	if outcome == verdict.Succeeded {
		name, own, inherited = succeededAfter, s.marks.succeeded, s.space.marks.succeeded
	}
	var ages []chosen[Age]
	if own != nil {
		ages = append(ages, chosen[Age]{*own, origin{setting: name, source: FromAnnotation}})
	}
	if inherited != nil {
		ages = append(ages, chosen[Age]{*inherited, origin{setting: name, source: FromNamespaceAnnotation}})
	}
	return ages
}
