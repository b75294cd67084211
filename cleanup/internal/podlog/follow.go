package podlog

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/jobsweep/jobsweep/cleanup/internal/kube"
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

var errEndNotServed = errors.New("the end of the log cannot be asked for")

// FollowRequest names a log to follow.
type FollowRequest struct {
	Run RunID
	Pod *PodStatus
	// JustStarted says that the run began a moment ago, so that the kubelet still has its first line.
	JustStarted bool
}

// follower reads one run's log in as many requests as it takes.
type follower struct {
	*Reader
	FollowRequest
	stitcher
	// resumed is set if the log has its start from an earlier follower, which has marked that.
	resumed bool
	// streamEnded is set while the last stream is one that the kubelet ended without an error.
	streamEnded bool
	// refusal is set once a stream has been forbidden, and none has been allowed since.
	refusal error
}

// Follow adds to a log as it is written, until the run is over, its pod is gone or ctx ends. A log
// that is Resumable goes on from where it ends. No line is added twice. The error
// says why the log's end could not be confirmed; what the log holds is real output either way, and is marked.
func (r *Reader) Follow(ctx context.Context, request FollowRequest, log *Log) error {
	f := r.newFollower(request, log)
	f.follow(ctx)
	if err := f.conclude(ctx); err != nil {
		return cmp.Or(f.refusal, err)
	}
	return nil
}

// Finish is Follow for a Resumable log whose run has ended.
func (r *Reader) Finish(ctx context.Context, run Run, log *Log) error {
	f := r.newFollower(FollowRequest{Run: run.RunID, Pod: NewPodStatus([]Run{run})}, log)
	f.streamEnded = log.End == DoubtStreamEnded
	return f.conclude(ctx)
}

func (r *Reader) newFollower(request FollowRequest, log *Log) *follower {
	if !log.Resumable() {
		log.Reset()
	}
	return &follower{Reader: r, FollowRequest: request, stitcher: stitcher{Log: log}, resumed: log.Resumable()}
}

func (f *follower) status() runStatus { return f.Pod.of(f.Run) }

// follow keeps a stream open for as long as the container runs.
func (f *follower) follow(ctx context.Context) {
	pauses := wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 10, Cap: 5 * time.Second}
	for next := pauses; ctx.Err() == nil; {
		status := f.status()
		if !status.stillWritten() {
			return
		}
		result, err := f.readStream(ctx, status.Run)
		if result.added {
			next = pauses
		}
		f.streamEnded = err == nil || f.streamEnded && !result.added
		if f.refusal = nil; kube.LacksPermission(err) {
			f.refusal = kube.Explain("get", "pods/log", status.Namespace, err)
		}
		select {
		case <-status.changed:
		case <-time.After(next.Step()):
		case <-ctx.Done():
		}
	}
}

func (f *follower) readStream(ctx context.Context, run Run) (result joined, err error) {
	// Only the first stream is early enough to be sure of the log's start.
	defer func() { f.JustStarted = f.JustStarted && !f.empty() }()
	if err := f.cluster.Caller().Admit(ctx); err != nil {
		return result, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var reads atomic.Int64
	go f.cancelOnceOver(ctx, cancel, &reads)
	options := f.nextRequest()
	options.Follow = true
	err = f.stream(ctx, run, options, func(body io.Reader) (err error) {
		result, err = f.join(&progressReader{body, func() { reads.Add(1) }}, true, f.isStill(ctx, run))
		return err
	})
	return result, err
}

// cancelOnceOver ends a stream that outlives its container, as one from a node that has died does.
func (f *follower) cancelOnceOver(ctx context.Context, cancel func(), reads *atomic.Int64) {
	for ctx.Err() == nil {
		status := f.status()
		var lingered <-chan time.Time
		if !status.stillWritten() {
			lingered = time.After(streamLinger)
		}
		before := reads.Load()
		select {
		case <-lingered:
			if reads.Load() == before {
				cancel()
			}
		case <-status.changed:
		case <-ctx.Done():
		}
	}
}

// isStill returns a test of whether an answer is the log that was asked for. A request cannot name a
// run, so after a restart that the status did not show yet, the answer is the next run's log.
func (f *follower) isStill(ctx context.Context, asked Run) func(time.Time) bool {
	restarted := func(status runStatus) bool { return !status.listed || status.Previous != asked.Previous }
	return func(line time.Time) bool {
		if !asked.MayBeReplaced {
			return true
		}
		if !f.empty() {
			_ = wait.PollUntilContextTimeout(ctx, statusLag/10, statusLag, true, func(context.Context) (bool, error) {
				return restarted(f.status()), nil
			}) // it normally times out
		}
		status := f.status()
		return !restarted(status) && !status.belongsToLaterRun(line)
	}
}

// conclude gets the rest of a log whose container has ended, and marks what the log may lack.
func (f *follower) conclude(ctx context.Context) error {
	startJudged := f.resumed || f.JustStarted && !f.empty() && f.TailLines == 0
	f.End = DoubtStillRunning
	if f.streamEnded {
		f.End = DoubtStreamEnded
	}
	err := f.catchUp(ctx)
	if finishErr := f.finish(); finishErr != nil {
		f.Final, f.End, err = false, DoubtUnconfirmed, finishErr
	}
	status := f.status()
	if !startJudged {
		f.Start = cmp.Or(f.Start, f.startDoubt(status.Run))
	}
	if f.Middle == "" && f.mayHaveRotated(ctx, status) {
		f.Middle = DoubtRotated
	}
	return err
}

// startDoubt judges the start of a log that was read with timestamps.
func (l *Log) startDoubt(run Run) Doubt {
	switch {
	case l.size == 0:
		return DoubtEmpty
	case l.TailLines > 0:
		return DoubtOnlyLastLines
	case run.wellAfterStart(time.Unix(0, l.Resume.First)):
		return DoubtLateFirstLine
	}
	return ""
}

// catchUp asks until an answer adds nothing, since any one answer may have broken off unnoticed.
func (f *follower) catchUp(ctx context.Context) error {
	unrelatedAnswers := 0 // answers in a row that neither added to the log nor repeated its end
	for range mostCatchUps {
		status := f.status()
		if status.stillWritten() {
			f.End = DoubtStillRunning
		}
		if ctx.Err() != nil || !status.served() || status.Running {
			return errEndNotServed
		}
		var result joined
		err := f.get(ctx, status.Run, f.nextRequest(), func(body io.Reader) (err error) {
			result, err = f.join(body, false, f.isStill(ctx, status.Run))
			return err
		})
		if result.added {
			f.End, unrelatedAnswers = DoubtUnconfirmed, 0
		}
		switch {
		case errors.Is(err, errOtherRun) || err == nil && result.added:
		case err != nil:
			return err
		case result.overlapped:
			f.Final, f.End = true, ""
			return nil
		case f.empty():
			// An empty answer is also what a lost connection looks like. The log is not final, so that it is fetched too.
			f.End = DoubtStreamEnded
			return nil
		case unrelatedAnswers > 0: // the lines that we have are rotated away, and any that followed them too
			f.Final = true
			return nil
		default:
			unrelatedAnswers++
		}
	}
	return errBrokenOff
}

func (f *follower) mayHaveRotated(ctx context.Context, status runStatus) bool {
	if f.size < smallestRotated || f.TailLines > 0 {
		return false
	}
	if status.served() {
		if at, err := f.firstLineTime(ctx, status.Run); err == nil {
			return !at.Equal(time.Unix(0, f.Resume.First))
		}
	}
	return f.size >= usualRotated
}
