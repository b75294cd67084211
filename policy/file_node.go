package policy

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/jobsweep/jobsweep/internal/text"
)

const (
	nullTag  = "!!null"
	mergeTag = "!!merge"
	// mostSteps and deepestMerge bound the work on a file whose aliases multiply or loop.
	mostSteps    = 200_000
	deepestMerge = 20
)

// node is a place in a YAML document, read strictly.
type node struct {
	*yaml.Node
	path  string
	steps *int
}

// field is a key that a mapping may have, and what to do with its value.
type field struct {
	key  string
	read func(node) error
}

// placedError is an error whose text starts with a line and a column.
type placedError struct{ message string }

func (e *placedError) Error() string { return e.message }

func rootNode(n *yaml.Node) node { return node{Node: n, steps: new(0)} }

func (n node) at(child *yaml.Node, path string) node {
	*n.steps++
	if child.Kind == yaml.AliasNode {
		child = child.Alias
	}
	return node{child, strings.TrimPrefix(path, "."), n.steps}
}

func (n node) errorf(format string, args ...any) error {
	place := fmt.Sprintf("%d:%d: ", n.Line, n.Column)
	if n.path != "" {
		place += n.path + ": "
	}
	return &placedError{text.Clean(place + fmt.Sprintf(format, args...))}
}

func (n node) expect(kind yaml.Kind, shape string) error {
	switch {
	case *n.steps > mostSteps:
		return n.errorf("the file's aliases expand too far: use fewer")
	case n.ShortTag() == nullTag:
		return n.errorf("no value: write %s, or remove the key", shape)
	case !strings.HasPrefix(n.ShortTag(), "!!"):
		return n.errorf("YAML reads %s as a tag: put the value in quotes", n.Tag)
	case n.Kind != kind:
		return n.errorf("write %s here", shape)
	}
	return nil
}

func (n node) mapping(fields []field) error {
	return n.readKeys(fields, map[string]bool{}, 0)
}

// readKeys reads the keys that are not taken yet: the mapping's own first, and then those merged in with "<<".
func (n node) readKeys(fields []field, taken map[string]bool, depth int) error {
	if err := n.expect(yaml.MappingNode, "keys and values (such as "+fields[0].key+": ...)"); err != nil {
		return err
	}
	var merged []node
	lines := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := n.at(pair[0], n.path)
		if first, repeated := lines[key.Value]; repeated {
			return key.errorf("%q is already set on line %d: remove one of them", key.Value, first)
		}
		lines[key.Value] = key.Line
		if key.ShortTag() == mergeTag {
			merged = n.at(pair[1], n.path).oneOrMany()
		} else if err := key.readValue(n.at(pair[1], n.path+"."+key.Value), fields, taken); err != nil {
			return err
		}
	}
	for _, m := range merged {
		if depth == deepestMerge {
			return n.errorf("a mapping merges itself, or merges nest too deep")
		}
		if err := m.readKeys(fields, taken, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// readValue is called on a key.
func (n node) readValue(value node, fields []field, taken map[string]bool) error {
	var known []string
	for _, f := range fields {
		if f.key != n.Value {
			known = append(known, f.key)
			continue
		}
		if taken[f.key] {
			return nil
		}
		taken[f.key] = true
		return f.read(value)
	}
	return n.errorf("unknown key %q: %s", text.Shorten(n.Value, 60), text.Suggest(n.Value, known))
}

func (n node) oneOrMany() []node {
	if n.Kind != yaml.SequenceNode {
		return []node{n}
	}
	var all []node
	for _, child := range n.Content {
		all = append(all, n.at(child, n.path))
	}
	return all
}

func (n node) sequence(each func(node) error) error {
	if err := n.expect(yaml.SequenceNode, "a list, in [brackets] or with a - before each entry,"); err != nil {
		return err
	}
	for i, child := range n.Content {
		if err := each(n.at(child, fmt.Sprintf("%s[%d]", n.path, i))); err != nil {
			return err
		}
	}
	return nil
}

func assign[T any](target *T, parse func(string) (T, error)) func(node) error {
	return func(n node) (err error) {
		if err := n.expect(yaml.ScalarNode, "a single value"); err != nil {
			return err
		}
		if *target, err = parse(n.Value); err != nil {
			return n.errorf("%q: %v", text.Shorten(n.Value, 60), err)
		}
		return nil
	}
}

// into is assign for a setting that may be unset.
func into[T any](target **T, parse func(string) (T, error)) func(node) error {
	return func(n node) error {
		*target = new(T)
		return assign(*target, parse)(n)
	}
}

func intoList(target *[]string, parse func(string) (string, error)) func(node) error {
	return func(n node) error {
		*target = []string{}
		return n.sequence(func(entry node) error {
			*target = append(*target, "")
			return assign(&(*target)[len(*target)-1], parse)(entry)
		})
	}
}

// intoFilter is intoList for a list that would match everything if it were empty.
func intoFilter(target *[]string, parse func(string) (string, error)) func(node) error {
	return func(n node) error {
		err := intoList(target, parse)(n)
		if err == nil && len(*target) == 0 {
			return n.errorf("the list is empty: add an entry, or remove the key to match every Job")
		}
		return err
	}
}
