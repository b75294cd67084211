package policy

import (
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
	return s.decideByAge()
}

// decideByAge is the part of the table below the guards: ages and counts.
func (s *Subject) decideByAge() rawDecision {
	if s.since == noTime {
		return rawDecision{reason: ReasonNoFinishTime}
	}
	if s.amongLast {
		return rawDecision{reason: ReasonKeepLast, origin: s.settings.keepLast.origin}
	}
	own, least := s.age(), s.leastAge()
	byAge := s.wait(longer(own, least))
	overCount := int(s.rank) >= s.settings.keepAtMost.value && !own.annotated()
	if byAge.reason != ReasonNotDue || !overCount {
		return byAge
	}
	if tooYoung := s.wait(least); !tooYoung.reason.deletes() {
		return tooYoung
	}
	return rawDecision{reason: ReasonOverCount, origin: s.settings.keepAtMost.origin}
}

// lastTime is the latest time that JSON can hold.
var lastTime = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)

// after is when the subject reaches an age.
func (s *Subject) after(age Age) time.Time {
	if at := time.Unix(s.since, 0).UTC().Add(time.Duration(age)); age != Never && at.Before(lastTime) {
		return at
	}
	return lastTime
}

// wait decides by one age alone.
func (s *Subject) wait(age sourced[Age]) rawDecision {
	r := rawDecision{reason: ReasonExpired, origin: age.origin, age: age.value, due: s.after(age.value)}
	switch {
	case age.value == Never:
		r.reason, r.due = ReasonNever, time.Time{}
	case s.namespace.inventory.now.Before(r.due) || r.due.Equal(lastTime):
		r.reason = ReasonNotDue
	}
	return r
}

// guard finds a reason to keep the subject however old it is. held is false if there is none.
func (s *Subject) guard() (r rawDecision, held bool) {
	switch {
	case s.deleting:
		r.reason = ReasonBeingDeleted
	case s.namespace.unread != "":
		r.reason, r.detail = ReasonUnread, s.namespace.unread
	case s.owned.unread:
		r.reason, r.detail = ReasonUnread, "one of its pods"
	case s.state != verdict.Stuck && !s.state.Finished() && !s.pending:
		r.reason = ReasonNotFinished
	case s.state.Finished() && s.live != verdict.NothingLive && !s.sidecarsMayGo():
		r.reason = ReasonPodsRunning
	case s.askedToBeKept():
		r = s.findRequest(ReasonProtected, keepRequest)
	case s.findRequest(ReasonInvalidAnnotation, invalidRequest).reason != "":
		r = s.findRequest(ReasonInvalidAnnotation, invalidRequest)
	case !s.traits.recreator.Empty() && !s.settings.includeRerunnable.value:
		r = rawDecision{reason: ReasonMayRerun, origin: s.settings.includeRerunnable.origin, detail: s.traits.recreator.String()}
	}
	return r, r.reason != ""
}

func (s *Subject) sidecarsMayGo() bool {
	return s.live == verdict.OnlySidecarsLive && s.settings.stuck.value != Never
}

func keepRequest(r *requests) text.Symbol    { return r.keep }
func invalidRequest(r *requests) text.Symbol { return r.invalid }

func (s *Subject) askedToBeKept() bool {
	return s.findRequest(ReasonProtected, keepRequest).reason != ""
}

// findRequest looks for one kind of request on the subject, its Namespace and its pods, which
// would be deleted with it. The result is zero if there is none, and has the reason otherwise.
func (s *Subject) findRequest(reason Reason, request func(*requests) text.Symbol) rawDecision {
	if own := request(s.requests); !own.Empty() {
		return rawDecision{reason: reason, origin: origin{source: FromAnnotation}, detail: "its " + own.String()}
	}
	if inherited := request(&s.namespace.requests); !inherited.Empty() {
		return rawDecision{reason: reason, origin: origin{source: FromNamespaceAnnotation}, detail: "its Namespace's " + inherited.String()}
	}
	for i := range s.owned.pods {
		if pod := &s.owned.pods[i]; !request(&pod.requests).Empty() {
			return rawDecision{reason: reason, origin: origin{source: FromAnnotation}, detail: "pod " + pod.Name() + "'s " + request(&pod.requests).String()}
		}
	}
	return rawDecision{}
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
		return s.unfinishedAge(t.stuck)
	case s.pending:
		return s.unfinishedAge(t.pending)
	case s.disputed:
		return longer(s.ageFor(s.state), s.ageFor(verdict.Succeeded), s.ageFor(verdict.Failed), t.disputed)
	case s.resolvedBy != nil && t.resolved.value != Off && !s.ageFor(verdict.Failed).source.strongerThan(t.resolved.source):
		return t.resolved
	}
	return s.ageFor(s.state)
}

// unfinishedAge also waits out what was asked for either outcome, because the Job may yet have one.
func (s *Subject) unfinishedAge(own sourced[Age]) sourced[Age] {
	return longer(own, append(s.askedAges(verdict.Succeeded), s.askedAges(verdict.Failed)...)...)
}

// leastAge is the age before which nothing goes, not even by count.
func (s *Subject) leastAge() sourced[Age] {
	least := s.settings.minAge
	if s.ttl != noTTL {
		least = longer(least, sourced[Age]{s.ttlAge(), origin{setting: ownTTL, source: FromJobSpec}})
	}
	if s.live == verdict.OnlySidecarsLive {
		least = longer(least, s.settings.stuck)
	}
	return least
}

func (s *Subject) ttlAge() Age { return Age(time.Duration(s.ttl) * time.Second) }

// ageFor is the age for an outcome from the strongest layer that sets one, annotations included.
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
