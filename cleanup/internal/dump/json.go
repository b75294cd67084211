package dump

import (
	"bytes"
	"errors"
	"io"
	"regexp"
)

// jsonSplitter finds where documents and list items start and end, by counting
// brackets. encoding/json's Decoder cannot go on after a syntax error, and
// knows no line numbers.
type jsonSplitter struct {
	out  *decoder
	line int

	head, item         []byte // the document without its items, and the current item
	headLine, itemLine int
	depth              int
	itemDepth          int // the depth inside the list of items, or 0 outside it
	wasList            bool
	inString, escaped  bool
	lineStart          bool
	stray              []byte // text between documents
}

var (
	errCutShort = errors.New("it is cut short")
	itemsKey    = regexp.MustCompile(`"items"\s*:\s*$`)
)

func splitJSON(in io.ByteReader, line int, out *decoder) error {
	s := &jsonSplitter{out: out, line: line}
	for {
		c, err := in.ReadByte()
		switch {
		case errors.Is(err, io.EOF):
			s.endStray()
			return s.abandon()
		case err != nil:
			return out.stop(s.line, err)
		case len(s.head)+len(s.item)+len(s.stray) > maxRecordBytes:
			return out.stop(s.line, errRecordSize)
		case s.depth > maxDepth:
			return out.stop(s.line, errDepth)
		}
		if err := s.take(c); err != nil {
			return err
		}
		if s.lineStart = c == '\n'; s.lineStart {
			s.line++
		}
	}
}

func (s *jsonSplitter) take(c byte) error {
	switch {
	case s.inString:
		// No string holds a line break. Ending it there confines a lost quote to its own record.
		s.inString = c != '\n' && (s.escaped || c != '"')
		s.escaped = s.inString && !s.escaped && c == '\\'
		s.keep(c)
	case s.depth == 0:
		s.between(c)
	case s.lineStart && c == '{' && s.headLine == s.line-1 && (s.itemDepth == 0 || len(s.item) > 0 && s.itemLine == s.headLine):
		// In JSON lines, a new document has begun before the last one ended.
		err := s.abandon()
		s.between(c)
		return err
	case s.depth == s.itemDepth && (c == ',' || c == ']'):
		return s.endItem(c)
	default:
		return s.structure(c)
	}
	return nil
}

func (s *jsonSplitter) keep(c byte) {
	switch {
	case s.itemDepth == 0:
		s.head = append(s.head, c)
	case len(s.item) > 0:
		s.item = append(s.item, c)
	case c > ' ':
		s.item, s.itemLine = append(s.item, c), s.line
	}
}

func (s *jsonSplitter) between(c byte) {
	switch {
	case c == '\n':
		s.endStray()
	case (c == '{' || c == '[') && isFiller(s.stray):
		s.stray, s.depth, s.headLine = s.stray[:0], 1, s.line
		if c == '[' { // a bare array, as from jq .items
			s.itemDepth, s.wasList = 1, true
		} else {
			s.head = append(s.head, c)
		}
	default:
		s.stray = append(s.stray, c)
	}
}

// isFiller reports whether text between documents says nothing: space, commas, "---", a byte order mark or an end-of-file mark.
func isFiller(text []byte) bool { return len(bytes.Trim(text, " \t\r,-\x1a\x1e\ufeff")) == 0 }

func (s *jsonSplitter) endStray() {
	if !isFiller(s.stray) && !bytes.HasPrefix(bytes.TrimSpace(s.stray), []byte("#")) {
		s.out.unreadable(piece{line: s.line}, "", errors.New("the line is not JSON"))
	}
	s.stray = s.stray[:0]
}

func (s *jsonSplitter) structure(c byte) error {
	if c == '[' && s.depth == 1 && s.itemDepth == 0 && itemsKey.Match(s.head[max(len(s.head)-64, 0):]) {
		s.head = append(s.head, "[]"...)
		s.out.startList(append(bytes.Clone(s.head), '}'))
		s.depth, s.itemDepth, s.wasList = 2, 2, true
		return nil
	}
	s.keep(c)
	switch c {
	case '"':
		s.inString = true
	case '{', '[':
		s.depth++
	case '}', ']':
		if s.depth > s.itemDepth {
			s.depth--
		}
	}
	if s.depth == 0 {
		return s.endDocument()
	}
	return nil
}

func (s *jsonSplitter) endItem(c byte) error {
	if len(s.item) > 0 {
		if err := s.out.item(s.item, s.itemLine); err != nil {
			return err
		}
		s.item = s.item[:0]
	}
	if c == ']' {
		s.depth, s.itemDepth = s.depth-1, 0
	}
	if s.depth == 0 {
		s.head = nil
		return s.endDocument()
	}
	return nil
}

func (s *jsonSplitter) endDocument() error {
	defer s.reset()
	return s.out.endDocument(s.head, s.headLine, s.wasList)
}

// abandon gives up on a document that has not ended.
func (s *jsonSplitter) abandon() error {
	defer s.reset()
	switch {
	case s.depth == 0:
		return nil
	case len(s.item) > 0 && s.depth > s.itemDepth:
		s.out.brokenItem(s.itemLine, errCutShort)
		return s.out.endList()
	case len(s.item) > 0:
		if err := s.out.item(s.item, s.itemLine); err != nil {
			return err
		}
	}
	return s.out.brokenDocument(s.headLine, errCutShort)
}

func (s *jsonSplitter) reset() {
	*s = jsonSplitter{out: s.out, line: s.line, head: s.head[:0], item: s.item[:0]}
}

// tooDeep measures well-formed JSON.
func tooDeep(data []byte) bool {
	depth, inString := 0, false
	for i := 0; i < len(data) && depth <= maxDepth; i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case !inString && (c == '{' || c == '['):
			depth++
		case !inString && (c == '}' || c == ']'):
			depth--
		}
	}
	return depth > maxDepth
}
