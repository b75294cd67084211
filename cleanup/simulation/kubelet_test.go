package simulation

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/jobsweep/jobsweep/e2e/harness"
)

// What a kubelet sends, with status 200, in place of a log.
var kubeletErrors = []string{
	`failed to open log file "/var/log/pods/0.log": open /var/log/pods/0.log: too many open files`,
	`failed to read log file "/var/log/pods/0.log": read /var/log/pods/0.log: input/output error`,
	`failed to try resolving symlinks in path "/var/log/pods/0.log": lstat /var/log/pods: permission denied`,
	`failed to get parse function: unsupported log format: "\x00"`,
}

// logAnswer is one answer of a kubelet on its way to jobsweep.
type logAnswer struct {
	*pod
	out     http.ResponseWriter
	request harness.LogRequest
	hangUp  func()
	// last is the last piece that was sent.
	last []byte
	sent int
	// how is the fault that it met.
	how faultKind
}

func (w *world) serveLog(node string, out http.ResponseWriter, r harness.LogRequest) {
	// When the API server loses the kubelet, it ends the answer as if it were whole.
	ctx, hangUp := w.untilFault(r.Context(), kubeletDown, node)
	defer hangUp()
	a := &logAnswer{out: out, request: r, hangUp: hangUp}
	client, follows := ctx.Value(processKey{}).(*process), r.URL.Query().Get("follow") == "true"
	w.locked(func() {
		a.pod = w.pods[r.Pod]
		a.noteRefusal()
	})
	if follows {
		defer client.countStream(ctx, node)()
	}
	a.serve(ctx)
	w.locked(func() { w.note(r.Pod, "%s got %d bytes for %s %s", client.name, a.sent, r.URL.RawQuery, a.how) })
}

func (a *logAnswer) serve(ctx context.Context) {
	switch {
	case a.meets(kubeletDown):
		a.out.WriteHeader(http.StatusInternalServerError)
		fmt.Fprint(a.out, "dial tcp 192.0.2.1:10250: connect: connection refused")
	case a.meets(emptyLogs):
	case a.meets(unreadableLogs):
		fmt.Fprint(a.out, kubeletErrors[int(time.Since(a.began)/(7*time.Minute))%len(kubeletErrors)])
	default:
		_ = a.meets(kubeletStarting) || a.meets(runtimeDown) || a.meets(outOfInotify) // for the trace
		request := a.request
		request.Request = request.WithContext(ctx)
		a.kubelets[a.node].Serve(&filter{a.out, func(p []byte) (int, error) { return a.write(ctx, p) }}, request)
	}
}

func (a *logAnswer) meets(kind faultKind) bool {
	if a.suffers(kind, a.node) {
		a.how = kind
	}
	return a.how == kind
}

// noteRefusal needs the lock.
func (a *logAnswer) noteRefusal() {
	refuses := a.suffers(kubeletStarting, a.node) || a.suffers(runtimeDown, a.node) || a.suffers(unreadableLogs, a.node)
	for _, r := range a.allRuns {
		if r.container != a.request.Container {
			continue
		}
		if refuses && r.refusedSince.IsZero() {
			r.refusedSince = time.Now()
		}
		r.seemedEmpty = r.seemedEmpty || a.suffers(emptyLogs, a.node) && !a.request.URL.Query().Has("follow")
	}
}

// write is given one record of the log at a time.
func (a *logAnswer) write(ctx context.Context, record []byte) (int, error) {
	if len(record) == 0 {
		return 0, nil
	}
	if a.suffers(slowLogs, a.node) && a.meets(slowLogs) && !sleep(ctx, 300*time.Millisecond) {
		return 0, io.ErrClosedPipe
	}
	if a.meets(silentLogs) {
		<-ctx.Done()
		return 0, io.ErrClosedPipe
	}
	whole := len(record)
	if a.suffers(tornLogs, a.node) && a.how == "" {
		a.locked(func() { record = a.tear(record) })
	}
	n, err := a.out.Write(record)
	if a.sent, a.last = a.sent+n, append(a.last[:0], record...); n < whole {
		a.hangUp()
		return n, io.ErrClosedPipe
	}
	return n, err
}

var timestamp = regexp.MustCompile(`^\d{4}-\S* ?`)

// tear may return only the start of a record. It needs the lock.
//
// No log breaks off twice at the same place, just before a cut last line, or just when it would have
// sent its first byte. Nobody could tell those from a log that ends there.
func (a *logAnswer) tear(record []byte) []byte {
	kept := record[:pick(a.dice, 0, a.dice.IntN(len(record)))]
	place := string(timestamp.ReplaceAll(kept, nil))
	if place == "" {
		place = string(timestamp.ReplaceAll(a.last, nil))
	}
	isCutLine := func(r *run) bool { return r.cutLine != "" && bytes.HasSuffix(record, []byte(r.cutLine)) }
	if slices.ContainsFunc(a.allRuns, isCutLine) || !a.dice.oneIn(4) || a.brokeOffAt[place] || a.sent+len(kept) == 0 {
		return record
	}
	a.brokeOffAt[place], a.how = true, tornLogs
	return kept
}
