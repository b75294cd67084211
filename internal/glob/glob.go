// Package glob matches Kubernetes names against shell-style patterns.
package glob

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Parse checks a pattern's syntax, and returns it trimmed.
func Parse(pattern string) (string, error) {
	pattern = strings.TrimSpace(pattern)
	if _, err := path.Match(native(pattern), ""); err != nil || pattern == "" {
		return "", errors.New("not a glob: write a name, or a pattern such as ci-* or team-[ab]")
	}
	return pattern, nil
}

// Any reports whether one of the patterns matches the name.
func Any(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, err := path.Match(native(pattern), name)
		return err == nil && matched
	})
}

// native lets a class be negated as in a shell, which path.Match would read as a literal "!".
func native(pattern string) string { return strings.ReplaceAll(pattern, "[!", "[^") }

var (
	namespacePattern = regexp.MustCompile(`^([-a-z0-9*?]|\[[^\]]+\])+$`)
	namePattern      = regexp.MustCompile(`^([-a-z0-9.*?]|\[[^\]]+\])+$`)
)

// FitsNamespace reports whether the pattern uses only characters that a namespace's name can have.
func FitsNamespace(pattern string) bool { return namespacePattern.MatchString(pattern) }

// FitsName reports whether the pattern uses only characters that a Job's name can have.
func FitsName(pattern string) bool { return namePattern.MatchString(pattern) }

// Covers reports whether outer surely matches every name that inner does. It may miss a case.
func Covers(outer, inner string) bool {
	// An outer * swallows inner's wildcards as if they were letters; an outer ? or class must not.
	literal := !strings.ContainsAny(inner, `*?[\`)
	plain := !strings.ContainsAny(outer, `?[\`) && !strings.ContainsAny(inner, `[\`)
	return outer == inner || outer == "*" || (literal || plain) && Any([]string{outer}, inner)
}

// AnyText is Any for text such as an image's name, in which a wildcard also matches "/".
func AnyText(patterns []string, text string) bool {
	text = hideSlashes(text)
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Any([]string{hideSlashes(pattern)}, text) })
}

// CoversText is Covers for the patterns of AnyText.
func CoversText(outer, inner string) bool { return Covers(hideSlashes(outer), hideSlashes(inner)) }

// hideSlashes swaps the one character that path.Match treats specially for one that it does not.
func hideSlashes(s string) string { return strings.ReplaceAll(s, "/", "\x00") }

// LiteralPrefix is the pattern up to its first wildcard or escape.
func LiteralPrefix(pattern string) string {
	if i := strings.IndexAny(pattern, `*?[\`); i >= 0 {
		return pattern[:i]
	}
	return pattern
}
