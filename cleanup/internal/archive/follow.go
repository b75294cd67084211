package archive

import (
	"context"
	"errors"
	"io"
	"path"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzip"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/jobsweep/jobsweep/policy"
)

const (
	// streamLinger is how long a stream may stay silent, once its container has ended, before it is given up.
	streamLinger = 3 * time.Second
	// statusLag is how long a restart may take to show in the pod's status.
	statusLag = time.Second
	// mostCatchUps bounds the requests for the end of a log whose container has ended.
	mostCatchUps = 6
	// A log under smallestRotated is taken not to have been rotated, and one over usualRotated to have been if
	// that cannot be checked. The kubelet's default is 10 MiB of file, which has a prefix on each line.
	smallestRotated, usualRotated = 32 << 10, 2 << 20
)

// PodState is what a watch last saw of a pod.
type PodState struct {
	Pod  *corev1.Pod
	Gone bool
	// Changed is closed when there is a newer state.
	Changed <-chan struct{}
}

// FollowRequest names a log to follow.
type FollowRequest struct {
	Job policy.Ref
	Run RunID
	Pod func() PodState
	// JustStarted says that the run began a moment ago. Of any other, a part may be saved already, or rotated away.
	JustStarted bool
}

// Followed is a followed log that is not saved yet.
type Followed struct {
	*Capture
	writer *Writer
	folder string
	run    RunID
}

// Save may be called again after an error.
func (f *Followed) Save(ctx context.Context) error {
	return saveCapture(ctx, f.writer.store, f.folder, f.run.file(followedSuffix), f.run, f.Capture)
}

// follower reads one run's log in as many requests as it takes.
type follower struct {
	*kubelets
	FollowRequest
	stitcher
	// streamEnded is set while the last stream is one that the kubelet ended without an error.
	streamEnded bool
}

// Follow reads a run's log until the run is over, its pod is gone or ctx ends. It
// returns nil if it got nothing to save. What it could not get, FetchLogs may.
func (w *Writer) Follow(ctx context.Context, request FollowRequest) *Followed {
	f := &follower{kubelets: w.kubelets, FollowRequest: request, stitcher: stitcher{Capture: newCapture(w.logLimit)}}
	folder := path.Join(entryFolder(request.Job), podFolder(request.Pod().Pod.Name))
	if !request.JustStarted && w.load(ctx, path.Join(folder, request.Run.file(followedSuffix)), f.Capture) != nil {
		f.Close() // nothing was saved before, or it cannot be read now and will be left as it is
		f.header = logHeader{}
	}
	if !f.header.Final {
		f.follow(ctx)
		_ = f.conclude(ctx) // the header says how far it got
		if f.content.written > 0 || f.header.Final {
			return &Followed{Capture: f.Capture, writer: w, folder: folder, run: request.Run}
		}
	}
	f.Close()
	return nil
}

// load fills a capture from a saved log.
func (w *Writer) load(ctx context.Context, key string, c *Capture) error {
	return readLog(ctx, w.store, key, func(log *gzip.Reader) (err error) {
		if c.header, err = parseComment(log.Comment); err == nil {
			_, err = io.Copy(&c.content, log)
		}
		return err
	})
}

// current returns the run as it stands now. It cannot be asked for once the pod is gone, or has restarted twice more.
func (f *follower) current() (state PodState, run Run, askable bool) {
	state = f.Pod()
	run, askable = findRun(state.Pod, f.Run)
	return state, run, askable && !state.Gone
}

// follow keeps a stream open for as long as the container runs.
func (f *follower) follow(ctx context.Context) {
	pauses := wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 10, Cap: 5 * time.Second}
	for next := pauses; ctx.Err() == nil; {
		state, run, askable := f.current()
		if !askable || !run.Running {
			return
		}
		result, err := f.readStream(ctx, state.Pod, run)
		if result.added {
			next = pauses
		}
		f.streamEnded = err == nil || f.streamEnded && !result.added
		f.JustStarted = f.JustStarted && (err == nil || !f.empty())
		select {
		case <-state.Changed:
		case <-time.After(next.Step()):
		case <-ctx.Done():
		}
	}
}

func (f *follower) readStream(ctx context.Context, pod *corev1.Pod, run Run) (result joined, err error) {
	if err := f.Calls().Admit(ctx); err != nil {
		return result, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var reads atomic.Int64
	go f.cancelOnceOver(ctx, cancel, &reads)
	options := f.options(run)
	options.Follow = true
	err = f.stream(ctx, pod, options, func(body io.Reader) (err error) {
		result, err = f.join(&progressReader{body, func() { reads.Add(1) }}, true, f.isStill(ctx, run))
		return err
	})
	return result, err
}

// cancelOnceOver ends a stream that outlives its container, as one from a node that has died does.
func (f *follower) cancelOnceOver(ctx context.Context, cancel func(), reads *atomic.Int64) {
	for ctx.Err() == nil {
		state, run, askable := f.current()
		var lingered <-chan time.Time
		if !askable || !run.Running {
			lingered = time.After(streamLinger)
		}
		before := reads.Load()
		select {
		case <-lingered:
			if reads.Load() == before {
				cancel()
			}
		case <-state.Changed:
		case <-ctx.Done():
		}
	}
}

func (f *follower) options(run Run) corev1.PodLogOptions {
	options := run.options()
	options.Timestamps, options.SinceTime = true, f.since()
	return options
}

// isStill returns a test of whether an answer is the log that was asked for. A request cannot name a
// run, so after a restart that the status did not show yet, the answer is the next run's log.
func (f *follower) isStill(ctx context.Context, asked Run) func(time.Time) bool {
	return func(line time.Time) bool {
		if !asked.mayBeReplaced {
			return true
		}
		if !f.empty() {
			_ = wait.PollUntilContextTimeout(ctx, statusLag/10, statusLag, true, func(context.Context) (bool, error) {
				_, run, _ := f.current()
				return run.RunID != asked.RunID || run.previous != asked.previous, nil
			}) // it normally times out
		}
		run, found := findRun(f.Pod().Pod, f.Run)
		return found && run.previous == asked.previous && !run.belongsToLaterRun(line)
	}
}

// conclude gets the rest of a log whose container has ended, and marks what the capture may lack.
func (f *follower) conclude(ctx context.Context) error {
	f.header.End = doubtStillRunning
	if f.streamEnded {
		f.header.End = doubtStreamEnded
	}
	err := f.catchUp(ctx)
	if finishErr := f.finish(); finishErr != nil {
		f.header.Final, f.header.End, err = false, doubtUnconfirmed, finishErr
	}
	state, run, askable := f.current()
	first := time.Unix(0, f.header.Resume.First)
	switch {
	case f.JustStarted || f.header.Start != "" && f.header.Start != doubtEmpty:
	case f.content.written == 0:
		f.header.Start = doubtEmpty
	case run.wellAfterStart(first):
		f.header.Start = doubtLateFirstLine
	}
	if f.header.Middle == "" && f.mayHaveRotated(ctx, state.Pod, run, askable, first) {
		f.header.Middle = doubtRotated
	}
	return err
}

// catchUp asks until an answer adds nothing, since any one answer may have broken off unnoticed.
func (f *follower) catchUp(ctx context.Context) error {
	barren := 0 // answers in a row that neither added to the log nor repeated its end
	for range mostCatchUps {
		state, run, askable := f.current()
		if ctx.Err() != nil || !askable || run.Running {
			if run.Running && !state.Gone {
				f.header.End = doubtStillRunning
			}
			return errors.New("the end of the log cannot be asked for")
		}
		var result joined
		err := f.get(ctx, state.Pod, f.options(run), func(body io.Reader) (err error) {
			result, err = f.join(body, false, f.isStill(ctx, run))
			return err
		})
		if result.added {
			f.header.End, barren = doubtUnconfirmed, 0
		}
		switch {
		case errors.Is(err, errOtherRun) || err == nil && result.added:
		case err != nil:
			return err
		case result.overlapped || f.empty() && (f.streamEnded || barren > 0):
			f.header.Final, f.header.End = true, ""
			return nil
		case barren > 0: // the lines that we have are rotated away, and any that followed them too
			f.header.Final = true
			return nil
		default:
			barren++
		}
	}
	return errBrokenOff
}

func (f *follower) mayHaveRotated(ctx context.Context, pod *corev1.Pod, run Run, askable bool, first time.Time) bool {
	if f.content.written < smallestRotated {
		return false
	}
	if askable {
		if at, err := f.firstLineTime(ctx, pod, run); err == nil {
			return !at.Equal(first)
		}
	}
	return f.content.written >= usualRotated
}
