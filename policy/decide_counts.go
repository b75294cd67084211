package policy

import (
	"cmp"
	"slices"

	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

// group is the Jobs that keep-last and keep-at-most count together.
type group struct {
	namespace    *namespaceIndex
	owner        text.Symbol
	label, value string
	state        verdict.State
}

func (s *Subject) group() (g group, counted bool) {
	g = group{namespace: s.namespace, owner: s.owner, state: s.state}
	if s.job == nil || !s.state.Finished() || s.disputed || s.deleting {
		return g, false
	}
	if g.owner.Empty() {
		g.label, g.value = s.settings.groupBy.value, s.traits.labels.Get(s.settings.groupBy.value)
	}
	return g, !g.owner.Empty() || g.value != ""
}

// rank numbers the Jobs of each group, from 0 for the newest.
func rank(subjects []*Subject) {
	groups := map[group][]*Subject{}
	for _, s := range subjects {
		if g, counted := s.group(); counted {
			groups[g] = append(groups[g], s)
		}
	}
	for _, members := range groups {
		slices.SortFunc(members, OldestFirst)
		var newer int32
		for _, s := range slices.Backward(members) {
			s.rank = newer
			newer++
		}
	}
}

// limit spares all but the oldest of the subjects that are due.
func limit(subjects []*Subject, most *int) {
	if most == nil {
		return
	}
	due := slices.DeleteFunc(slices.Clone(subjects), func(s *Subject) bool { return !s.due })
	slices.SortFunc(due, OldestFirst)
	for _, s := range due[min(*most, len(due)):] {
		s.overLimit = true
	}
}

// OldestFirst is the order of deletion. Names break a tie, so that every pass agrees.
func OldestFirst(a, b *Subject) int {
	if order := cmp.Compare(a.since, b.since); order != 0 {
		return order
	}
	return compareSubjects(a, b)
}
