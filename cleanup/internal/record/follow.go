package record

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/jobsweep/jobsweep/cleanup/internal/kube"
	"github.com/jobsweep/jobsweep/cleanup/internal/podlog"
	"github.com/jobsweep/jobsweep/cleanup/internal/save"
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
	status *podlog.PodStatus
	// pod is its last state, while it has a follower.
	pod *corev1.Pod
	// isActive has each run that has had a follower, and whether it still does.
	isActive map[podlog.RunID]bool
}

// update wakes the pod's followers. A nil pod leaves its last state as it is.
func (f *followedRuns) update(pod *corev1.Pod, gone bool) {
	if f.active() == 0 {
		return
	}
	if pod != nil {
		f.pod = pod
		f.status.Update(podlog.Runs(pod))
	}
	if gone {
		f.status.MarkGone()
	}
}

func (f *followedRuns) active() int { return len(f.activeRuns()) }

func (f *followedRuns) activeRuns() (runs []podlog.RunID) {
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

func (f *followedRuns) has(run podlog.RunID) bool {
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
	for _, run := range podlog.Runs(p.object) {
		unsaved := run.Running || !how.first && p.hasUnsavedChanges() && !p.job.inBacklog && p.job.atRisk
		room := int(r.followers.streams.Load()) < r.followers.limit && int(r.followers.all.Load()) < r.followers.limit+maxUnsavedLogs
		if unsaved && room && !p.followed.has(run.RunID) {
			t.startFollower(p, run.RunID, !how.listed && run.JustStarted())
		}
	}
}

func (t *tracker) startFollower(p *trackedPod, run podlog.RunID, justStarted bool) {
	if p.followed == nil {
		p.followed = &followedRuns{isActive: map[podlog.RunID]bool{}}
	}
	shared, r := p.followed, t.recorder
	if shared.active() == 0 {
		shared.pod, shared.status = p.object, podlog.NewPodStatus(podlog.Runs(p.object))
	}
	shared.isActive[run] = true
	request := save.FollowRequest{
		Job: p.job.ref(), PodName: p.name, FollowRequest: podlog.FollowRequest{Run: run, Pod: shared.status, JustStarted: justStarted},
	}
	r.followers.streams.Add(1)
	r.followers.all.Add(1)
	r.followers.running.Go(func() {
		defer r.followers.all.Add(-1)
		r.followAndSave(request)
		t.followerEnded(p, run)
	})
}

func (r *Recorder) followAndSave(request save.FollowRequest) {
	log := r.saver.Follow(r.followers.ctx, request)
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
			r.config.Log.Error("a log waits to be saved", "namespace", request.Job.Namespace, "name", request.Job.Name, "error", text.Clean(err.Error()))
		}
		if kube.Sleep(r.finishing, logRetryPause) != nil {
			return
		}
	}
}

// followerEnded has a worker list the log in the entry, or fetch what the follower could not get.
func (t *tracker) followerEnded(p *trackedPod, run podlog.RunID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p.followed.isActive[run] = false
	p.changes++
	t.noteChange(p.job)
	t.holdPod(p, p.followed.pod)
	if p.followed.active() == 0 {
		p.followed.pod, p.followed.status = nil, nil
	}
	t.forgetIfDone(p.job)
}
