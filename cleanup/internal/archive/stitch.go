package archive

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// largestReordering is how far the times of stdout's and stderr's lines are normally out of order.
const largestReordering = 250 * time.Millisecond

// errStartedOver ends a stream in which time jumps back. Around a rotation the kubelet can send a file twice.
// Asking again from the last line drops such a repeat, and keeps a line that really was out of order.
var errStartedOver = errors.New("the stream repeats itself")

// position is how far a log has been read, in terms that a later request can find again. Times are Unix nanoseconds.
type position struct {
	// First is the time of the first line that was read.
	First int64 `json:"first,omitempty"`
	// Line is the time of the last line, and Offset counts the bytes of the lines in a row that have it.
	Line   int64 `json:"line"`
	Offset int64 `json:"offset"`
	// Latest is the latest time of any line. Lines of stdout and stderr can be slightly out of order.
	Latest int64 `json:"latest"`
}

// stitcher joins the answers to several requests for a log with timestamps into
// one capture, without the timestamps and with no line twice.
type stitcher struct {
	*Capture
	// unfinished is the end of the last answer, if that was no whole line. It is held back
	// because the kubelet may have added an error to it, and a later answer may replace it.
	unfinished     []byte
	unfinishedTime int64
}

// joined says how one answer fitted on to the earlier ones.
type joined struct {
	overlapped bool // it repeated where they ended, so nothing lies between
	added      bool
}

// since is the time to ask from, so that the answer repeats the last line. It is nil if nothing was read yet.
func (s *stitcher) since() *metav1.Time {
	if at := s.header.Resume; at.Offset > 0 {
		return new(metav1.NewTime(time.Unix(0, at.Line).Add(-time.Second)))
	}
	return nil
}

func (s *stitcher) empty() bool { return s.header.Resume.Offset == 0 && len(s.unfinished) == 0 }

// join reads one answer. If its first new line is not known to follow what was read before, sameRun may refuse it.
func (s *stitcher) join(body io.Reader, following bool, sameRun func(line time.Time) bool) (result joined, err error) {
	const chunk = 8 << 10
	a := &answer{
		stitcher: s, out: bufio.NewWriterSize(&s.content, chunk), following: following, sameRun: sameRun,
		from: s.header.Resume, toSkip: s.header.Resume.Offset,
	}
	in := bufio.NewReaderSize(body, chunk)
	for midLine := false; err == nil; {
		piece, readErr := in.ReadSlice('\n')
		continues := errors.Is(readErr, bufio.ErrBufferFull)
		if len(piece) > 0 {
			err = a.take(piece, midLine, readErr != nil && !continues)
		}
		if midLine = continues; err == nil && !continues {
			err = readErr
		}
	}
	if flushErr := a.out.Flush(); flushErr != nil {
		s.content.reset() // the position no longer matches the content
		*s = stitcher{Capture: s.Capture}
		s.header = logHeader{Start: doubtRotatedAway}
		return joined{}, flushErr
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return a.joined, err
}

// finish adds what was held back. Call it once no more answers will come.
func (s *stitcher) finish() error {
	defer func() { s.unfinished = nil }()
	return s.append(&s.content, s.unfinished, s.unfinishedTime)
}

func (s *stitcher) append(to io.Writer, content []byte, line int64) error {
	if len(content) == 0 {
		return nil
	}
	at := &s.header.Resume
	if at.First == 0 {
		at.First = line
	}
	if line != at.Line {
		at.Line, at.Offset = line, 0
	}
	at.Offset, at.Latest = at.Offset+int64(len(content)), max(at.Latest, line)
	_, err := to.Write(content)
	return err
}

// answer is the state of one join.
type answer struct {
	*stitcher
	joined
	out       *bufio.Writer
	following bool
	sameRun   func(time.Time) bool
	from      position
	toSkip    int64 // bytes of the lines at from.Line that have not been repeated yet
	placed    bool  // all that was read before has been passed
	line      int64 // the time of the current line
}

// take handles a line, or a piece of a long one. broken is set if the answer ends there, without a newline.
func (a *answer) take(piece []byte, midLine, broken bool) error {
	if !midLine {
		at, content, stamped := cutTimestamp(piece)
		if !stamped {
			return notALine(piece)
		}
		if a.following && a.added && time.Unix(0, a.line).Sub(at) > largestReordering {
			return errStartedOver
		}
		a.line, piece = at.UnixNano(), content
	}
	if !a.placed {
		var err error
		if piece, err = a.skipRepeated(piece); err != nil || len(piece) == 0 {
			return err
		}
	}
	if broken {
		a.added = a.added || !bytes.Equal(piece, a.unfinished)
		a.unfinished, a.unfinishedTime = bytes.Clone(piece), a.line
		return nil
	}
	a.added, a.unfinished = true, nil
	return a.append(a.out, piece, a.line)
}

// skipRepeated returns the part of a piece that no earlier answer had.
func (a *answer) skipRepeated(piece []byte) ([]byte, error) {
	switch {
	case a.toSkip > 0 && a.line == a.from.Line:
		n := min(a.toSkip, int64(len(piece)))
		a.toSkip -= n
		a.placed, a.overlapped = a.toSkip == 0, a.toSkip == 0
		return piece[n:], nil
	case len(a.unfinished) > 0 && a.line == a.unfinishedTime:
		a.placed, a.overlapped = true, true
		return piece, nil
	case a.toSkip > 0 && a.line <= a.from.Latest:
		return nil, nil
	case !a.sameRun(time.Unix(0, a.line)):
		return nil, errOtherRun
	case !a.empty():
		a.header.Middle = doubtRotatedAway
	}
	a.placed = true
	unfinished := a.unfinished
	a.unfinished = nil
	return piece, a.append(a.out, unfinished, a.unfinishedTime)
}

func notALine(piece []byte) error {
	if none := classifyBody(piece, piece); none != nil {
		return none
	}
	return fmt.Errorf("the kubelet sent %.100q in place of a line with a timestamp", piece)
}
