package cleanup

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/jobsweep/jobsweep/cleanup/internal/archive"
	"github.com/jobsweep/jobsweep/internal/text"
)

const (
	// A task that fails is tried again after a pause that doubles from firstRetry: up to
	// longestRetry if its entry is missing, and up to longestLogRetry if only a log is.
	firstRetry      = 500 * time.Millisecond
	longestRetry    = 15 * time.Second
	longestLogRetry = 5 * time.Minute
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
	done, err := r.perform(r.finishing, k)
	if errors.Is(err, errJobMissed) {
		r.noteMissed(k.ref, len(k.allPods))
		done, err = outcome{podsSaved: true, logsSaved: true, entrySaved: true}, nil
	}
	r.tracker.end(k, done)
	if err == nil {
		return k.wait, !done.entrySaved
	}
	return r.retryPause(k, done, err), true
}

func (r *Recorder) perform(ctx context.Context, k *task) (outcome, error) {
	if k.unchecked && r.archived != nil {
		if held, err := archive.Holds(ctx, r.archived, k.ref, k.allPods); held || err != nil {
			return outcome{podsSaved: held, logsSaved: held, entrySaved: held}, err
		}
	}
	if r.saver == nil {
		return r.announceOnly(ctx, k)
	}
	return r.saveToArchive(ctx, k)
}

func (r *Recorder) retryPause(k *task, done outcome, err error) time.Duration {
	message, level, longest := "a Job waits to be saved", slog.LevelError, longestRetry
	switch {
	case done.entrySaved:
		message, longest = "a log waits to be saved", longestLogRetry
	case done.podsSaved && k.wait > 0:
		message, longest = "a log waits to be saved", k.wait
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
	return max(int(countedPods(job))-len(entry.Pods), 0)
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
