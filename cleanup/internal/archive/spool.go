package archive

import (
	"bytes"
	"io"
	"os"
)

// spoolMemory is how much a spool holds before it moves to a scratch file. A watch holds many.
const spoolMemory = 16 << 10

// spool keeps the last limit bytes written to it, in constant memory. A log's
// length is not known until it ends, so its end cannot be had any other way.
type spool struct {
	limit   int64
	written int64
	memory  []byte
	file    *os.File
}

func (s *spool) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		at := s.written % s.limit
		n := min(int64(len(rest)), s.limit-at)
		if err := s.writeAt(rest[:n], at); err != nil {
			return len(p) - len(rest), err
		}
		s.written, rest = s.written+n, rest[n:]
	}
	return len(p), nil
}

func (s *spool) writeAt(p []byte, at int64) error {
	if s.file == nil && at+int64(len(p)) <= spoolMemory {
		s.memory = append(s.memory, p[copy(s.memory[at:], p):]...)
		return nil
	}
	if s.file == nil {
		if err := s.spill(); err != nil {
			return err
		}
	}
	_, err := s.file.WriteAt(p, at)
	return err
}

func (s *spool) spill() (err error) {
	if s.file, err = os.CreateTemp("", "jobsweep-log-"); err != nil {
		return err
	}
	_ = os.Remove(s.file.Name()) // so that a crash leaves no log behind; where this fails, reset does it
	_, err = s.file.Write(s.memory)
	s.memory = nil
	return err
}

func (s *spool) kept() int64 { return min(s.written, s.limit) }

func (s *spool) section(from, length int64) *io.SectionReader {
	if s.file != nil {
		return io.NewSectionReader(s.file, from, length)
	}
	return io.NewSectionReader(bytes.NewReader(s.memory), from, length)
}

// reader returns what is kept, in the order it was written.
func (s *spool) reader() io.Reader {
	oldest := (s.written - s.kept()) % s.limit
	return io.MultiReader(s.section(oldest, s.kept()-oldest), s.section(0, oldest))
}

// reset empties the spool and frees its scratch file.
func (s *spool) reset() {
	if s.file != nil {
		_, _ = s.file.Close(), os.Remove(s.file.Name()) // nothing of value is in it
	}
	*s = spool{limit: s.limit}
}
