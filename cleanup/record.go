package cleanup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/jobsweep/jobsweep/cleanup/internal/kube"
	"github.com/jobsweep/jobsweep/cleanup/internal/store"
	"github.com/jobsweep/jobsweep/internal/text"
)

const (
	// backlogWorkers is how many Jobs that had ended before the watch began are saved at once.
	backlogWorkers = 4
	// expiryInterval is how often old entries are removed, unless Archive.Keep is shorter.
	expiryInterval = time.Hour
	eventsInterval = time.Minute
)

// Recorder watches a cluster, and saves each Job with its pods and logs as it ends. It deletes no Job.
//
// Its watches only note what they see, in a tracker. Workers do all that can be slow.
type Recorder struct {
	options Options
	client  Client
	events  *eventWriter
	// saver is nil without an archive, and in a dry run.
	saver *saver
	// archived is what is saved already. It is nil if there is no archive yet.
	archived store.Store
	tracker  *tracker

	// fresh has the Jobs that the watches have news of, and backlog those of the first lists, which must not delay them.
	fresh, backlog workqueue.TypedDelayingInterface[*trackedJob]
	followers      followers
	watches        watches
	namespaces     namespaceCache
	// finishing outlives Run's context by finishingTime.
	finishing context.Context

	calls              atomic.Pointer[kube.Caller]
	recorded, logsLost atomic.Int64
}

// RecorderStatus is how a Recorder stands.
type RecorderStatus struct {
	// Watching is set while every watch is open.
	Watching bool
	// Recorded counts the Jobs that were saved once they had ended, and LogsLost the logs that went before they could be.
	Recorded, LogsLost int64
	// Streams is how many logs are being followed, and Waiting how many Jobs have something unsaved.
	Streams, Waiting int
	// Lag is how long the oldest change that a watch has seen has been waiting to be saved.
	Lag time.Duration
}

// NewRecorder checks the options, and contacts nothing. Unless options.Delete
// is set, the Recorder writes nothing and only logs what it would. It follows at
// most streams logs at once, or DefaultWatchStreams if that is 0.
func NewRecorder(client Client, options Options, streams int) (*Recorder, error) {
	switch err := options.prepare(); {
	case err != nil:
		return nil, err
	case options.Archive.Location == "" && !options.Events:
		return nil, errors.New("a watch needs an archive to save to, or Events to write")
	case !options.Now.IsZero():
		return nil, errors.New("a watch must use the real clock")
	case streams < 0:
		return nil, errors.New("the number of streams cannot be negative")
	}
	// These limit what a pass deletes, and say nothing of one Job.
	options.Policy.MaxDeletions, options.Policy.Reviewed = nil, nil
	r := &Recorder{options: options, client: kube.Checked(client)}
	r.tracker, r.followers.limit = newTracker(r), cmp.Or(streams, DefaultWatchStreams)
	var err error
	if r.events, err = newEventWriter(r.client, &r.options); err != nil {
		return nil, err
	}
	return r, nil
}

// Run records until ctx ends, and then takes a few seconds to save what it holds. It returns an
// error only if it cannot start: the archive cannot be written, or Jobs or pods cannot be watched. Call it once.
func (r *Recorder) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var abandon func()
	r.finishing, abandon = outlive(ctx, finishingTime)
	defer abandon()
	if err := r.openArchive(ctx); err != nil {
		return unlessStopped(ctx, err)
	}
	r.fresh, r.backlog = workqueue.NewTypedDelayingQueue[*trackedJob](), workqueue.NewTypedDelayingQueue[*trackedJob]()
	r.followers.ctx, r.watches.ctx = ctx, ctx
	var workers sync.WaitGroup
	for range r.options.Concurrency {
		workers.Go(func() { r.work(ctx, r.fresh) })
	}
	err := unlessStopped(ctx, r.startWatches())
	if err == nil && ctx.Err() == nil {
		for range backlogWorkers {
			workers.Go(func() { r.work(ctx, r.backlog) })
		}
		r.logStart()
		r.keepHouse(ctx)
	}
	stop()
	r.shutDown(&workers)
	return err
}

func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (r *Recorder) openArchive(ctx context.Context) (err error) {
	switch {
	case r.options.Archive.Location == "":
		return nil
	case !r.options.Delete:
		if r.archived, err = store.Open(ctx, r.options.Archive.place()); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	if r.saver, err = openSaver(ctx, r.cluster(), r.options.Archive, true); err != nil && r.options.Archive.Keep > 0 {
		r.expire(ctx) // the volume may be full
		r.saver, err = openSaver(ctx, r.cluster(), r.options.Archive, true)
	}
	if err == nil {
		r.archived = r.saver.store
	}
	return err
}

func (r *Recorder) logStart() {
	r.options.Log.Info("watching", "dryRun", !r.options.Delete, "finishedJobs", r.tracker.countFinished(),
		"note", "Jobs that were deleted before now, and logs that went with their pods, were missed unless they are already saved")
}

// keepHouse does the periodic work, until ctx ends.
func (r *Recorder) keepHouse(ctx context.Context) {
	var chores sync.WaitGroup
	defer chores.Wait()
	if keep := r.options.Archive.Keep; keep > 0 && r.saver != nil {
		chores.Go(func() {
			for r.expire(ctx); kube.Sleep(ctx, min(max(keep, time.Minute), expiryInterval)) == nil; {
				r.expire(ctx)
			}
		})
	}
	for kube.Sleep(ctx, eventsInterval) == nil {
		r.flushEvents(ctx)
	}
}

func (r *Recorder) expire(ctx context.Context) {
	removed, err := r.options.expireEntries(ctx, r.cluster(), r.tracker.exists)
	if removed > 0 {
		r.options.Log.Info("removed old entries from the archive", "entries", removed)
	}
	if err != nil && ctx.Err() == nil {
		r.options.Log.Error(text.Clean(err.Error()))
	}
}

func (r *Recorder) flushEvents(ctx context.Context) {
	for _, warning := range r.events.flush(ctx) {
		r.options.Log.Warn(warning.Message, "code", warning.Code)
	}
}

// shutDown saves what the followers have read, and then each Job that has unsaved news, without waiting for more.
func (r *Recorder) shutDown(workers *sync.WaitGroup) {
	r.watches.running.Wait()
	r.followers.running.Wait()
	r.fresh.ShutDown()
	r.backlog.ShutDown()
	workers.Wait()
	r.recordAllNow(r.tracker.unsavedJobs())
	if left := len(r.tracker.unsavedJobs()); left > 0 {
		r.options.Log.Warn(fmt.Sprintf("stopped with %s unsaved; the next start saves those that still exist", text.Count(left, "Job")))
	}
	stopped, stop := context.WithCancel(r.finishing)
	stop()
	r.flushEvents(stopped)
	if r.archived != nil {
		_ = r.archived.Close() // every file was made durable when it was written
	}
}

// Status may be called at any time, from any goroutine.
func (r *Recorder) Status() RecorderStatus {
	status := RecorderStatus{
		Watching: r.watches.allOpen(), Recorded: r.recorded.Load(), LogsLost: r.logsLost.Load(), Streams: int(r.followers.streams.Load()),
	}
	status.Waiting, status.Lag = r.tracker.waiting()
	return status
}

func (r *Recorder) newCaller() *kube.Caller {
	return kube.NewCaller(r.options.qps(), r.options.RequestTimeout)
}

// cluster replaces a Caller that has given up on the API server, since a Recorder waits for that to come back.
func (r *Recorder) cluster() cluster {
	return cluster{r.client, func() *kube.Caller {
		if calls := r.calls.Load(); calls == nil || calls.Down() != nil {
			r.calls.CompareAndSwap(calls, r.newCaller())
		}
		return r.calls.Load()
	}}
}
