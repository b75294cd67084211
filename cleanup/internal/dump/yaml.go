package dump

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
)

// yamlSplitter finds documents, and the items of a top-level list in block
// style, by their indentation. A YAML parser would hold the whole list.
type yamlSplitter struct {
	out     *decoder
	line    int
	anchors anchors

	head, item         []byte // the document without its items, and the current item
	headLine, itemLine int
	firstKey           string
	afterItemsKey      bool
	inItems, wasList   bool
	indent             int // of each item's dash
}

var (
	documentMarker = regexp.MustCompile(`^(---|\.\.\.)(\s|$)`)
	topLevelKey    = regexp.MustCompile(`^["']?([\w./-]+)["']?\s*:(\s|$)`)
	bareItemsKey   = regexp.MustCompile(`^["']?items["']?\s*:\s*(#.*)?$`)
)

func splitYAML(in io.Reader, out *decoder) error {
	s := &yamlSplitter{out: out}
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxRecordBytes)
	for lines.Scan() {
		s.line++
		if err := s.take(bytes.TrimSuffix(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")), []byte("\x1a"))); err != nil {
			return err
		}
		if len(s.head)+len(s.item) > maxRecordBytes {
			return out.stop(s.line, errRecordSize)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return out.stop(s.line+1, errRecordSize)
	case err != nil:
		return out.stop(s.line, err)
	}
	return s.endDocument()
}

func (s *yamlSplitter) take(line []byte) error {
	content := bytes.TrimLeft(line, " ")
	indent := len(line) - len(content)
	blank := len(bytes.TrimSpace(content)) == 0 || content[0] == '#'
	dash := !blank && content[0] == '-' && (len(content) == 1 || content[1] == ' ')
	switch {
	case len(s.head) == 0 && !s.wasList && (blank || line[0] == '%'):
		return nil
	case blank:
	case indent == 0 && documentMarker.Match(line):
		if err := s.endDocument(); err != nil {
			return err
		}
		return s.take(bytes.TrimLeft(line[3:], " \t"))
	case dash && s.inItems && indent == s.indent:
		if err := s.endItem(); err != nil {
			return err
		}
	case dash && !s.inItems && (s.afterItemsKey || len(s.head) == 0):
		s.startItems(indent)
	case indent == 0 && topLevelKey.Match(line):
		if err := s.takeKey(line); err != nil {
			return err
		}
	default:
		s.afterItemsKey = false
	}
	s.keep(line)
	return nil
}

func (s *yamlSplitter) keep(line []byte) {
	into, start := &s.head, &s.headLine
	if s.inItems {
		into, start = &s.item, &s.itemLine
	}
	if len(*into) == 0 {
		*start = s.line
	}
	*into = append(append(*into, line...), '\n')
}

func (s *yamlSplitter) startItems(indent int) {
	if head, err := s.anchors.convert(s.head, s.headLine); err == nil {
		s.out.startList(head)
	}
	s.inItems, s.wasList, s.afterItemsKey, s.indent = true, true, false, indent
}

func (s *yamlSplitter) takeKey(line []byte) error {
	key := string(topLevelKey.FindSubmatch(line)[1])
	end := s.endItem
	if key == s.firstKey { // two outputs of kubectl, joined with no "---"
		end = s.endDocument
	}
	if err := end(); err != nil {
		return err
	}
	if s.firstKey == "" {
		s.firstKey = key
	}
	s.inItems, s.afterItemsKey = false, bareItemsKey.Match(bytes.TrimSpace(line))
	return nil
}

func (s *yamlSplitter) endItem() error {
	if len(s.item) == 0 {
		return nil
	}
	list, err := s.anchors.convert(s.item, s.itemLine)
	s.item = s.item[:0]
	switch {
	case errors.Is(err, errDepth):
		return s.out.stop(s.itemLine, err)
	case err != nil:
		s.out.brokenItem(s.itemLine, err)
		return nil
	}
	return s.out.item(list[1:len(list)-1], s.itemLine)
}

func (s *yamlSplitter) endDocument() error {
	if err := s.endItem(); err != nil {
		return err
	}
	defer func() { *s = yamlSplitter{out: s.out, line: s.line, head: s.head[:0], item: s.item} }()
	if len(s.head) == 0 {
		return s.out.endList()
	}
	head, err := s.anchors.convert(s.head, s.headLine)
	switch {
	case errors.Is(err, errDepth):
		return s.out.stop(s.headLine, err)
	case err != nil:
		return s.out.brokenDocument(s.headLine, err)
	case s.wasList:
		return s.out.endDocument(head, s.headLine, true)
	case head[0] == '{' || head[0] == '[': // it may be a list in another layout
		return splitJSON(bytes.NewReader(head), s.headLine, s.out)
	}
	return nil
}
