package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
)

// logTimeFormat is RFC 3339 with nanoseconds that keep their trailing zeros.
const logTimeFormat = "2006-01-02T15:04:05.000000000Z07:00"

// ContainerLog is the log of one run of a container.
type ContainerLog struct {
	mu        sync.Mutex
	records   []logRecord // only ever appended to
	fileStart int         // the records before this one have been rotated away
	ended     bool
	readError string
	changed   chan struct{} // closed, and replaced, at each change
}

// logRecord is a line, or a part of one.
type logRecord struct {
	at   time.Time
	text string
}

// Print adds output with the present time. It may have many lines, and need not end in a newline.
func (l *ContainerLog) Print(output string) *ContainerLog { return l.PrintAt(time.Now(), output) }

// PrintAt is Print with a time of your choice. All its lines get that same time.
func (l *ContainerLog) PrintAt(at time.Time, output string) *ContainerLog {
	return l.change(func() {
		for line := range strings.Lines(output) {
			l.records = append(l.records, logRecord{at, line})
		}
	})
}

// Rotate starts a new file. Later requests no longer get what was printed so far; streams that are open go on.
func (l *ContainerLog) Rotate() *ContainerLog {
	return l.change(func() { l.fileStart = len(l.records) })
}

// End says that the container has exited, which ends the streams that follow it.
func (l *ContainerLog) End() *ContainerLog { return l.change(func() { l.ended = true }) }

// FailWith makes each answer end, after what was printed, with a text and no newline. That is how a kubelet, having
// already sent status 200, reports an error such as "failed to open log file". An empty text takes the fault away.
func (l *ContainerLog) FailWith(text string) *ContainerLog {
	return l.change(func() { l.readError = text })
}

func (l *ContainerLog) change(apply func()) *ContainerLog {
	l.mu.Lock()
	defer l.mu.Unlock()
	apply()
	close(l.changed)
	l.changed = make(chan struct{})
	return l
}

func (l *ContainerLog) serve(ctx context.Context, w http.ResponseWriter, query logQuery) {
	out := logWriter{w: w, query: query}
	l.mu.Lock()
	next := max(l.fileStart, len(l.records)-query.tailLines)
	l.mu.Unlock()
	for {
		l.mu.Lock()
		records, ended, readError, changed := l.records[next:], l.ended, l.readError, l.changed
		l.mu.Unlock()
		next += len(records)
		if !out.write(records) {
			return
		}
		if ended || readError != "" || !query.follow {
			fmt.Fprint(w, readError)
			return
		}
		if out.written > 0 { // a kubelet sends no header before it has output
			_ = http.NewResponseController(w).Flush() // ctx ends if the client has gone
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// logQuery is the part of PodLogOptions that shapes the output.
type logQuery struct {
	follow, timestamps    bool
	since                 time.Time
	tailLines, limitBytes int
}

func parseLogQuery(values url.Values) (logQuery, error) {
	unlimited := strconv.Itoa(math.MaxInt)
	tailLines, tailErr := strconv.Atoi(cmp.Or(values.Get("tailLines"), unlimited))
	limitBytes, limitErr := strconv.Atoi(cmp.Or(values.Get("limitBytes"), unlimited))
	since, sinceErr := time.Parse(time.RFC3339, cmp.Or(values.Get("sinceTime"), "0001-01-01T00:00:00Z"))
	if seconds, err := strconv.Atoi(values.Get("sinceSeconds")); err == nil {
		since = time.Now().Add(-time.Duration(seconds) * time.Second)
	}
	return logQuery{
		follow: values.Get("follow") == "true", timestamps: values.Get("timestamps") == "true",
		since: since, tailLines: tailLines, limitBytes: limitBytes,
	}, errors.Join(tailErr, limitErr, sinceErr)
}

// logWriter writes the records of one answer.
type logWriter struct {
	w       http.ResponseWriter
	query   logQuery
	written int
	midLine bool // only the first part of a line gets a timestamp
}

// write returns false once the answer must end.
func (o *logWriter) write(records []logRecord) bool {
	for _, record := range records {
		text := record.text
		if o.query.timestamps && !o.midLine {
			text = record.at.UTC().Format(logTimeFormat) + " " + text
		}
		o.midLine = !strings.HasSuffix(text, "\n")
		if record.at.Before(o.query.since) {
			continue
		}
		n, err := fmt.Fprint(o.w, text[:min(len(text), o.query.limitBytes-o.written)])
		if o.written += n; err != nil || o.written == o.query.limitBytes {
			return false
		}
	}
	return true
}
