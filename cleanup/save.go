package cleanup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobsweep/jobsweep/cleanup/internal/archive"
	"github.com/jobsweep/jobsweep/cleanup/internal/store"
	"github.com/jobsweep/jobsweep/policy"
)

// podsAtOnce is how many pods of one Job are saved at the same time.
const podsAtOnce = 4

// saver takes objects from the cluster to the archive, for a pass and for a Recorder.
type saver struct {
	cluster
	writer *archive.Writer
	store  store.Store
}

// openSaver creates the archive if need be. With probe, it proves that one which exists can be written.
func openSaver(ctx context.Context, from cluster, to ArchiveOptions, probe bool) (*saver, error) {
	files, err := store.Create(ctx, to.place())
	if err == nil {
		s := &saver{cluster: from, store: files}
		s.writer, err = archive.NewWriter(ctx, files, archive.Cluster{Client: from.client, Calls: from.calls}, to.LogLimit)
		if err == nil && probe {
			err = s.writer.CheckWritable(ctx)
		}
		if err == nil {
			return s, nil
		}
		s.close()
	}
	return nil, fmt.Errorf("the archive %s cannot be written: %w", to.Location, err)
}

func (s *saver) close() { _ = s.store.Close() } // every file was made durable when it was written

// saveSubject saves a Job or an orphan pod with the decision of a pass. If it is about
// to be deleted, fetched is set: it must then be the version that was judged, and fetched is given its pods.
//
// With partial, the entry is written even if a log could not be saved, and is returned beside the error.
func (s *saver) saveSubject(ctx context.Context, subject *policy.Subject, fetched *policy.Recheck, partial bool) (*archive.Committed, error) {
	draft, pods, err := s.startEntry(ctx, subject, fetched != nil)
	if err != nil {
		return nil, err
	}
	failure := s.savePods(ctx, draft, withEarlierPods(draft, subject.Ref(), pods), func(pod *corev1.Pod) {
		if fetched != nil {
			fetched.AddPod(pod)
		}
	})
	if failure != nil && (!partial || errors.Is(failure, archive.ErrStore) || ctx.Err() != nil) {
		return nil, failure
	}
	entry, err := draft.Commit(ctx, archive.Judgment{Decision: subject.Decision(), Sidecars: subject.Sidecars()})
	return entry, archive.Worse(failure, err)
}

// startEntry saves a Job, and returns the pods that are to follow.
func (s *saver) startEntry(ctx context.Context, subject *policy.Subject, asJudged bool) (*archive.Draft, []podToSave, error) {
	ref := subject.Ref()
	checkVersion := func(object metav1.Object, err error) error {
		if asJudged && (errors.Is(err, errReplaced) || err == nil && object.GetResourceVersion() != ref.ResourceVersion) {
			return errChanged
		}
		return err
	}
	draft, err := s.writer.Open(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	if ref.Kind == policy.KindPod {
		pod, err := s.getPod(ctx, ref)
		return draft, []podToSave{{ref: ref, object: pod}}, checkVersion(pod, err)
	}
	job, err := s.getJob(ctx, ref)
	if err = checkVersion(job, err); err != nil {
		return nil, nil, err
	}
	var pods []podToSave
	for _, pod := range subject.Pods() {
		pods = append(pods, podToSave{ref: pod})
	}
	return draft, pods, draft.SaveJob(ctx, job)
}

// podToSave is a pod, and what is known of it.
type podToSave struct {
	// ref may lack the UID and the resourceVersion of a pod that only the archive has told of.
	ref policy.Ref
	// object is nil if it must be read first.
	object *corev1.Pod
	gone   bool
	// skip, if set, names the runs whose logs are left for later or to others.
	skip func(archive.Run) bool
}

// withEarlierPods adds the pods that an earlier save found, whose logs may have to be given up now.
func withEarlierPods(draft *archive.Draft, job policy.Ref, pods []podToSave) []podToSave {
	listed := make(map[string]bool, len(pods))
	for _, pod := range pods {
		listed[pod.ref.Name] = true
	}
	for _, name := range draft.PodNames() {
		if !listed[name] {
			pods = append(pods, podToSave{ref: policy.Ref{Kind: policy.KindPod, Namespace: job.Namespace, Name: name}})
		}
	}
	return pods
}

// savePods saves all that it can, and returns the worst error. It gives exists each pod that is not gone, one at a time.
func (s *saver) savePods(ctx context.Context, draft *archive.Draft, pods []podToSave, exists func(*corev1.Pod)) (worst error) {
	var mu sync.Mutex
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(podsAtOnce)
	for _, pod := range pods {
		workers.Go(func() error {
			object, err := s.savePod(ctx, draft, pod)
			mu.Lock()
			defer mu.Unlock()
			if worst = archive.Worse(worst, err); object != nil {
				exists(object)
			}
			if errors.Is(err, archive.ErrStore) {
				return err // which stops the others
			}
			return nil
		})
	}
	_ = workers.Wait() // worst has its error
	return worst
}

// savePod returns the pod if it still exists. One that is saved whole in this very version costs no request.
func (s *saver) savePod(ctx context.Context, draft *archive.Draft, pod podToSave) (*corev1.Pod, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if pod.object == nil {
		saved, whole, err := draft.SavedPod(ctx, pod.ref.Name)
		switch {
		case err != nil:
			return nil, err
		case whole && saved.ResourceVersion == pod.ref.ResourceVersion:
			return saved, nil
		case whole && pod.ref.ResourceVersion == "":
			return nil, nil
		}
		if err := s.readPod(ctx, &pod, saved); err != nil {
			return nil, err
		}
	}
	switch {
	case pod.object == nil:
		draft.NotePodGone(pod.ref.Name)
		return nil, nil
	case pod.gone:
		return nil, archive.Worse(draft.SavePod(ctx, pod.object), draft.NoteLogsGone(ctx, pod.object, pod.skip))
	}
	if err := draft.SavePod(ctx, pod.object); err != nil {
		return nil, err
	}
	return pod.object, draft.FetchLogs(ctx, pod.object, pod.skip)
}

// readPod fills in a pod from the cluster or, if it is gone, from its saved version, which may be nil.
func (s *saver) readPod(ctx context.Context, pod *podToSave, saved *corev1.Pod) (err error) {
	if pod.ref.UID == "" && saved != nil {
		pod.ref.UID = saved.UID
	}
	if !pod.gone {
		pod.object, err = s.getPod(ctx, pod.ref)
	}
	if pod.gone || errors.Is(err, errGone) {
		pod.object, pod.gone, err = saved, true, nil
	}
	return err
}

// expireEntries removes the entries that Archive.Keep lets go. seen spares a request for an object that is known to exist.
func (o *Options) expireEntries(ctx context.Context, from cluster, seen func(types.UID) bool) (removed int, err error) {
	err = o.Archive.withStore(ctx, func(files store.Store) (err error) {
		removed, err = archive.Expire(ctx, files, archive.Expiry{
			Before: time.Now().Add(-o.Archive.Keep), Covers: o.covers,
			IsGone: func(ctx context.Context, ref policy.Ref) (bool, error) {
				if seen(ref.UID) {
					return false, nil
				}
				if err := from.checkExists(ctx, ref); !errors.Is(err, errGone) {
					return false, err
				}
				return true, nil
			},
		})
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return removed, fmt.Errorf("cannot remove old entries from the archive %w", err)
	}
	return removed, nil
}
