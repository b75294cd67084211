package cleanup

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/jobsweep/jobsweep/cleanup/internal/archive"
	"github.com/jobsweep/jobsweep/cleanup/internal/kube"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

const (
	// A task that fails is tried again after a pause that doubles from firstRetry: up to
	// longestRetry if its entry is missing, and up to longestLogRetry if only a log is.
	firstRetry      = 500 * time.Millisecond
	longestRetry    = 15 * time.Second
	longestLogRetry = 5 * time.Minute
	// recentEnd is how lately a Job must have finished, if that was before the watch began, to get an Event.
	recentEnd = 10 * time.Minute
	// namespaceLifetime is how long a Namespace's annotations are used before they are read again.
	namespaceLifetime = time.Minute
)

// errJobMissed marks a Job that is gone, and of which no state was kept.
var errJobMissed = errors.New("the Job is gone")

func (r *Recorder) work(ctx context.Context, queue workqueue.TypedDelayingInterface[*trackedJob]) {
	for ctx.Err() == nil {
		job, closed := queue.Get()
		if closed {
			return
		}
		if pause, again := r.record(job, false); again {
			queue.AddAfter(job, pause)
		}
		queue.Done(job)
	}
}

func (r *Recorder) recordAllNow(jobs []*trackedJob) {
	var workers errgroup.Group
	workers.SetLimit(r.options.Concurrency)
	for _, job := range jobs {
		workers.Go(func() error {
			r.record(job, true)
			return nil
		})
	}
	_ = workers.Wait() // failures are logged
}

// record brings a Job's entry up to date, and says whether to come back to it after a pause.
func (r *Recorder) record(job *trackedJob, now bool) (pause time.Duration, again bool) {
	k := r.tracker.begin(job)
	if k == nil {
		return 0, false
	}
	if now {
		k.wait = 0
	}
	save := r.saveToArchive
	if r.saver == nil {
		save = r.announceOnly
	}
	done, err := save(r.finishing, k)
	if errors.Is(err, errJobMissed) {
		r.logJob(k.ref).Warn("missed a Job: it was deleted before it could be saved")
		r.logsLost.Add(int64(len(k.allPods)))
		done, err = outcome{podsSaved: true, logsSaved: true, entrySaved: true}, nil
	}
	r.tracker.end(k, done)
	if err == nil {
		return k.wait, !done.entrySaved
	}
	return r.retryPause(k, done, err), true
}

func (r *Recorder) retryPause(k *task, done outcome, err error) time.Duration {
	message, level, longest := "a Job waits to be saved", slog.LevelError, longestRetry
	if done.entrySaved {
		message, longest = "a log waits to be saved", longestLogRetry
	}
	if errors.Is(err, archive.ErrUnavailable) {
		level = slog.LevelWarn
	}
	if k.failures == 0 {
		r.logJob(k.ref).Log(r.finishing, level, message, "error", text.Clean(err.Error()))
	}
	return min(firstRetry<<min(k.failures, 16), longest)
}

func (r *Recorder) saveToArchive(ctx context.Context, k *task) (done outcome, err error) {
	if k.unchecked {
		if held, err := r.saver.writer.Holds(ctx, k.ref, k.allPods); held || err != nil {
			return outcome{podsSaved: held, logsSaved: held, entrySaved: held}, err
		}
	}
	if len(k.pods) == 0 && (k.wait > 0 || !k.hasNews && !k.unchecked) {
		return outcome{logsSaved: true, entrySaved: k.wait <= 0}, nil
	}
	draft, err := r.saver.writer.Open(ctx, k.ref)
	if err != nil {
		return done, err
	}
	if k.unchecked {
		k.pods = withEarlierPods(draft, k.ref, k.pods)
	}
	failure := r.saver.savePods(ctx, draft, k.pods, func(*corev1.Pod) {})
	if errors.Is(failure, archive.ErrStore) {
		return done, failure
	}
	done.podsSaved, done.logsSaved = true, failure == nil
	if k.wait > 0 {
		return done, failure
	}
	if k.hasNews || k.unchecked || draft.Wrote() {
		err = r.writeEntry(ctx, k, draft)
	}
	if done.entrySaved = err == nil; err != nil {
		done.logsSaved = false // so that a pod which went unsaved is noted again
		return done, err
	}
	return done, failure
}

func (r *Recorder) writeEntry(ctx context.Context, k *task, draft *archive.Draft) error {
	job, err := r.lastStateOf(ctx, k, draft)
	if err != nil {
		return err
	}
	if err := draft.SaveJob(ctx, job); err != nil {
		return err
	}
	inventory := r.inventoryFor(ctx, job)
	if err := draft.EachPod(ctx, inventory.AddPod); err != nil {
		return err
	}
	subject := theJob(inventory)
	entry, err := draft.Commit(ctx, archive.Judgment{Decision: subject.Decision(), Sidecars: subject.Sidecars(), DeletedUnfinished: k.deleted})
	if err != nil {
		return err
	}
	if lost := r.tracker.newlyLost(k.tracked, entry.LogsLost+unseenPods(k, job, entry)); lost > 0 {
		r.logsLost.Add(int64(lost))
		r.logJob(k.ref).Warn(text.Count(lost, "log")+" went before it could be saved", "code", "log-lost")
	}
	if (k.finished || k.deleted) && !k.announced {
		r.recorded.Add(1)
		r.announce(ctx, k, "recorded", entry.Decision, subject)
	}
	return nil
}

// unseenPods counts the pods that a Job which ended under the watch has had, and that the watch missed.
func unseenPods(k *task, job *batchv1.Job, entry *archive.Committed) int {
	if k.unchecked || !k.finished {
		return 0
	}
	return max(int(job.Status.Succeeded+job.Status.Failed)-len(entry.Pods), 0)
}

// lastStateOf returns the Job as the tracker holds it, or else as the cluster or the archive does. draft may be nil.
func (r *Recorder) lastStateOf(ctx context.Context, k *task, draft *archive.Draft) (job *batchv1.Job, err error) {
	if k.object != nil {
		return k.object, nil
	}
	if !k.deleted && !k.announced {
		if job, err = r.cluster().getJob(ctx, k.ref); !errors.Is(err, errGone) {
			return job, err
		}
	}
	if draft != nil {
		if job, err = draft.SavedJob(ctx); job != nil || err != nil {
			return job, err
		}
	}
	return nil, errJobMissed
}

// announceOnly is a task's work in a dry run, and where there are Events and no archive.
func (r *Recorder) announceOnly(ctx context.Context, k *task) (outcome, error) {
	done := outcome{podsSaved: true, logsSaved: true, entrySaved: k.wait <= 0}
	stale := k.unchecked && !k.recent
	if k.wait > 0 || !k.finished && !k.deleted || k.announced || stale {
		return done, nil
	}
	job, err := r.lastStateOf(ctx, k, nil)
	if err != nil {
		return outcome{}, err
	}
	inventory := r.inventoryFor(ctx, job)
	for _, pod := range k.pods {
		if pod.object == nil && !pod.gone {
			if pod.object, err = r.cluster().getPod(ctx, pod.ref); errors.Is(err, errGone) {
				continue
			} else if err != nil {
				return outcome{}, err
			}
		}
		if pod.object != nil {
			inventory.AddPod(pod.object)
		}
	}
	subject, message := theJob(inventory), "ended"
	if r.options.Archive.Location != "" {
		message = "would save"
	}
	r.announce(ctx, k, message, subject.Decision(), subject)
	return done, nil
}

func (r *Recorder) announce(ctx context.Context, k *task, message string, decision policy.Decision, subject *policy.Subject) {
	attributes := []slog.Attr{slog.String("state", string(decision.State)), slog.Bool("disputed", decision.Disputed), slog.Int("pods", len(subject.Pods()))}
	if !k.finished {
		attributes = append(attributes, slog.Bool("deletedUnfinished", true))
	}
	if len(decision.Findings) > 0 && (decision.State != verdict.Succeeded || decision.Disputed) {
		attributes = append(attributes, slog.String("cause", decision.Findings[0].Message))
	}
	r.logJob(k.ref).LogAttrs(ctx, slog.LevelInfo, message, attributes...)
	if !k.unchecked || k.recent {
		r.events.jobEnded(ctx, decision, subject.Owner())
	}
}

func (r *Recorder) logJob(ref policy.Ref) *slog.Logger {
	return r.options.Log.With("namespace", text.Clean(ref.Namespace), "name", text.Clean(ref.Name), "uid", text.Clean(string(ref.UID)))
}

// inventoryFor starts the judgment of one Job. The decision only informs whoever reads the entry: a pass makes its own.
func (r *Recorder) inventoryFor(ctx context.Context, job *batchv1.Job) *policy.Inventory {
	inventory := policy.NewInventory(r.options.Policy, nil)
	inventory.AddJob(job)
	inventory.MarkPodsRead(job.Namespace)
	if namespace := r.namespaces.get(ctx, r.cluster(), job.Namespace); namespace != nil {
		inventory.AddNamespace(namespace)
	}
	return inventory
}

// theJob decides about an inventory with one Job. Pods that were orphaned from it may be subjects too.
func theJob(inventory *policy.Inventory) *policy.Subject {
	subjects := inventory.Decide(time.Now())
	return subjects[slices.IndexFunc(subjects, func(s *policy.Subject) bool { return s.Ref().Kind == policy.KindJob })]
}

// namespaceCache spares a request for each Job. It is emptied as a whole, so that it holds no Namespace that is long gone.
type namespaceCache struct {
	mu      sync.Mutex
	emptied time.Time
	read    map[string]func() *corev1.Namespace
}

// get returns nil for a Namespace that cannot be read at once. A Job is saved without it.
func (c *namespaceCache) get(ctx context.Context, from cluster, name string) *corev1.Namespace {
	c.mu.Lock()
	if time.Since(c.emptied) > namespaceLifetime {
		c.emptied, c.read = time.Now(), map[string]func() *corev1.Namespace{}
	}
	if c.read[name] == nil {
		c.read[name] = sync.OnceValue(func() *corev1.Namespace {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			namespace, err := kube.Get(ctx, from.calls(), from.client.CoreV1().Namespaces().Get, name)
			if err != nil {
				return nil
			}
			return namespace
		})
	}
	read := c.read[name]
	c.mu.Unlock()
	return read()
}
