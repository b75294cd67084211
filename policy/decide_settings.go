package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jobsweep/jobsweep/internal/glob"
)

// Source is where a setting's value came from.
type Source string

// The sources of a setting, strongest first. The Job's own spec supplies only its TTL.
const (
	FromJobSpec             Source = "job-spec"
	FromAnnotation          Source = "annotation"
	FromNamespaceAnnotation Source = "namespace-annotation"
	FromRule                Source = "rule"
	FromCommand             Source = "command"
	FromPolicyDefaults      Source = "policy-defaults"
	FromBuiltIn             Source = "built-in"
)

var strongestFirst = []Source{FromJobSpec, FromAnnotation, FromNamespaceAnnotation, FromRule, FromCommand, FromPolicyDefaults, FromBuiltIn}

func (s Source) strongerThan(other Source) bool {
	return slices.Index(strongestFirst, s) < slices.Index(strongestFirst, other)
}

// setting is one setting's name in a policy file and on the command line.
type setting struct{ key, flag string }

var (
	succeededAfter    = &setting{"succeededAfter", "succeeded-after"}
	failedAfter       = &setting{"failedAfter", "failed-after"}
	disputedAfter     = &setting{"disputedAfter", "disputed-after"}
	minAge            = &setting{"minAge", "min-age"}
	stuckAfter        = &setting{"stuckAfter", "stuck-after"}
	pendingAfter      = &setting{"pendingAfter", "pending-after"}
	resolvedAfter     = &setting{"resolvedAfter", "resolved-after"}
	orphanPodsAfter   = &setting{"orphanPodsAfter", "orphan-pods-after"}
	keepLast          = &setting{"keepLast", "keep-last"}
	keepAtMost        = &setting{"keepAtMost", "keep-at-most"}
	groupBy           = &setting{"groupBy", "group-by"}
	includeRerunnable = &setting{"includeRerunnable", "include-rerunnable"}
	ignoreAnnotations = &setting{"ignoreAnnotations", "ignore-annotations"}
	sidecars          = &setting{"sidecars", "sidecar"}
	ownTTL            = &setting{key: "ttlSecondsAfterFinished"}

	deleteRerunnablePods = &setting{"deleteRerunnablePods", "delete-rerunnable-pods"}
	archiveContent       = &setting{"archiveContent", "archive-content"}
)

const (
	builtInSucceededAfter = Age(day)
	builtInFailedAfter    = Age(7 * day)
)

// origin says which setting decided, and where its value came from.
type origin struct {
	setting *setting
	source  Source
	rule    *Rule
}

func (o origin) annotated() bool {
	return o.source == FromAnnotation || o.source == FromNamespaceAnnotation
}

func (o origin) String() string {
	switch o.source {
	case FromJobSpec:
		return "its own " + o.setting.key
	case FromAnnotation:
		return "its annotation " + annotationPrefix + o.setting.flag
	case FromNamespaceAnnotation:
		return "its Namespace's annotation " + annotationPrefix + o.setting.flag
	case FromRule:
		return fmt.Sprintf("%s of rule %q", o.setting.key, o.rule.Name)
	case FromCommand:
		return "--" + o.setting.flag
	case FromPolicyDefaults:
		return o.setting.key + " of the policy's defaults"
	default:
		return "the default for --" + o.setting.flag
	}
}

// sourced is a setting's value from the strongest layer that has one.
type sourced[T any] struct {
	value T
	origin
}

// longer returns the longest of the ages. Of equal ones it returns the first, whose origin the report then names.
func longer(a sourced[Age], others ...sourced[Age]) sourced[Age] {
	for _, b := range others {
		if b.value > a.value {
			a = b
		}
	}
	return a
}

// effectiveSettings are the settings in force for the Jobs of one rule, or of none.
type effectiveSettings struct {
	rule                                  *Rule
	succeeded, failed, disputed           sourced[Age]
	minAge, stuck, orphan                 sourced[Age]
	pending, resolved                     sourced[Age]
	keepLast, keepAtMost                  sourced[int]
	groupBy                               sourced[string]
	includeRerunnable, ignoresAnnotations sourced[bool]
	deleteRerunnablePods                  sourced[bool]
	sidecars                              sourced[[]string]
	archiveContent                        sourced[ArchiveContent]
}

// allSettings has one entry for each rule, in order, and a last one for Jobs that match none.
func (p *Policy) allSettings() []*effectiveSettings {
	all := make([]*effectiveSettings, 0, len(p.Rules)+1)
	for i := range p.Rules {
		all = append(all, p.settingsOf(&p.Rules[i]))
	}
	return append(all, p.settingsOf(nil))
}

func (p *Policy) settingsOf(rule *Rule) *effectiveSettings {
	return &effectiveSettings{
		rule:               rule,
		succeeded:          choose(p, rule, succeededAfter, builtInSucceededAfter, func(s *Settings) *Age { return s.SucceededAfter }),
		failed:             choose(p, rule, failedAfter, builtInFailedAfter, func(s *Settings) *Age { return s.FailedAfter }),
		disputed:           choose(p, rule, disputedAfter, 0, func(s *Settings) *Age { return s.DisputedAfter }),
		minAge:             choose(p, rule, minAge, Age(5*time.Minute), func(s *Settings) *Age { return s.MinAge }),
		stuck:              choose(p, rule, stuckAfter, Never, func(s *Settings) *Age { return s.StuckAfter }),
		pending:            choose(p, rule, pendingAfter, Never, func(s *Settings) *Age { return s.PendingAfter }),
		resolved:           choose(p, rule, resolvedAfter, Off, func(s *Settings) *Age { return s.ResolvedAfter }),
		orphan:             choose(p, rule, orphanPodsAfter, Never, func(s *Settings) *Age { return s.OrphanPodsAfter }),
		keepLast:           choose(p, rule, keepLast, 0, func(s *Settings) *int { return s.KeepLast }),
		keepAtMost:         choose(p, rule, keepAtMost, NoCeiling, func(s *Settings) *int { return s.KeepAtMost }),
		groupBy:            choose(p, rule, groupBy, "", func(s *Settings) *string { return s.GroupBy }),
		includeRerunnable:  choose(p, rule, includeRerunnable, false, func(s *Settings) *bool { return s.IncludeRerunnable }),
		ignoresAnnotations: choose(p, rule, ignoreAnnotations, false, func(s *Settings) *bool { return s.IgnoreAnnotations }),
		deleteRerunnablePods: choose(p, rule, deleteRerunnablePods, false,
			func(s *Settings) *bool { return s.DeleteRerunnablePods }),
		archiveContent: choose(p, rule, archiveContent, ArchiveFull,
			func(s *Settings) *ArchiveContent { return s.ArchiveContent }),
		sidecars: choose(p, rule, sidecars, nil, func(s *Settings) *[]string {
			if s.Sidecars == nil {
				return nil
			}
			return &s.Sidecars
		}),
	}
}

func choose[T any](p *Policy, rule *Rule, name *setting, builtIn T, field func(*Settings) *T) sourced[T] {
	switch {
	case rule != nil && field(&rule.Settings) != nil:
		return sourced[T]{*field(&rule.Settings), origin{name, FromRule, rule}}
	case field(&p.Overrides) != nil:
		return sourced[T]{*field(&p.Overrides), origin{name, FromCommand, nil}}
	case field(&p.Defaults) != nil:
		return sourced[T]{*field(&p.Defaults), origin{name, FromPolicyDefaults, nil}}
	}
	return sourced[T]{builtIn, origin{name, FromBuiltIn, nil}}
}

func (t *effectiveSettings) validate() error {
	for _, age := range []sourced[Age]{t.succeeded, t.failed, t.disputed, t.minAge, t.stuck, t.orphan, t.pending, t.resolved} {
		if age.value < 0 && (age.value != Off || age.setting != resolvedAfter) {
			return fmt.Errorf("%s cannot be negative", age.origin)
		}
	}
	if t.keepLast.value < 0 || t.keepAtMost.value < 1 {
		return errors.New("keepLast cannot be negative, and keepAtMost must be 1 or more")
	}
	if t.keepAtMost.value < t.keepLast.value {
		return fmt.Errorf("the ceiling of %d (%s) is below the floor of %d (%s): raise the first or lower the second",
			t.keepAtMost.value, t.keepAtMost.origin, t.keepLast.value, t.keepLast.origin)
	}
	if !slices.Contains(archiveContents, t.archiveContent.value) {
		return fmt.Errorf("%s must be full, outcome or none", t.archiveContent.origin)
	}
	if t.rule == nil {
		return nil
	}
	m := &t.rule.Match
	for _, pattern := range slices.Concat(m.Namespaces, m.Names, m.Images, slices.Sorted(maps.Values(m.Annotations))) {
		if _, err := glob.Parse(pattern); err != nil {
			return fmt.Errorf("%q: %w", pattern, err)
		}
	}
	return nil
}
