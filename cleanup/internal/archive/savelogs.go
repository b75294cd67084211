package archive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// UnavailableFor is how long the kubelet must give the same answer before an unavailable log counts as gone.
const UnavailableFor = 10 * time.Minute

// ErrUnavailable marks a log that the kubelet cannot give now, and that may or may not exist.
var ErrUnavailable = errors.New("unavailable for now")

// missingNote is the file that says why a run's log, or the end of it, is not saved.
type missingNote struct {
	noLog
	// Since is when this answer was first given.
	Since time.Time `json:"since"`
}

// FetchLogs saves the logs of a pod's runs, but for those that are skipped or
// whole already. It returns nil once each is saved or known to be gone. It tries them
// all, and its error is ErrUnavailable only if nothing worse happened.
func (d *Draft) FetchLogs(ctx context.Context, pod *corev1.Pod, skip func(Run) bool) error {
	return d.eachUnsavedRun(ctx, pod, skip, func(run Run, copies []logCopy) error {
		if d.finishFollowed(ctx, pod, run, copies) {
			return nil
		}
		return d.fetchLog(ctx, pod, run)
	})
}

// NoteLogsGone is FetchLogs for a pod that Kubernetes has said is gone.
func (d *Draft) NoteLogsGone(ctx context.Context, pod *corev1.Pod, skip func(Run) bool) error {
	return d.eachUnsavedRun(ctx, pod, skip, func(run Run, _ []logCopy) error {
		return d.noteMissing(ctx, pod, run, gone("the pod was already gone"))
	})
}

func (d *Draft) eachUnsavedRun(ctx context.Context, pod *corev1.Pod, skip func(Run) bool, save func(Run, []logCopy) error) (worst error) {
	for _, run := range Runs(pod) {
		if skip != nil && skip(run) {
			continue
		}
		copies, err := d.copiesOf(ctx, d.listing.pods[segment(pod.Name)], run.RunID, run.plainFile())
		if err == nil && !anyFinal(copies) {
			err = save(run, copies)
		}
		if err != nil {
			worst = Worse(worst, fmt.Errorf("log of container %s in pod %s: %w", run.Container, pod.Name, err))
		}
	}
	return worst
}

// Worse returns the error that matters more: the archive's own, then any that is not ErrUnavailable, then the first.
func Worse(a, b error) error {
	weight := func(err error) int {
		switch {
		case err == nil:
			return 0
		case errors.Is(err, ErrUnavailable):
			return 1
		case errors.Is(err, ErrStore):
			return 3
		}
		return 2
	}
	if weight(b) > weight(a) {
		return b
	}
	return a
}

// finishFollowed adds the rest to a log that a watch followed in part, and reports whether that is saved.
func (d *Draft) finishFollowed(ctx context.Context, pod *corev1.Pod, run Run, copies []logCopy) bool {
	if len(copies) == 0 || copies[0].Resume.Offset == 0 || run.Running {
		return false
	}
	request := FollowRequest{Run: run.RunID, Pod: func() PodState { return PodState{Pod: pod} }, JustStarted: true}
	f := &follower{kubelets: d.kubelets, FollowRequest: request, stitcher: stitcher{Capture: newCapture(d.logLimit)}}
	defer f.Close()
	if d.load(ctx, copies[0].key, f.Capture) != nil {
		return false
	}
	f.streamEnded = f.header.End == doubtStreamEnded
	return f.conclude(ctx) == nil && d.saveFetched(ctx, pod, run, f.Capture) == nil
}

func (d *Draft) fetchLog(ctx context.Context, pod *corev1.Pod, run Run) error {
	capture := newCapture(d.logLimit)
	defer capture.Close()
	err := d.kubelets.fetch(ctx, pod, run, capture)
	if err == nil || capture.content.written > 0 {
		if err := d.saveFetched(ctx, pod, run, capture); err != nil {
			return err
		}
	}
	if none, definite := errors.AsType[*noLog](err); definite {
		return d.noteMissing(ctx, pod, run, none)
	}
	return err
}

func (d *Draft) saveFetched(ctx context.Context, pod *corev1.Pod, run Run, capture *Capture) error {
	d.wrote.Store(true)
	return saveCapture(ctx, d.store, path.Join(d.folder, podFolder(pod.Name)), run.fetchedFile(), run.RunID, capture)
}

// noteMissing returns ErrUnavailable until the log counts as gone.
func (d *Draft) noteMissing(ctx context.Context, pod *corev1.Pod, run Run, answer *noLog) error {
	key, now := d.podKey(pod.Name, run.file(missingSuffix)), time.Now().UTC().Truncate(time.Second)
	note := missingNote{noLog: *answer, Since: now}
	earlier, err := getJSON[missingNote](ctx, d.store, key)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, errMalformed):
	case err != nil:
		return stored(err)
	case earlier.Answer == answer.Answer && !earlier.Since.IsZero():
		note = *earlier
		note.Gone = answer.Gone || now.Sub(earlier.Since) >= UnavailableFor
	}
	if earlier == nil || note != *earlier {
		d.wrote.Store(true)
		if err := putJSON(ctx, d.store, key, note); err != nil {
			return stored(err)
		}
	}
	if note.Gone {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrUnavailable, answer.Reason)
}
