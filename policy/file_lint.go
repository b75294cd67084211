package policy

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobsweep/jobsweep/internal/glob"
	"github.com/jobsweep/jobsweep/internal/text"
)

// Lint warns of rules, and entries in them, that can never match.
func (p *Policy) Lint() []Warning {
	var warnings []Warning
	for i, rule := range p.Rules {
		causes := rule.Match.unmatchableEntries()
		if j := slices.IndexFunc(p.Rules[:i], func(earlier Rule) bool { return earlier.Match.covers(&rule.Match) }); j >= 0 {
			causes = append(causes, fmt.Sprintf("can never match: rule %q comes first and takes all its Jobs; move it above that rule", p.Rules[j].Name))
		}
		for _, cause := range causes {
			warnings = append(warnings, Warning{Code: "rule-never-matches", Message: text.Clean(fmt.Sprintf("rule %q %s", rule.Name, cause))})
		}
	}
	return warnings
}

var (
	failureReasons = []string{
		batchv1.JobReasonBackoffLimitExceeded, batchv1.JobReasonDeadlineExceeded, batchv1.JobReasonPodFailurePolicy,
		batchv1.JobReasonMaxFailedIndexesExceeded, batchv1.JobReasonFailedIndexes,
	}
	// containerReasons are those that the kubelet and the common runtimes write. A runtime may write others.
	containerReasons = []string{
		"Completed", "Error", "OOMKilled", "StartError", "ContainerCannotRun", "ContainerStatusUnknown", "DeadlineExceeded", "Unknown",
		"ContainerCreating", "PodInitializing", "CrashLoopBackOff", "ImagePullBackOff", "ErrImagePull", "ErrImageNeverPull",
		"InvalidImageName", "ImageInspectError", "CreateContainerConfigError", "CreateContainerError", "RunContainerError",
	}
	commonOwners = []string{"CronJob", "ScaledJob"}
)

func (m *Match) unmatchableEntries() []string {
	var causes []string
	each := func(entries []string, alive func(string) bool, format string) {
		for _, entry := range entries {
			if !alive(entry) {
				causes = append(causes, fmt.Sprintf(format, entry))
			}
		}
	}
	each(m.Namespaces, glob.FitsNamespace, "can never match the namespace %q: those have only a-z, 0-9 and -; write a glob such as ci-*")
	each(m.Names, glob.FitsName, "can never match the name %q: those have only a-z, 0-9, - and .; write a glob such as backup-*")
	each(m.FailureReasons, func(reason string) bool { return among(failureReasons, reason) },
		"can never match the failure reason %q on a Job run by Kubernetes, which writes only "+text.Some(failureReasons, len(failureReasons)))
	each(m.Owners, func(kind string) bool {
		return among(commonOwners, kind) || !text.Near(kind, text.Closest(kind, commonOwners))
	},
		"may never match the owner kind %q: it looks like a misspelt CronJob or ScaledJob")
	for _, selector := range []labels.Selector{m.Selector, m.NamespaceSelector} {
		if contradictory(requirements(selector)) {
			causes = append(causes, fmt.Sprintf("can never match: no labels satisfy %q; a comma means and, so write key in (a,b) for either", selector))
		}
	}
	return causes
}

// contradictory tries, for each key, no label, every value that is mentioned, and one that is not.
func contradictory(all labels.Requirements) bool {
	return slices.ContainsFunc(all, func(r labels.Requirement) bool {
		same := slices.DeleteFunc(slices.Clone(all), func(other labels.Requirement) bool { return other.Key() != r.Key() })
		candidates := []labels.Set{{}, {r.Key(): "another value"}}
		for _, other := range same {
			if op := other.Operator(); op == "gt" || op == "lt" {
				return false
			}
			for _, value := range other.ValuesUnsorted() {
				candidates = append(candidates, labels.Set{r.Key(): value})
			}
		}
		return !slices.ContainsFunc(candidates, func(set labels.Set) bool { return labels.NewSelector().Add(same...).Matches(set) })
	})
}

// covers reports whether m surely matches every Job that later does.
func (m *Match) covers(later *Match) bool {
	return coversList(m.Namespaces, later.Namespaces, glob.Covers, "*") && coversList(m.Names, later.Names, glob.Covers, "*") &&
		coversList(m.Owners, later.Owners, is, "") && coversList(m.FailureReasons, later.FailureReasons, is, "") &&
		coversList(m.ContainerReasons, later.ContainerReasons, is, "") && coversList(m.exitCodeWords(), later.exitCodeWords(), is, "") &&
		coversList(m.Images, later.Images, glob.CoversText, "") && m.coversAnnotations(later) &&
		coversSelector(m.Selector, later.Selector) && coversSelector(m.NamespaceSelector, later.NamespaceSelector)
}

func (m *Match) coversAnnotations(later *Match) bool {
	for key, pattern := range m.Annotations {
		if inner, found := later.Annotations[key]; !found || !glob.CoversText(pattern, inner) {
			return false
		}
	}
	return true
}

func (m *Match) exitCodeWords() (words []string) {
	for _, code := range m.ExitCodes {
		words = append(words, fmt.Sprint(code))
	}
	return words
}

// coversList takes an empty inner list for the entry anything.
func coversList(outer, inner []string, covers func(outer, inner string) bool, anything string) bool {
	if len(inner) == 0 {
		inner = []string{anything}
	}
	return len(outer) == 0 || !slices.ContainsFunc(inner, func(in string) bool {
		return !slices.ContainsFunc(outer, func(out string) bool { return covers(out, in) })
	})
}

func coversSelector(outer, inner labels.Selector) bool {
	return !slices.ContainsFunc(requirements(outer), func(r labels.Requirement) bool {
		if inner != nil {
			if value, fixed := inner.RequiresExactMatch(r.Key()); fixed {
				return !r.Matches(labels.Set{r.Key(): value})
			}
		}
		return !slices.ContainsFunc(requirements(inner), r.Equal)
	})
}
