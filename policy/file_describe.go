package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jobsweep/jobsweep/internal/text"
)

// Describe puts the policy into words, rule by rule, with every layer combined.
func (p *Policy) Describe() string {
	var b strings.Builder
	for i, t := range p.allSettings() {
		switch {
		case t.rule != nil:
			fmt.Fprintf(&b, "Rule %d, %q: %s\n", i+1, t.rule.Name, text.Clean(t.rule.Match.describe()))
		case i > 0:
			b.WriteString("Every other Job:\n")
		default:
			b.WriteString("Every Job:\n")
		}
		for _, line := range t.describe() {
			fmt.Fprintf(&b, "  %s\n", line)
		}
	}
	if p.Reviewed != nil {
		fmt.Fprintf(&b, "Nothing goes but the %s that the reviewed report marks for deletion.\n",
			text.Count(len(p.Reviewed)+len(p.ReviewedPods), "object"))
	}
	if p.MaxDeletions != nil {
		fmt.Fprintf(&b, "One pass deletes at most %s, the oldest first.\n", text.Count(*p.MaxDeletions, "object"))
	}
	return b.String()
}

func (m *Match) describe() string {
	var parts []string
	either := func(phrase string, values []string) {
		if len(values) > 0 {
			parts = append(parts, phrase+" "+strings.Join(values, " or "))
		}
	}
	either("named", m.Names)
	either("in namespace", m.Namespaces)
	if m.NamespaceSelector != nil {
		parts = append(parts, "in a Namespace labelled "+m.NamespaceSelector.String())
	}
	if m.Selector != nil {
		parts = append(parts, "labelled "+m.Selector.String())
	}
	either("owned by a", m.Owners)
	either("failed with", m.FailureReasons)
	either("with the image", m.Images)
	for _, key := range slices.Sorted(maps.Keys(m.Annotations)) {
		parts = append(parts, "annotated "+key+": "+m.Annotations[key])
	}
	either("whose deciding container exited", m.exitCodeWords())
	either("whose deciding container has the reason", m.ContainerReasons)
	if len(parts) == 0 {
		return "every Job"
	}
	return "Jobs " + strings.Join(parts, ", ")
}

func (t *effectiveSettings) describe() []string {
	goes := func(what string, ages ...sourced[Age]) string {
		if age := longer(t.minAge, ages...).value; age != Never {
			return what + " go after " + age.String()
		}
		return what + " stay"
	}
	askedByRule := slices.DeleteFunc([]sourced[Age]{t.succeeded, t.failed}, func(age sourced[Age]) bool { return age.source != FromRule })
	lines := []string{
		goes("successes", t.succeeded) + "; " + goes("failures", t.failed) + "; " + goes("disputed Jobs", t.succeeded, t.failed, t.disputed),
		goes("stuck Jobs", append(askedByRule, t.stuck)...) + "; " + t.describeOrphans(goes),
	}
	add := func(applies bool, format string, args ...any) {
		if applies {
			lines = append(lines, fmt.Sprintf(format, args...))
		}
	}
	add(t.pending.value != Never, "%s", goes("Jobs that never start", append(askedByRule, t.pending)...))
	add(t.resolved.value != Off, "%s", t.describeResolved(goes))
	add(t.keepLast.value > 0, "the newest %d of each group and outcome always stay", t.keepLast.value)
	add(t.keepAtMost.value != NoCeiling, "beyond the newest %d of each group and outcome, Jobs go early", t.keepAtMost.value)
	add(t.groupBy.value != "", "Jobs with no owner are grouped by the label %s", t.groupBy.value)
	add(len(t.sidecars.value) > 0, "these containers are sidecars, not work: %s", strings.Join(t.sidecars.value, ", "))
	add(t.includeRerunnable.value, "Jobs go even if something could create and run them again")
	add(t.deleteRerunnablePods.value && !t.includeRerunnable.value,
		"a Job that could run again stays, and loses its ended pods when it would have gone")
	add(t.archiveContent.value == ArchiveOutcome, "an archive holds only their outcome: no log, variable or command")
	add(t.archiveContent.value == ArchiveNone, "an archive holds nothing of them")
	add(t.ignoresAnnotations.value, "annotations cannot change these ages; a request to keep still holds")
	return lines
}

func (t *effectiveSettings) describeResolved(goes func(string, ...sourced[Age]) string) string {
	if t.failed.source.strongerThan(t.resolved.source) {
		return fmt.Sprintf("a later success changes no failure's age, because %s overrules %s", t.failed.origin, t.resolved.origin)
	}
	return goes("failures that a success of their group has followed", t.resolved)
}

func (t *effectiveSettings) describeOrphans(goes func(string, ...sourced[Age]) string) string {
	if t.orphan.value == Never || t.orphan.source == FromRule || t.succeeded.source != FromRule && t.failed.source != FromRule {
		return goes("orphan pods", t.orphan)
	}
	return goes("orphan pods", t.orphan) + ", but never before an age that this rule sets for their outcome"
}
