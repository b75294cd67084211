package dump

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// anchors converts the pieces of one YAML document to JSON one at a time. It
// remembers anchored values, so that a later piece can still refer to them.
type anchors struct {
	values map[string]json.RawMessage
	size   int
}

var (
	anchorLike = regexp.MustCompile(`[\s\[{,]&[\w-]+\s`)
	aliasLike  = regexp.MustCompile(`[\s\[{,]\*([\w-]+)`)
	lineNumber = regexp.MustCompile(`line (\d+)`)
)

// convert returns a piece as JSON. The piece starts at firstLine of its file.
func (a *anchors) convert(piece []byte, firstLine int) ([]byte, error) {
	source, wrapped := a.withDefinitions(piece)
	data, err := yaml.YAMLToJSON(source)
	switch {
	case err != nil && strings.Contains(err.Error(), "exceeded max depth"), err == nil && tooDeep(data):
		return nil, errDepth
	case err != nil && wrapped:
		return nil, renumber(err, firstLine-2)
	case err != nil:
		return nil, renumber(err, firstLine)
	case bytes.IndexByte(piece, '&') >= 0 && anchorLike.Match(piece):
		if err := a.remember(source); err != nil {
			return nil, err
		}
	}
	if !wrapped {
		return data, nil
	}
	var whole struct{ Piece json.RawMessage }
	err = json.Unmarshal(data, &whole)
	return whole.Piece, err
}

// withDefinitions puts the earlier anchors that a piece uses on a line before it.
func (a *anchors) withDefinitions(piece []byte) (source []byte, wrapped bool) {
	if len(a.values) == 0 {
		return piece, false
	}
	var definitions []string
	seen := map[string]bool{}
	for _, alias := range aliasLike.FindAllSubmatch(piece, -1) {
		if name := string(alias[1]); a.values[name] != nil && !seen[name] {
			seen[name], definitions = true, append(definitions, fmt.Sprintf("&%s %s", name, a.values[name]))
		}
	}
	if len(definitions) == 0 {
		return piece, false
	}
	indented := bytes.ReplaceAll(piece, []byte("\n"), []byte("\n "))
	return fmt.Appendf(nil, "anchors: [%s]\npiece:\n %s", strings.Join(definitions, ", "), indented), true
}

func (a *anchors) remember(source []byte) error {
	var root yamlv3.Node
	if err := yamlv3.Unmarshal(source, &root); err != nil {
		return err
	}
	return a.walk(&root)
}

func (a *anchors) walk(node *yamlv3.Node) error {
	if node.Anchor != "" {
		if err := a.store(node); err != nil {
			return err
		}
	}
	for _, child := range node.Content {
		if err := a.walk(child); err != nil {
			return err
		}
	}
	return nil
}

func (a *anchors) store(node *yamlv3.Node) error {
	var expanded any
	if err := node.Decode(&expanded); err != nil {
		return err
	}
	value, err := json.Marshal(expanded)
	if err != nil {
		return fmt.Errorf("anchor %s: %w", node.Anchor, err)
	}
	size := a.size + len(value) - len(a.values[node.Anchor])
	if size > maxRecordBytes {
		return errors.New("the anchors of one document are over the limit of 16 MiB")
	}
	if a.values == nil {
		a.values = map[string]json.RawMessage{}
	}
	a.values[node.Anchor], a.size = value, size
	return nil
}

// renumber makes the line in a parser's message count from the start of the file.
func renumber(err error, firstLine int) error {
	return errors.New(lineNumber.ReplaceAllStringFunc(err.Error(), func(match string) string {
		n, _ := strconv.Atoi(strings.TrimPrefix(match, "line "))
		return "line " + strconv.Itoa(n+firstLine-1)
	}))
}
