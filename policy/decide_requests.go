package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobsweep/jobsweep/internal/text"
)

const (
	annotationPrefix = "jobsweep/"
	keepAnnotation   = annotationPrefix + "keep"
)

var (
	succeededAnnotation = annotationPrefix + succeededAfter.flag
	failedAnnotation    = annotationPrefix + failedAfter.flag
	knownAnnotations    = []string{keepAnnotation, succeededAnnotation, failedAnnotation}
)

// requests are what an object's metadata asks of us. Each Symbol is a reason in words, or empty.
type requests struct {
	keep, invalid, rerun text.Symbol
	succeeded, failed    *Age
}

// noRequests is shared by the many objects that have none.
var noRequests = &requests{}

func (m requests) shared() *requests {
	if m == *noRequests {
		return noRequests
	}
	return new(m)
}

// readRequests reads our own annotations, which mean the same on a Job, a pod and a Namespace.
func readRequests(meta *metav1.ObjectMeta) requests {
	var m requests
	var ours []string
	for key := range maps.Keys(meta.Annotations) {
		if meantForUs(key) {
			ours = append(ours, key)
		}
	}
	slices.Sort(ours)
	for _, key := range ours {
		if err := m.read(key, meta.Annotations[key]); err != nil && m.invalid.Empty() {
			m.invalid = text.Intern(fmt.Sprintf("annotation %s: %v", text.Shorten(key, 60), err))
		}
	}
	if is(meta.Labels[keepAnnotation], "true") && m.keep.Empty() {
		m.keep = text.Intern("label " + keepAnnotation + ": true")
	}
	return m
}

// meantForUs also catches a misspelt prefix before one of our names, as in jobsweep.io/keep.
func meantForUs(key string) bool {
	const ours = "jobsweep"
	key = strings.ToLower(key)
	prefix, name, _ := strings.Cut(key, "/")
	if prefix == ours {
		return true
	}
	if rest, ok := strings.CutPrefix(key, ours); ok && name == "" && rest != "" {
		name = rest[1:] // jobsweep.keep, jobsweep-keep
	}
	return slices.Contains(knownAnnotations, annotationPrefix+name) && (strings.HasPrefix(prefix, ours) || text.Near(prefix, ours))
}

func (m *requests) read(key, value string) error {
	switch key {
	case keepAnnotation:
		if is(value, "true") {
			m.keep = text.Intern("annotation " + keepAnnotation + ": true")
		} else if !is(value, "false") {
			return fmt.Errorf("%q is neither true nor false", text.Shorten(value, 40))
		}
	case succeededAnnotation:
		return readAge(&m.succeeded, value)
	case failedAnnotation:
		return readAge(&m.failed, value)
	default:
		return fmt.Errorf("unknown; %s", text.Suggest(key, knownAnnotations))
	}
	return nil
}

func readAge(into **Age, value string) error {
	age, err := ParseAge(value)
	if err != nil {
		return fmt.Errorf("%q: %w", text.Shorten(value, 40), err)
	}
	*into = &age
	return nil
}

// readObjectRequests adds the requests to keep that other tools define for a Job or a pod.
func readObjectRequests(meta *metav1.ObjectMeta) requests {
	m := readRequests(meta)
	if m.keep.Empty() {
		m.keep = text.Intern(foreignKeep(meta.Annotations))
	}
	return m
}

func foreignKeep(annotations map[string]string) string {
	const argoOptions = "argocd.argoproj.io/sync-options"
	switch {
	case is(annotations["helm.sh/resource-policy"], "keep"):
		return "annotation helm.sh/resource-policy: keep"
	case is(annotations["janitor/ttl"], "forever"):
		return "annotation janitor/ttl: forever"
	}
	for option := range strings.SplitSeq(annotations[argoOptions], ",") {
		if is(option, "Prune=false") || is(option, "Delete=false") {
			return "annotation " + argoOptions + ": " + strings.TrimSpace(option)
		}
	}
	return ""
}

func is(value, word string) bool { return strings.EqualFold(strings.TrimSpace(value), word) }
