// Package policy decides what should happen to each Job: ages, rules, guards
// and counts. It reads no clock and does no I/O.
//
// A program that runs a pass needs only Policy, which it builds or gets from
// Parse, and hands to package cleanup.
//
// The files named file_*.go read, check and describe a policy file. Those named
// index_*.go hold slim records of a cluster's objects, and decide_*.go decide about them.
package policy

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Policy says how long Jobs are kept. The zero Policy has the built-in defaults.
type Policy struct {
	// Defaults are a policy file's defaults.
	Defaults Settings
	// Overrides are flags and variables: stronger than Defaults, weaker than Rules.
	Overrides Settings
	// Rules are tried in order, and the first that matches applies.
	Rules []Rule
	// MaxDeletions, if set, limits a pass to that many of the oldest objects.
	MaxDeletions *int
	// Reviewed, if not nil, limits a pass to the objects with these UIDs, before MaxDeletions
	// is applied. It never adds a deletion, and an empty set allows none.
	Reviewed sets.Set[types.UID]
	// ReviewedPods has the UIDs of the Jobs that may lose their pods, and stay, while Reviewed is set.
	ReviewedPods sets.Set[types.UID]
}

// Settings are one layer of a Policy. A nil field leaves the choice to a weaker layer.
type Settings struct {
	SucceededAfter    *Age
	FailedAfter       *Age
	DisputedAfter     *Age
	MinAge            *Age
	StuckAfter        *Age
	OrphanPodsAfter   *Age
	KeepLast          *int
	KeepAtMost        *int
	GroupBy           *string
	IncludeRerunnable *bool
	IgnoreAnnotations *bool
	Sidecars          []string
	// PendingAfter is the age of an active Job none of whose containers has ever started.
	PendingAfter *Age
	// ResolvedAfter is the age of a failure that a success of its group has followed, or Off.
	ResolvedAfter *Age
	// DeleteRerunnablePods deletes the ended pods of a Job that stays only because it could run again.
	DeleteRerunnablePods *bool
	// ArchiveContent is how much of a Job an archive holds.
	ArchiveContent *ArchiveContent
}

// NoCeiling is the KeepAtMost that lifts a weaker layer's ceiling.
const NoCeiling = math.MaxInt32

// Rule gives settings to the Jobs that it matches.
type Rule struct {
	Name  string
	Match Match
	Settings
}

// Match selects Jobs. Every field that is set must match, and within a list any entry may.
type Match struct {
	Namespaces        []string // globs
	Names             []string // globs
	Selector          labels.Selector
	NamespaceSelector labels.Selector
	Owners            []string          // kinds
	FailureReasons    []string          // reasons of the Failed condition
	ExitCodes         []int32           // of the deciding container
	ContainerReasons  []string          // of the deciding container, such as OOMKilled
	Images            []string          // globs for a work container's image, in which * also matches "/"
	Annotations       map[string]string // keys that must all be there, each with a glob for its value
}

// Validate refuses a Policy that is malformed or contradicts itself once its layers are combined.
func (p *Policy) Validate() error {
	if p.MaxDeletions != nil && *p.MaxDeletions < 0 {
		return errors.New("the deletion limit cannot be negative")
	}
	for _, t := range p.allSettings() {
		if err := t.validate(); err != nil {
			if t.rule != nil {
				return fmt.Errorf("rule %q: %w", t.rule.Name, err)
			}
			return err
		}
	}
	return nil
}

// ParseCount reads a whole number that is not negative.
func ParseCount(s string) (int, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(s), 10, 32)
	if err != nil || n < 0 {
		return 0, errors.New("write a whole number that is not negative, such as 3")
	}
	return int(n), nil
}

// ParseCeiling reads a KeepAtMost: a positive number, or "off".
func ParseCeiling(s string) (int, error) {
	if strings.EqualFold(strings.TrimSpace(s), "off") {
		return NoCeiling, nil
	}
	n, err := ParseCount(s)
	if err != nil || n == 0 {
		return NoCeiling, errors.New("write a number from 1 up, such as 10, or off for no ceiling")
	}
	return n, nil
}

// ParseLabelKey reads a GroupBy.
func ParseLabelKey(s string) (string, error) {
	s = strings.TrimSpace(s)
	if len(validation.IsQualifiedName(s)) > 0 {
		return "", errors.New("write a label's key, such as app.kubernetes.io/name")
	}
	return s, nil
}

// ParseContainerName reads one of the Sidecars.
func ParseContainerName(s string) (string, error) {
	s = strings.TrimSpace(s)
	if len(validation.IsDNS1123Label(s)) > 0 {
		return "", errors.New("write a container's name, such as cloud-sql-proxy")
	}
	return s, nil
}

// ParseSelector reads a label selector. It refuses an empty one, which would match everything.
func ParseSelector(s string) (labels.Selector, error) {
	if strings.TrimSpace(s) == "" {
		return nil, errors.New("an empty selector would match everything: write one such as team=build")
	}
	selector, err := labels.Parse(s)
	if err != nil {
		return nil, fmt.Errorf("write a label selector such as team=build or 'tier in (a,b)' (%w)", err)
	}
	return selector, nil
}
