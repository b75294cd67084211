package cleanup

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobsweep/jobsweep/cleanup/internal/archive"
	"github.com/jobsweep/jobsweep/policy"
)

const (
	// entryDelay is how long an entry waits for more news: for a Job that runs, to spare
	// rewrites, and for one that has ended, because its pods' last states may still be on their way.
	entryDelay = 3 * time.Second
	// entryDelayPerPod keeps a large Job's entry, which is made from all its pods, from being rewritten all the time.
	entryDelayPerPod = 10 * time.Millisecond
	// unknownJobWait is how long the pods of a Job that has not been seen are held for it.
	unknownJobWait = time.Minute
)

// task is a copy of what a worker needs of a trackedJob, so that it can work without the lock.
type task struct {
	tracked *trackedJob
	ref     policy.Ref
	// object is nil if it was not held.
	object *batchv1.Job
	// pods are those to save. Without an archive, they are all of the Job's.
	pods     []podToSave
	podNews  map[*trackedPod]int32
	allPods  []policy.Ref
	news     int32
	hasNews  bool
	failures int32

	finished, deleted, unchecked, recent, announced bool
	// wait is how long the entry should still wait for more news.
	wait time.Duration
}

// begin returns nil if there is nothing to do now. Otherwise the caller must call end.
func (t *tracker) begin(j *trackedJob) *task {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case j.ignored:
		return nil
	case j.busy: // the other queue's worker has it
		t.recorder.fresh.AddAfter(j, 100*time.Millisecond)
		return nil
	case j.list == nil:
		t.awaitJob(j)
		return nil
	}
	j.busy = true
	k := &task{
		tracked: j, ref: j.ref(), object: j.object, podNews: map[*trackedPod]int32{}, news: j.news, hasNews: j.news != j.savedNews,
		failures: j.failures, finished: j.finished, deleted: j.deleted, unchecked: j.unchecked, recent: j.recent, announced: j.announced,
		wait: t.waitFor(j),
	}
	for _, p := range j.pods {
		k.allPods = append(k.allPods, p.ref())
		// A pod that is still running when its Job ends has no news, and is saved as it stands.
		if p.hasNews() || j.ended() && !j.announced && !p.progress.ended || t.recorder.saver == nil {
			k.podNews[p] = p.news
			k.pods = append(k.pods, podToSave{ref: p.ref(), object: p.object, gone: p.gone, skip: skippedRuns(p)})
		}
	}
	return k
}

// skippedRuns leaves a log to its follower, and one that is still written until that is its last chance.
func skippedRuns(p *trackedPod) func(archive.Run) bool {
	followed, lastChance := p.followed.activeRuns(), p.gone || p.progress.leaving || p.job.ended()
	return func(run archive.Run) bool { return slices.Contains(followed, run.RunID) || run.Running && !lastChance }
}

func (t *tracker) waitFor(j *trackedJob) time.Duration {
	since, waiting := t.unsaved[j]
	if !waiting || j.ended() && hasAllPods(j) {
		return 0
	}
	if ended := time.Unix(0, j.endedAt); ended.After(since) {
		since = ended
	}
	if j.ended() && !j.announced {
		return time.Until(since.Add(entryDelay))
	}
	return time.Until(since.Add(entryDelay + time.Duration(len(j.pods))*entryDelayPerPod))
}

// hasAllPods reports whether every pod that the Job has counted has been seen to end, and no log is still followed.
func hasAllPods(j *trackedJob) bool {
	if j.object != nil && len(j.pods) < int(countedPods(j.object)) {
		return false
	}
	return !slices.ContainsFunc(j.pods, func(p *trackedPod) bool { return !p.progress.ended && !p.gone || p.followed.active() > 0 })
}

// awaitJob handles pods whose Job has not been seen. It may be on its way, or have come and gone while the watch was down.
func (t *tracker) awaitJob(j *trackedJob) {
	since, waiting := t.unsaved[j]
	if !waiting {
		return
	}
	if left := unknownJobWait - time.Since(since); left > 0 || !t.recorder.watches.allOpen() {
		t.recorder.fresh.AddAfter(j, max(left, entryDelay))
		return
	}
	t.recorder.logJob(j.ref()).Warn("missed a Job: its pods were seen, but it had been deleted")
	delete(t.unsaved, j)
	for _, p := range j.pods {
		t.holdPod(p, p.object)
	}
	t.forgetIfDone(j)
}

// outcome is how far a task got.
type outcome struct {
	// podsSaved is set if the task's pods are saved, and logsSaved if nothing more can be had of their logs either.
	podsSaved, logsSaved bool
	// entrySaved is set if the entry shows all that the task knew, or never can.
	entrySaved bool
}

func (t *tracker) end(k *task, done outcome) {
	t.mu.Lock()
	defer t.mu.Unlock()
	j := k.tracked
	if j.busy, j.failures = false, j.failures+1; done.logsSaved {
		j.failures = 0
	}
	if done.entrySaved {
		j.savedNews, j.unchecked, j.announced = k.news, false, j.announced || k.finished || k.deleted
		if _, waiting := t.unsaved[j]; j.news == k.news {
			delete(t.unsaved, j)
		} else if waiting {
			t.unsaved[j] = time.Now() // what is left is no older than the task
		}
		t.holdJob(j, j.object)
	}
	for p, news := range k.podNews {
		if done.logsSaved {
			p.savedNews = news
		}
		if done.podsSaved {
			t.holdPod(p, p.object)
		}
	}
	t.forgetIfDone(j)
}

// newlyLost returns how many of an entry's lost logs have not been counted before.
func (t *tracker) newlyLost(j *trackedJob, lost int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	more := max(lost-int(j.logsLost), 0)
	j.logsLost += int32(more)
	return more
}
