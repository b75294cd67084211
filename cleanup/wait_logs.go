package cleanup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/jobsweep/jobsweep/cleanup/internal/kube"
	"github.com/jobsweep/jobsweep/internal/text"
)

const (
	// logPatience bounds how long a node that does not answer can delay the result.
	logPatience = 5 * time.Second
	// followedPods is how many of a Job's newest pods are followed, beside the one that decides so far.
	followedPods = 8
	// longestTailLine is how many bytes are kept of a line.
	longestTailLine = 2048
)

// LogTail is the end of the log of a Job's deciding container.
type LogTail struct {
	Pod       string   `json:"pod"`
	Container string   `json:"container"`
	Lines     []string `json:"lines"`
	// Problem says why there are no Lines, or why they may not be the last.
	Problem string `json:"problem,omitempty"`
}

// containerRun is the latest run of a container that has started.
type containerRun struct {
	container string
	restarts  int32
	running   bool
}

func containerRuns(pod *corev1.Pod) []containerRun {
	var runs []containerRun
	for _, s := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if s.State.Waiting == nil || s.LastTerminationState.Terminated != nil {
			runs = append(runs, containerRun{s.Name, s.RestartCount, s.State.Running != nil})
		}
	}
	return runs
}

// logTails follows the logs that Kubernetes may destroy before the outcome is known.
type logTails struct {
	*waiter
	ctx       context.Context
	calls     *kube.Caller
	running   sync.WaitGroup
	streams   atomic.Int32
	forbidden atomic.Bool
}

type logKey struct{ pod, container string }

// containerLog is one container's latest stream, and the best that its earlier streams got.
type containerLog struct {
	run      containerRun // when the stream was opened
	openedAt time.Time
	stop     context.CancelFunc
	done     chan struct{}
	latest   *lastLines
	earlier  *lastLines
}

func newLogTails(ctx context.Context, w *waiter) *logTails {
	return &logTails{waiter: w, ctx: ctx, calls: w.newCaller()}
}

// logsMayVanish reports a Job whose pods Kubernetes may remove as it ends. An owner may have a history limit of 0.
func logsMayVanish(job *batchv1.Job) bool {
	const safeTTL = 60
	ttl := job.Spec.TTLSecondsAfterFinished
	return job.Spec.ActiveDeadlineSeconds != nil || job.Spec.Template.Spec.RestartPolicy == corev1.RestartPolicyOnFailure ||
		ttl != nil && *ttl < safeTTL || len(job.OwnerReferences) > 0
}

// follow opens the streams that a Job needs now, and forgets the logs of its other pods.
func (l *logTails) follow(job *awaitedJob, now time.Time) {
	if l.TailLines == 0 || l.forbidden.Load() || !logsMayVanish(job.object) {
		return
	}
	pods := slices.SortedFunc(maps.Values(job.pods), func(a, b *awaitedPod) int {
		return cmp.Or(b.created.Compare(a.created), cmp.Compare(a.record.Name(), b.record.Name()))
	})
	wanted := map[string]bool{}
	for i, pod := range pods {
		if name := pod.record.Name(); i < followedPods || name == job.verdict.Pod {
			wanted[name] = true
			l.followPod(job, pod, now)
		}
	}
	for key, log := range job.logs {
		if !wanted[key.pod] {
			log.stop()
			delete(job.logs, key)
		}
	}
}

func (l *logTails) followPod(job *awaitedJob, pod *awaitedPod, now time.Time) {
	for _, run := range pod.runs {
		key := logKey{pod.record.Name(), run.container}
		if old := job.logs[key]; pod.presence == present && l.streams.Load() < DefaultWatchStreams && (old == nil || old.outdated(run, now)) {
			job.logs[key] = l.open(key, run, old, now)
		}
	}
}

// outdated reports a stream that has ended while there may be more to read. Each ends at a restart, and some end early.
func (c *containerLog) outdated(run containerRun, now time.Time) bool {
	select {
	case <-c.done:
		return run != c.run || run.running && now.Sub(c.openedAt) > time.Second
	default:
		return false
	}
}

func (l *logTails) open(key logKey, run containerRun, old *containerLog, now time.Time) *containerLog {
	ctx, stop := context.WithCancel(l.ctx)
	log := &containerLog{run: run, openedAt: now, stop: stop, done: make(chan struct{}), latest: &lastLines{limit: l.TailLines}}
	if old != nil {
		log.earlier = further(old.earlier, old.latest)
	}
	l.streams.Add(1)
	l.running.Go(func() {
		defer close(log.done)
		defer l.streams.Add(-1)
		defer stop()
		if err := l.read(ctx, key, true, log.latest); kube.LacksPermission(err) {
			l.forbidden.Store(true)
		}
	})
	return log
}

func (l *logTails) read(ctx context.Context, key logKey, follow bool, into *lastLines) error {
	options := corev1.PodLogOptions{Container: key.container, Follow: follow, TailLines: new(int64(l.TailLines))}
	err := readLog(ctx, l.client, l.namespace, key.pod, options, into.add)
	if err == nil {
		into.markWhole()
	}
	return err
}

// last returns the end of the deciding log: fetched afresh or as it was followed, whichever reaches further.
func (l *logTails) last(ctx context.Context, job *awaitedJob) *LogTail {
	pod := job.decidingPod()
	if l.TailLines == 0 || pod == nil || job.verdict.Container == "" {
		return nil
	}
	key := logKey{pod.record.Name(), job.verdict.Container}
	tail := &LogTail{Pod: text.Clean(key.pod), Container: key.container, Lines: []string{}}
	i := slices.IndexFunc(pod.runs, func(run containerRun) bool { return run.container == key.container })
	if i < 0 && !pod.record.Ended() {
		tail.Problem = "the container has not started"
		return tail
	}
	best, err := l.fetch(ctx, key, pod)
	if log := job.logs[key]; log != nil {
		if best.empty() && (i < 0 || !pod.runs[i].running) {
			log.awaitEnd(ctx)
		}
		best = further(further(log.earlier, log.latest), best)
	}
	var whole bool
	switch tail.Lines, whole = best.text(); {
	case whole:
	case len(tail.Lines) > 0:
		tail.Problem = "the log's stream did not reach its end, so later lines may be missing"
	case err != nil:
		tail.Problem = text.Clean(err.Error())
	}
	return tail
}

func (c *containerLog) awaitEnd(ctx context.Context) {
	select {
	case <-c.done:
	case <-ctx.Done():
	}
}

func (l *logTails) fetch(ctx context.Context, key logKey, pod *awaitedPod) (*lastLines, error) {
	lines := &lastLines{limit: l.TailLines}
	if pod.presence != present {
		return lines, errors.New("the pod has been deleted")
	}
	var notice error
	err := l.calls.DoThroughNode(ctx, func(ctx context.Context) error {
		lines = &lastLines{limit: l.TailLines}
		err := l.read(ctx, key, false, lines)
		if errors.Is(err, errKubeletNotice) { // asking again at once would get the same answer
			notice, err = err, nil
		}
		return err
	})
	switch {
	case err == nil:
		return lines, notice
	case ctx.Err() != nil:
		return lines, errors.New("the node did not send the log within " + logPatience.String())
	}
	return lines, kube.Explain("get", "pods/log", l.namespace, err)
}

// lastLines keeps the end of one download. It is safe for concurrent use.
type lastLines struct {
	limit int

	mu    sync.Mutex
	lines [][]byte
	at    time.Time // of the last line
	whole bool
}

func (t *lastLines) add(part logPart) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !part.at.IsZero() {
		t.lines, t.at = append(t.lines[max(len(t.lines)-t.limit+1, 0):], nil), part.at
	}
	line := &t.lines[len(t.lines)-1]
	*line = append(*line, part.text[:min(len(part.text), longestTailLine+1-len(*line))]...)
	return nil
}

func (t *lastLines) markWhole() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.whole = true
}

func (t *lastLines) reach() (at time.Time, lines int, whole bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.at, len(t.lines), t.whole
}

func (t *lastLines) empty() bool {
	_, lines, _ := t.reach()
	return lines == 0
}

// further returns the download whose last line is later, or else the one with more lines. a may be nil.
func further(a, b *lastLines) *lastLines {
	if a == nil {
		return b
	}
	atA, linesA, wholeA := a.reach()
	atB, linesB, wholeB := b.reach()
	if atA.Equal(atB) && (wholeA || wholeB) {
		a.markWhole()
		b.markWhole()
	}
	if cmp.Or(atA.Compare(atB), cmp.Compare(linesA, linesB)) > 0 {
		return a
	}
	return b
}

var colourCode = regexp.MustCompile(`\x1b\[[0-9;]*m`)

func (t *lastLines) text() (lines []string, whole bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines = []string{}
	for _, line := range t.lines {
		if line = bytes.TrimRight(line, "\r\n"); len(line) > longestTailLine {
			line = append(line[:longestTailLine:longestTailLine], "..."...)
		}
		lines = append(lines, text.Clean(string(colourCode.ReplaceAll(line, nil))))
	}
	return lines, t.whole
}
