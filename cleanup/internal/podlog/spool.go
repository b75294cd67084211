package podlog

import (
	"bytes"
	"io"
	"os"
)

// Spool is Content that keeps the last bytes written to it, in constant memory. A log's
// length is not known until it ends, so its end cannot be had any other way. Reset frees its scratch file.
type Spool struct {
	limit, memoryLimit int64
	written            int64
	memory             []byte
	file               *os.File
}

// NewSpool keeps the last limit bytes. It moves them to a scratch file once they are more than memoryLimit.
func NewSpool(limit, memoryLimit int64) *Spool { return &Spool{limit: limit, memoryLimit: memoryLimit} }

func (s *Spool) Write(p []byte) (int, error) {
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

func (s *Spool) writeAt(p []byte, at int64) error {
	if s.file == nil && at+int64(len(p)) <= s.memoryLimit {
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

func (s *Spool) spill() (err error) {
	if s.file, err = os.CreateTemp("", "jobsweep-log-"); err != nil {
		return err
	}
	_ = os.Remove(s.file.Name()) // so that a crash leaves no log behind; where this fails, Reset does it
	_, err = s.file.Write(s.memory)
	s.memory = nil
	return err
}

// Kept counts the bytes that the Spool holds.
func (s *Spool) Kept() int64 { return min(s.written, s.limit) }

// Dropped counts the bytes that came before those.
func (s *Spool) Dropped() int64 { return s.written - s.Kept() }

// Reader returns what is kept, in the order in which it was written.
func (s *Spool) Reader() *io.SectionReader { return io.NewSectionReader(s, 0, s.Kept()) }

// ReadAt counts from the oldest byte that is kept.
func (s *Spool) ReadAt(p []byte, offset int64) (int, error) {
	var ring io.ReaderAt = s.file
	if s.file == nil {
		ring = bytes.NewReader(s.memory)
	}
	at := (s.Dropped() + offset) % s.limit
	n, err := ring.ReadAt(p[:min(int64(len(p)), s.limit-at)], at)
	if err != nil || n == len(p) {
		return n, err
	}
	more, err := ring.ReadAt(p[n:], 0)
	return n + more, err
}

// Reset empties the Spool.
func (s *Spool) Reset() {
	if s.file != nil {
		_, _ = s.file.Close(), os.Remove(s.file.Name()) // nothing of value is in it
	}
	*s = Spool{limit: s.limit, memoryLimit: s.memoryLimit}
}
