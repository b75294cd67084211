package cleanup

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/jobsweep/jobsweep/cleanup/internal/archive"
	"github.com/jobsweep/jobsweep/cleanup/internal/kube"
	"github.com/jobsweep/jobsweep/internal/text"
)

const (
	// maxUnsavedLogs is how many logs that have been followed to their end may wait for the archive.
	maxUnsavedLogs = 1000
	logRetryPause  = 3 * time.Second
)

// followers are the goroutines that each follow one log, and then save it.
type followers struct {
	ctx     context.Context
	limit   int
	running sync.WaitGroup
	// streams counts those that read, and all also those that wait for the archive.
	streams, all atomic.Int32
}

// followedRuns is what the followers of one pod share. The tracker's lock guards it, and its methods accept nil.
type followedRuns struct {
	state   archive.PodState
	changed chan struct{}
	// isActive has each run that has had a follower, and whether it still does.
	isActive map[archive.RunID]bool
}

// update wakes the pod's followers. A nil pod leaves its last state as it is.
func (f *followedRuns) update(pod *corev1.Pod, gone bool) {
	if f.active() == 0 {
		return
	}
	close(f.changed)
	f.changed = make(chan struct{})
	f.state.Gone, f.state.Changed = gone, f.changed
	if pod != nil {
		f.state.Pod = pod
	}
}

func (f *followedRuns) active() int { return len(f.activeRuns()) }

func (f *followedRuns) activeRuns() (runs []archive.RunID) {
	if f == nil {
		return nil
	}
	for run, active := range f.isActive {
		if active {
			runs = append(runs, run)
		}
	}
	return runs
}

func (f *followedRuns) has(run archive.RunID) bool {
	if f == nil {
		return false
	}
	_, found := f.isActive[run]
	return found
}

// followLogs starts a follower for each run of a pod whose log is at risk, while there are
// streams to spare. A run that has only just ended gets one too, since that does not wait for the archive.
func (t *tracker) followLogs(p *trackedPod, how sighting) {
	r, atRisk := t.recorder, p.job.atRisk || p.progress.leaving
	if r.saver == nil || !atRisk || p.object == nil || p.gone || p.job.ignored || p.job.list == nil {
		return
	}
	for _, run := range archive.Runs(p.object) {
		unsaved := run.Running || !how.first && p.hasNews() && !p.job.unchecked && p.job.atRisk
		room := int(r.followers.streams.Load()) < r.followers.limit && int(r.followers.all.Load()) < r.followers.limit+maxUnsavedLogs
		if unsaved && room && !p.followed.has(run.RunID) {
			t.startFollower(p, run.RunID, run.Running && !how.listed && run.StartedWithin(justStarted))
		}
	}
}

// justStarted is how long after a container's start its log is taken not to have been rotated: the kubelet's own interval.
const justStarted = 10 * time.Second

func (t *tracker) startFollower(p *trackedPod, run archive.RunID, justStarted bool) {
	if p.followed == nil {
		p.followed = &followedRuns{isActive: map[archive.RunID]bool{}}
	}
	shared, r := p.followed, t.recorder
	if shared.active() == 0 {
		shared.changed = make(chan struct{})
		shared.state = archive.PodState{Pod: p.object, Changed: shared.changed}
	}
	shared.isActive[run] = true
	request := archive.FollowRequest{Job: p.job.ref(), Run: run, JustStarted: justStarted, Pod: func() archive.PodState {
		t.mu.Lock()
		defer t.mu.Unlock()
		return shared.state
	}}
	r.followers.streams.Add(1)
	r.followers.all.Add(1)
	r.followers.running.Go(func() {
		defer r.followers.all.Add(-1)
		r.followAndSave(request)
		t.followerEnded(p, run)
	})
}

func (r *Recorder) followAndSave(request archive.FollowRequest) {
	log := r.saver.writer.Follow(r.followers.ctx, request)
	r.followers.streams.Add(-1)
	if log == nil {
		return
	}
	defer log.Close()
	for tries := 0; ; tries++ {
		err := log.Save(r.finishing)
		if err == nil {
			return
		}
		if tries == 0 {
			r.options.Log.Error("a log waits to be saved", "namespace", request.Job.Namespace, "name", request.Job.Name, "error", text.Clean(err.Error()))
		}
		if kube.Sleep(r.finishing, logRetryPause) != nil {
			return
		}
	}
}

// followerEnded has a worker list the log in the entry, or fetch what the follower could not get.
func (t *tracker) followerEnded(p *trackedPod, run archive.RunID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p.followed.isActive[run] = false
	p.news++
	t.noteNews(p.job)
	t.holdPod(p, p.followed.state.Pod)
	if p.followed.active() == 0 {
		p.followed.state = archive.PodState{}
	}
	t.forgetIfDone(p.job)
}
