package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/jobsweep/jobsweep/cleanup/internal/store"
	"github.com/jobsweep/jobsweep/policy"
)

// Cluster is where a Writer gets what it saves.
type Cluster interface {
	// Job returns exactly the version that ref names, or an error.
	Job(ctx context.Context, ref policy.Ref) (*batchv1.Job, error)
	// Orphan is Job for an orphan pod.
	Orphan(ctx context.Context, ref policy.Ref) (*corev1.Pod, error)
	// Pod returns any version of a Job's pod, or nil if it is gone.
	Pod(ctx context.Context, ref policy.Ref) (*corev1.Pod, error)
	// Log hands a log to save, anew for each try. If the log no longer exists, it says why.
	Log(ctx context.Context, pod *corev1.Pod, container string, previous bool, save func(io.Reader) error) (missing string, err error)
}

// ErrStore marks a failure of the archive itself, not of the cluster.
var ErrStore = errors.New("cannot write to the archive")

// Writer saves entries. It is safe for concurrent use, and beside other processes.
//
// It never removes a file, and replaces a log only with a longer one. It asks
// the cluster first and looks at the archive second: whatever another process
// has deleted by then, that process has saved.
type Writer struct {
	store    store.Store
	cluster  Cluster
	logLimit int64
}

// NewWriter proves that the archive can be written, and that its format is ours.
func NewWriter(ctx context.Context, s store.Store, cluster Cluster, logLimit int64) (*Writer, error) {
	marker, err := getJSON[stamp](ctx, s, markerFile)
	if err == nil {
		err = marker.check(markerStamp)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := putJSON(ctx, s, markerFile, markerStamp); err != nil {
		return nil, err
	}
	return &Writer{s, cluster, logLimit}, nil
}

// draft is an entry while it is written.
type draft struct {
	*Writer
	folder string
	entry  Entry
}

// Save returns nil only once the subject's entry is whole and durable.
func (w *Writer) Save(ctx context.Context, subject *policy.Subject, now time.Time) error {
	ref, decision := subject.Ref(), subject.Decision()
	d := &draft{Writer: w, folder: entryFolder(ref), entry: Entry{
		stamp: entryStamp, ArchivedAt: now.UTC().Truncate(time.Second), ResourceVersion: ref.ResourceVersion,
		Decision: decision, AgeFrom: decision.Since, Sidecars: subject.Sidecars(),
		DecidingPod: decision.Pod, DecidingContainer: decision.Container, Pods: []Pod{},
	}}
	save := d.saveJob
	if ref.Kind == policy.KindPod {
		save = d.saveOrphan
	}
	if err := save(ctx, subject); err != nil {
		return err
	}
	return stored(putJSON(ctx, d.store, d.key(entryFile), d.entry))
}

func (d *draft) key(file string) string { return path.Join(d.folder, file) }

func stored(err error) error {
	if err != nil {
		return fmt.Errorf("%w: %w", ErrStore, err)
	}
	return nil
}

func (d *draft) saveOrphan(ctx context.Context, subject *policy.Subject) error {
	pod, err := d.cluster.Orphan(ctx, subject.Ref())
	if err != nil {
		return err
	}
	return d.savePod(ctx, pod)
}

func (d *draft) saveJob(ctx context.Context, subject *policy.Subject) error {
	job, err := d.cluster.Job(ctx, subject.Ref())
	if err != nil {
		return err
	}
	job.APIVersion, job.Kind = "batch/v1", "Job"
	if err := putJSON(ctx, d.store, d.key(jobFile), job); err != nil {
		return stored(err)
	}
	var gone []string
	for _, ref := range subject.Pods() {
		pod, err := d.cluster.Pod(ctx, ref)
		if err == nil && pod != nil {
			err = d.savePod(ctx, pod)
		} else {
			gone = append(gone, ref.Name)
		}
		if err != nil {
			return err
		}
	}
	return d.accountFor(ctx, gone)
}

func (d *draft) savePod(ctx context.Context, pod *corev1.Pod) error {
	pod.APIVersion, pod.Kind = "v1", "Pod"
	if err := putJSON(ctx, d.store, d.key(path.Join(podFolder(pod.Name), podFile)), pod); err != nil {
		return stored(err)
	}
	return d.saveLogs(ctx, pod, d.cluster.Log)
}

// accountFor adds the pods that an earlier attempt saved and that have gone
// since, and notes those that went before anybody could save them.
func (d *draft) accountFor(ctx context.Context, gone []string) error {
	listed := map[string]bool{}
	for _, pod := range d.entry.Pods {
		listed[d.key(pod.File)] = true
	}
	var earlier []string
	if err := d.store.Walk(ctx, d.key(podsFolder), 0, func(file store.File) {
		if key := file.Key; path.Base(key) == podFile && !listed[key] {
			earlier = append(earlier, key)
		}
	}); err != nil {
		return stored(err)
	}
	for _, key := range earlier {
		pod, err := getJSON[corev1.Pod](ctx, d.store, key)
		if err != nil {
			return stored(err)
		}
		if err := d.saveLogs(ctx, pod, podIsGone); err != nil {
			return err
		}
		listed[key] = true
	}
	for _, name := range gone {
		if !listed[d.key(path.Join(podFolder(name), podFile))] {
			d.entry.Pods = append(d.entry.Pods, Pod{Name: name, Missing: podGone})
		}
	}
	slices.SortFunc(d.entry.Pods, func(a, b Pod) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

const podGone = "the pod was already gone"

func podIsGone(context.Context, *corev1.Pod, string, bool, func(io.Reader) error) (string, error) {
	return podGone, nil
}
