package policy

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/jobsweep/jobsweep/policy/verdict"
)

// group is the Jobs that keepLast, keepAtMost and resolvedAfter look at together.
type group struct {
	namespace    *namespaceIndex
	owner        types.UID
	label, value string
}

func (s *Subject) group() (g group, counted bool) {
	g = group{namespace: s.namespace, owner: s.owner.get().uid()}
	if s.job == nil || !s.state.Finished() || s.disputed || s.deleting {
		return g, false
	}
	if g.owner == "" {
		g.label, g.value = s.settings.groupBy.value, s.traits.label(s.settings.groupBy.value)
	}
	return g, g.owner != "" || g.value != ""
}

// placeInGroups tells each Job where it stands among the others of its group.
func placeInGroups(subjects []*Subject) {
	groups := map[group][]*Subject{}
	for _, s := range subjects {
		if g, counted := s.group(); counted {
			groups[g] = append(groups[g], s)
		}
	}
	for _, members := range groups {
		slices.SortFunc(members, OldestFirst)
		rank(members, verdict.Succeeded)
		rank(members, verdict.Failed)
		findResolvingSuccesses(members)
	}
}

// rank numbers a group's Jobs in one state, from 0 for the newest. Only a Job that its own keepLast
// protects takes one of the places, so a newer Job that another rule lets go cannot push out an older one.
func rank(oldestFirst []*Subject, state verdict.State) {
	newer, placesTaken := int32(0), 0
	for _, s := range slices.Backward(oldestFirst) {
		if s.state != state {
			continue
		}
		s.rank, s.amongLast = newer, placesTaken < s.settings.keepLast.value
		newer++
		if s.amongLast {
			placesTaken++
		}
	}
}

// findResolvingSuccesses gives each failure the first success that finished after it.
// A success with a pod that could not be read is not known to be undisputed.
func findResolvingSuccesses(oldestFirst []*Subject) {
	var unresolved []*Subject
	for _, s := range oldestFirst {
		if s.state == verdict.Failed {
			unresolved = append(unresolved, s)
			continue
		}
		for len(unresolved) > 0 && unresolved[0].since < s.since && !s.owned.unread {
			unresolved[0].resolvedBy, unresolved = s, unresolved[1:]
		}
	}
}

// holdBack spares the due subjects that were not reviewed, and then all but the oldest MaxDeletions of the rest.
func (inv *Inventory) holdBack(subjects []*Subject) {
	var allowed []*Subject
	p := &inv.policy
	for _, s := range subjects {
		s.notInPlan = s.due && !p.planAllows(s, p.Reviewed) || s.podsAreDue() && !p.planAllows(s, p.ReviewedPods)
		if p.MaxDeletions != nil && (s.ShouldDelete() || s.ShouldDeletePods()) {
			allowed = append(allowed, s)
		}
	}
	if p.MaxDeletions == nil || len(allowed) <= *p.MaxDeletions {
		return
	}
	slices.SortFunc(allowed, OldestFirst)
	inv.overLimit = allowed[*p.MaxDeletions:]
	for _, s := range inv.overLimit {
		s.overLimit = true
	}
}

func (p *Policy) planAllows(s *Subject, marked sets.Set[types.UID]) bool {
	return p.Reviewed == nil || s.uid() != "" && marked.Has(s.uid())
}

// PassPlacesOn is for a pass in which n deletions certainly did not happen. It gives their places within MaxDeletions
// to the oldest subjects that only this limit held back, and returns those. Their decisions change accordingly.
func (inv *Inventory) PassPlacesOn(n int) []*Subject {
	next := inv.overLimit[:min(n, len(inv.overLimit))]
	inv.overLimit = inv.overLimit[len(next):]
	for _, s := range next {
		s.overLimit = false
	}
	return next
}

// OldestFirst is the order of deletion. Names break a tie, so that every pass agrees.
func OldestFirst(a, b *Subject) int {
	if order := cmp.Compare(a.since, b.since); order != 0 {
		return order
	}
	return compareSubjects(a, b)
}
