package policy

import (
	"slices"
	"time"

	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

// rawDecision is a decision before it is put into words.
type rawDecision struct {
	reason Reason
	origin origin
	detail string // a guard's cause
	age    Age
	due    time.Time
}

// decide goes down the decision table. The first row that applies gives the reason.
func (s *Subject) decide() rawDecision {
	if r, held := s.guard(); held {
		return r
	}
	if s.rank != uncounted && int(s.rank) < s.settings.keepLast.value {
		return rawDecision{reason: ReasonKeepLast, origin: s.settings.keepLast.origin}
	}
	own, floor := s.age(), s.floor()
	byAge := s.wait(longer(own, floor))
	overCount := int(s.rank) >= s.settings.keepAtMost.value && !own.annotated()
	if byAge.reason != ReasonNotDue || !overCount {
		return byAge
	}
	if byFloor := s.wait(floor); byFloor.reason == ReasonNotDue {
		return byFloor
	}
	return rawDecision{reason: ReasonOverCount, origin: s.settings.keepAtMost.origin}
}

// lastTime is the latest time that JSON can hold.
var lastTime = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)

func (s *Subject) wait(age sourced[Age]) rawDecision {
	if age.value == Never {
		return rawDecision{reason: ReasonNever, origin: age.origin, age: Never}
	}
	r := rawDecision{reason: ReasonExpired, origin: age.origin, age: age.value, due: time.Unix(s.since, 0).UTC().Add(time.Duration(age.value))}
	if s.namespace.inventory.now.Before(r.due) {
		r.reason = ReasonNotDue
	}
	if r.due.After(lastTime) {
		r.due = lastTime
	}
	return r
}

// guard covers the rows that keep a subject whatever its age.
func (s *Subject) guard() (r rawDecision, held bool) {
	switch {
	case s.deleting:
		r.reason = ReasonBeingDeleted
	case s.namespace.unread != "":
		r.reason, r.detail = ReasonUnread, s.namespace.unread
	case s.owned.unread:
		r.reason, r.detail = ReasonUnread, "one of its pods"
	case s.state != verdict.Stuck && !s.state.Finished():
		r.reason = ReasonNotFinished
	case s.state.Finished() && s.live != verdict.NothingLive && !s.sidecarsMayGo():
		r.reason = ReasonPodsRunning
	case s.askedToBeKept():
		r = s.request(ReasonProtected, s.requests.keep, s.namespace.requests.keep)
	case !s.requests.invalid.Empty() || !s.namespace.requests.invalid.Empty():
		r = s.request(ReasonInvalidAnnotation, s.requests.invalid, s.namespace.requests.invalid)
	case !s.requests.rerun.Empty() && !s.settings.includeRerunnable.value:
		r = rawDecision{reason: ReasonMayRerun, origin: s.settings.includeRerunnable.origin, detail: s.requests.rerun.String()}
	case s.since == noTime:
		r.reason = ReasonNoFinishTime
	}
	return r, r.reason != ""
}

func (s *Subject) sidecarsMayGo() bool {
	return s.live == verdict.OnlySidecarsLive && s.settings.stuck.value != Never
}

// askedToBeKept includes a pod's request, because deleting the Job would delete the pod.
func (s *Subject) askedToBeKept() bool {
	return !s.requests.keep.Empty() || !s.namespace.requests.keep.Empty() || slices.ContainsFunc(s.owned.pods, func(p podRecord) bool { return p.keep })
}

func (s *Subject) request(reason Reason, own, namespace text.Symbol) rawDecision {
	switch {
	case !own.Empty():
		return rawDecision{reason: reason, origin: origin{source: FromAnnotation}, detail: "its " + own.String()}
	case !namespace.Empty():
		return rawDecision{reason: reason, origin: origin{source: FromNamespaceAnnotation}, detail: "its Namespace's " + namespace.String()}
	}
	return rawDecision{reason: reason, origin: origin{source: FromAnnotation}, detail: keepAnnotation + " on one of its pods"}
}

// age is how long the subject's state asks for it to be kept.
func (s *Subject) age() sourced[Age] {
	t := s.settings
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
func (s *Subject) floor() sourced[Age] {
	floor := s.settings.minAge
	if s.ttl != noTTL {
		floor = longer(floor, sourced[Age]{s.ttlAge(), origin{setting: ownTTL, source: FromJobSpec}})
	}
	if s.live == verdict.OnlySidecarsLive {
		floor = longer(floor, s.settings.stuck)
	}
	return floor
}

func (s *Subject) ttlAge() Age { return Age(time.Duration(s.ttl) * time.Second) }

// ageFor is the strongest age for an outcome.
func (s *Subject) ageFor(outcome verdict.State) sourced[Age] {
	if ages := s.annotatedAges(outcome); len(ages) > 0 {
		return ages[0]
	}
	return s.settings.ageFor(outcome)
}

func (t *effectiveSettings) ageFor(outcome verdict.State) sourced[Age] {
	if outcome == verdict.Succeeded {
		return t.succeeded
	}
	return t.failed
}

// askedAges are the ages that annotations and the subject's own rule set for an outcome.
func (s *Subject) askedAges(outcome verdict.State) []sourced[Age] {
	ages := s.annotatedAges(outcome)
	if age := s.settings.ageFor(outcome); age.source == FromRule {
		ages = append(ages, age)
	}
	return ages
}

// annotatedAges are the subject's and its Namespace's annotations for an outcome, in that order.
func (s *Subject) annotatedAges(outcome verdict.State) []sourced[Age] {
	if s.settings.ignoresAnnotations.value {
		return nil
	}
	name, own, inherited := failedAfter, s.requests.failed, s.namespace.requests.failed
	if outcome == verdict.Succeeded {
		name, own, inherited = succeededAfter, s.requests.succeeded, s.namespace.requests.succeeded
	}
	var ages []sourced[Age]
	if own != nil {
		ages = append(ages, sourced[Age]{*own, origin{setting: name, source: FromAnnotation}})
	}
	if inherited != nil {
		ages = append(ages, sourced[Age]{*inherited, origin{setting: name, source: FromNamespaceAnnotation}})
	}
	return ages
}
