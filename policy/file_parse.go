package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/jobsweep/jobsweep/internal/glob"
)

const (
	fileAPIVersion = "jobsweep/v1"
	fileKind       = "Policy"
	fileStart      = `start with "apiVersion: ` + fileAPIVersion + `" and "kind: ` + fileKind + `"`
)

// MaxFileSize is the size of the largest policy file that Parse reads.
const MaxFileSize = 1 << 20

// Parse reads a policy file in YAML or JSON. It refuses anything that it does
// not know, because a typo must never widen a deletion. An error starts with
// name, and the line and column. Call Validate once any Overrides are set.
func Parse(name string, data []byte) (Policy, error) {
	var p Policy
	root, err := onlyDocument(data)
	if err == nil {
		err = p.read(root)
	}
	if placed := (*placedError)(nil); errors.As(err, &placed) {
		return Policy{}, fmt.Errorf("%s:%w", name, err)
	} else if err != nil {
		return Policy{}, fmt.Errorf("%s: %w", name, err)
	}
	return p, nil
}

func onlyDocument(data []byte) (node, error) {
	if len(data) > MaxFileSize {
		return node{}, errors.New("larger than the 1 MiB that a policy file may have")
	}
	var found *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(withYAMLEscapes(data))); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && found == nil:
			return node{}, errors.New("the file is empty: " + fileStart)
		case errors.Is(err, io.EOF):
			return rootNode(found), nil
		case err != nil:
			return node{}, fmt.Errorf("%w; check the indentation, and quote a value that starts with ! or *", err)
		case len(document.Content) == 0 || document.Content[0].ShortTag() == nullTag:
		case found != nil:
			return node{}, rootNode(document.Content[0]).errorf("a second document: put all rules into one")
		default:
			found = document.Content[0]
		}
	}
}

func (p *Policy) read(root node) error {
	var apiVersion, kind *string
	err := root.mapping([]field{
		{"apiVersion", into(&apiVersion, exactly(fileAPIVersion))},
		{"kind", into(&kind, exactly(fileKind))},
		{"defaults", func(n node) error { return n.mapping(p.Defaults.fields()) }},
		{"rules", func(n node) error { return n.sequence(p.readRule) }},
	})
	if err == nil && (apiVersion == nil || kind == nil) {
		return root.errorf("%s", fileStart)
	}
	return err
}

func (s *Settings) fields() []field {
	return []field{
		{succeededAfter.key, into(&s.SucceededAfter, ParseAge)},
		{failedAfter.key, into(&s.FailedAfter, ParseAge)},
		{disputedAfter.key, into(&s.DisputedAfter, ParseAge)},
		{minAge.key, into(&s.MinAge, ParseAge)},
		{stuckAfter.key, into(&s.StuckAfter, ParseAge)},
		{pendingAfter.key, into(&s.PendingAfter, ParseAge)},
		{resolvedAfter.key, into(&s.ResolvedAfter, ParseResolvedAfter)},
		{orphanPodsAfter.key, into(&s.OrphanPodsAfter, ParseAge)},
		{keepLast.key, into(&s.KeepLast, ParseCount)},
		{keepAtMost.key, into(&s.KeepAtMost, ParseCeiling)},
		{groupBy.key, into(&s.GroupBy, ParseLabelKey)},
		{includeRerunnable.key, into(&s.IncludeRerunnable, parseBool)},
		{ignoreAnnotations.key, into(&s.IgnoreAnnotations, parseBool)},
		{sidecars.key, intoList(&s.Sidecars, ParseContainerName)},
	}
}

func (p *Policy) readRule(n node) error {
	var rule Rule
	matched := false
	fields := append([]field{
		{"name", assign(&rule.Name, p.parseRuleName)},
		{"match", func(n node) error { matched = true; return n.mapping(rule.Match.fields()) }},
	}, rule.fields()...)
	switch err := n.mapping(fields); {
	case err != nil:
		return err
	case rule.Name == "":
		return n.errorf(`the rule has no name: add one, as in "name: ci"`)
	case !matched:
		return n.errorf(`rule %q has no match: add one, or write "match: {}" if it is meant for every Job`, rule.Name)
	}
	p.Rules = append(p.Rules, rule)
	return nil
}

func (m *Match) fields() []field {
	return []field{
		{"namespaces", intoFilter(&m.Namespaces, glob.Parse)},
		{"names", intoFilter(&m.Names, glob.Parse)},
		{"selector", assign(&m.Selector, ParseSelector)},
		{"namespaceSelector", assign(&m.NamespaceSelector, ParseSelector)},
		{"owners", intoFilter(&m.Owners, word("a kind, such as CronJob"))},
		{"failureReasons", intoFilter(&m.FailureReasons, word("a reason, such as DeadlineExceeded"))},
	}
}

func (p *Policy) parseRuleName(name string) (string, error) {
	name = strings.TrimSpace(name)
	if name == "" {
		return "", errors.New("write a name, such as ci")
	}
	for i, earlier := range p.Rules {
		if earlier.Name == name {
			return "", fmt.Errorf("rules[%d] has this name too: rename one of them", i)
		}
	}
	return name, nil
}

func exactly(want string) func(string) (string, error) {
	return func(s string) (string, error) {
		if s != want {
			return "", fmt.Errorf("this version of jobsweep reads only %q here", want)
		}
		return s, nil
	}
}

var wordSyntax = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)

func word(example string) func(string) (string, error) {
	return func(s string) (string, error) {
		if s = strings.TrimSpace(s); !wordSyntax.MatchString(s) {
			return "", errors.New("write " + example)
		}
		return s, nil
	}
}

func parseBool(s string) (bool, error) {
	if !is(s, "true") && !is(s, "false") {
		return false, errors.New("write true or false")
	}
	return is(s, "true"), nil
}
