package policy

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobsweep/jobsweep/internal/glob"
	"github.com/jobsweep/jobsweep/internal/text"
)

func (m *Match) matches(s *Subject, namespaceLabels labels.Labels) bool {
	return (len(m.Namespaces) == 0 || glob.Any(m.Namespaces, s.namespace.name)) &&
		(len(m.Names) == 0 || glob.Any(m.Names, s.JobName())) &&
		(m.Selector == nil || m.Selector.Matches(s.traits.labels)) &&
		(m.NamespaceSelector == nil || m.NamespaceSelector.Matches(namespaceLabels)) &&
		(len(m.Owners) == 0 || s.job != nil && slices.ContainsFunc(s.traits.ownerKinds, func(kind text.Symbol) bool { return among(m.Owners, kind.String()) })) &&
		(len(m.FailureReasons) == 0 || s.job != nil && among(m.FailureReasons, s.job.FailureReason()))
}

func among(words []string, value string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return is(value, word) })
}

// traits are the parts of an object's metadata that the policy can ask about.
type traits struct {
	labels     labelList
	ownerKinds []text.Symbol
}

// noTraits is shared by the many objects that have none.
var noTraits = &traits{}

func (inv *Inventory) traitsOf(meta *metav1.ObjectMeta) *traits {
	t := traits{labels: pickLabels(meta.Labels, inv.labelKeys)}
	if inv.byOwner {
		for _, o := range meta.OwnerReferences {
			t.ownerKinds = append(t.ownerKinds, text.Intern(o.Kind))
		}
	}
	if t.labels == nil && t.ownerKinds == nil {
		return noTraits
	}
	return new(t)
}

// labelKeys lists the labels of a Job that the policy can ask about. No others are kept.
func labelKeys(all []*effectiveSettings) []string {
	var keys []string
	for _, t := range all {
		if t.groupBy.value != "" {
			keys = append(keys, t.groupBy.value)
		}
		if t.rule != nil {
			for _, r := range requirements(t.rule.Match.Selector) {
				keys = append(keys, r.Key())
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func requirements(selector labels.Selector) labels.Requirements {
	if selector == nil {
		return nil
	}
	all, _ := selector.Requirements()
	return all
}

// labelList is a few labels in less memory than a map.
type labelList []label

type label struct{ key, value text.Symbol }

func pickLabels(all map[string]string, keys []string) labelList {
	var picked labelList
	for _, key := range keys {
		if value, found := all[key]; found {
			picked = append(picked, label{text.Intern(key), text.Intern(value)})
		}
	}
	return picked
}

func (l labelList) Lookup(key string) (string, bool) {
	for _, each := range l {
		if each.key.String() == key {
			return each.value.String(), true
		}
	}
	return "", false
}

func (l labelList) Has(key string) bool {
	_, found := l.Lookup(key)
	return found
}

func (l labelList) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}
