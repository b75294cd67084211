package cli

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/jobsweep/jobsweep/cleanup"
)

const (
	progressDelay = time.Second
	progressEvery = 200 * time.Millisecond
	eraseLine     = "\r\x1b[K"
)

// console is stderr. On a terminal it keeps a line of progress below the logs.
type console struct {
	out      io.Writer
	terminal bool

	mu    sync.Mutex
	line  string
	after time.Time // when the line may next change
}

func newConsole(out io.Writer) *console {
	return &console{out: out, terminal: isTerminal(out) && os.Getenv("TERM") != "dumb"}
}

func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.line == "" {
		return c.out.Write(p)
	}
	_, err := fmt.Fprint(c.out, eraseLine, string(p), c.line)
	return len(p), err
}

func (c *console) progress(p cleanup.Progress) {
	if !c.terminal {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if c.after.IsZero() {
		c.after = now.Add(progressDelay)
	}
	if now.Before(c.after) {
		return
	}
	c.line, c.after = fmt.Sprintf("Reading: %d Jobs, %d pods", p.Jobs, p.Pods), now.Add(progressEvery)
	if p.Plan > 0 {
		c.line = fmt.Sprintf("Deleting: %d of %d", p.Swept, p.Plan)
	}
	fmt.Fprint(c.out, eraseLine, c.line)
}

// clear removes the progress line before something else uses the terminal.
func (c *console) clear() {
	if !c.terminal { // and the lock may be held by a write to a pipe that nobody reads
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.line != "" {
		fmt.Fprint(c.out, eraseLine)
	}
	c.line, c.after = "", time.Time{}
}
