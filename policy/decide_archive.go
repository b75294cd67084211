package policy

import (
	"errors"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobsweep/jobsweep/policy/verdict"
)

// ArchiveContent is how much of a Job an archive holds.
type ArchiveContent string

const (
	// ArchiveUnknown is no setting. It stands for a Job whose rule is in doubt, which must be neither saved nor deleted.
	ArchiveUnknown ArchiveContent = ""
	// ArchiveFull is the Job, its pods and their logs.
	ArchiveFull ArchiveContent = "full"
	// ArchiveOutcome is the verdict, and only those fields that a verdict, a rule or a history reads.
	ArchiveOutcome ArchiveContent = "outcome"
	// ArchiveNone is nothing: the Job is cleaned as if there were no archive.
	ArchiveNone ArchiveContent = "none"
)

var archiveContents = []ArchiveContent{ArchiveFull, ArchiveOutcome, ArchiveNone}

// ParseArchiveContent reads an ArchiveContent, in any letter case.
func ParseArchiveContent(s string) (ArchiveContent, error) {
	if content := ArchiveContent(strings.ToLower(strings.TrimSpace(s))); slices.Contains(archiveContents, content) {
		return content, nil
	}
	return ArchiveUnknown, errors.New("write full, outcome or none")
}

// ArchiveContent says how much of the subject, as it stands, an archive may hold. It is ArchiveUnknown if that
// depends on what was not read: the labels of its Namespace, or its pods.
func (s *Subject) ArchiveContent() ArchiveContent {
	var found possibleContents
	for _, i := range s.traits.candidateRules {
		settings := s.namespace.inventory.settings[i]
		if found.add(settings, s.fitOf(settings)) {
			break
		}
	}
	if len(found) != 1 {
		return ArchiveUnknown
	}
	return found[0]
}

// PossibleArchiveContents lists each content that may apply to a Job, whatever its pods show and however it ends.
// The namespace is nil if it could not be read. The list is never empty.
func (p *Policy) PossibleArchiveContents(job *batchv1.Job, namespace *corev1.Namespace) []ArchiveContent {
	inventory := NewInventory(*p, nil)
	if namespace != nil {
		inventory.AddNamespace(namespace)
	}
	ns, o := inventory.namespace(job.Namespace), jobObject(job, verdict.ReadJob(job))
	var found possibleContents
	for _, settings := range inventory.settings {
		if found.add(settings, ns.fitOnceEnded(settings, o)) {
			break
		}
	}
	return found
}

// fit is how sure it is that a rule matches. The least of several conditions is the fit of them all.
type fit uint8

const (
	fitsNot fit = iota
	mayFit
	fits
)

func fitIf(matches bool) fit {
	if matches {
		return fits
	}
	return fitsNot
}

// possibleContents are the contents of the rules that may be the first to match.
type possibleContents []ArchiveContent

// add takes the next rule, and reports whether that settles it, so that no later rule can apply.
func (c *possibleContents) add(settings *effectiveSettings, f fit) (settled bool) {
	if content := settings.archiveContent.value; f != fitsNot && !slices.Contains(*c, content) {
		*c = append(*c, content)
	}
	return f == fits
}

// fitOf is for one of the subject's candidateRules.
func (s *Subject) fitOf(settings *effectiveSettings) fit {
	if settings.rule == nil {
		return fits
	}
	match := &settings.rule.Match
	byNamespace := s.namespace.fitOf(match.NamespaceSelector)
	switch {
	case !match.asksAboutVerdict():
		return byNamespace
	case !s.namespace.podsRead || s.namespace.unread != "" || s.owned.unread:
		return min(byNamespace, mayFit)
	}
	underRule := *s
	underRule.settings = settings
	return min(byNamespace, fitIf(match.fitsVerdict(new(underRule.verdict()))))
}

func (ns *namespaceIndex) fitOnceEnded(settings *effectiveSettings, job *object) fit {
	if settings.rule == nil {
		return fits
	}
	match, byOutcome := settings.rule.Match, fits
	if job.failureReason == "" && len(match.FailureReasons) > 0 {
		match.FailureReasons, byOutcome = nil, mayFit
	}
	if match.asksAboutVerdict() {
		byOutcome = mayFit
	}
	return min(fitIf(match.fitsObject(job, settings.sidecars.value)), ns.fitOf(match.NamespaceSelector), byOutcome)
}

// fitOf knows one label even of a Namespace that was not read: its name.
func (ns *namespaceIndex) fitOf(selector labels.Selector) fit {
	all := fits
	for _, r := range requirements(selector) {
		if ns.labelsRead || r.Key() == corev1.LabelMetadataName {
			all = min(all, fitIf(r.Matches(ns.labels)))
		} else {
			all = min(all, mayFit)
		}
	}
	return all
}
