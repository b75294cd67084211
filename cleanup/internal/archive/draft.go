package archive

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/jobsweep/jobsweep/cleanup/internal/store"
	"github.com/jobsweep/jobsweep/policy"
)

// Draft is an entry while it is written: objects and logs first, and then Commit.
// Each of those is durable by itself, so a save that is cut short resumes where it
// stopped. Different pods may be saved at once.
type Draft struct {
	*Writer
	ref    policy.Ref
	folder string
	// listing is the folder as it was when the Draft was opened, or last committed.
	listing listing
	wrote   atomic.Bool

	mu       sync.Mutex
	gonePods []string
}

// listing has the files of an entry that its entry.json is made from.
type listing struct {
	job  store.File
	pods map[string]podFiles // by the name of the pod's folder
}

// podFiles are the files in a pod's folder, by name.
type podFiles map[string]store.File

func (l listing) equal(other listing) bool {
	same := func(a, b store.File) bool { return a.Size == b.Size && a.Modified.Equal(b.Modified) }
	return same(l.job, other.job) && maps.EqualFunc(l.pods, other.pods, func(a, b podFiles) bool { return maps.EqualFunc(a, b, same) })
}

// Open starts or continues the entry of a Job or an orphan pod.
func (w *Writer) Open(ctx context.Context, ref policy.Ref) (d *Draft, err error) {
	d = &Draft{Writer: w, ref: ref, folder: entryFolder(ref)}
	d.listing, err = d.list(ctx)
	return d, err
}

func (d *Draft) list(ctx context.Context) (listing, error) {
	l := listing{pods: map[string]podFiles{}}
	return l, stored(d.store.Walk(ctx, d.folder, 0, func(file store.File) {
		switch parts := strings.Split(strings.TrimPrefix(file.Key, d.folder+"/"), "/"); {
		case len(parts) == 1 && parts[0] == jobFile:
			l.job = file
		case len(parts) == 3 && parts[0] == podsFolder:
			if l.pods[parts[1]] == nil {
				l.pods[parts[1]] = podFiles{}
			}
			l.pods[parts[1]][parts[2]] = file
		}
	}))
}

func (d *Draft) podKey(pod, file string) string { return path.Join(d.folder, podFolder(pod), file) }

// Wrote reports whether the Draft has added anything that a Commit would list.
func (d *Draft) Wrote() bool { return d.wrote.Load() }

// SaveJob writes the Job, unless the same or a newer version is saved.
func (d *Draft) SaveJob(ctx context.Context, job *batchv1.Job) error {
	typed := *job
	typed.APIVersion, typed.Kind = "batch/v1", "Job"
	return saveObject(ctx, d, path.Join(d.folder, jobFile), &typed, func(*batchv1.Job) bool { return false })
}

// SavePod writes a pod, unless the same or a newer version is saved.
func (d *Draft) SavePod(ctx context.Context, pod *corev1.Pod) error {
	typed := *pod
	typed.APIVersion, typed.Kind = "v1", "Pod"
	return saveObject(ctx, d, d.podKey(pod.Name, podFile), &typed, func(saved *corev1.Pod) bool { return OnlyMarkedForDeletion(saved, pod) })
}

// OnlyMarkedForDeletion reports whether a pod that had ended by itself has been deleted since. The earlier version
// is then the better evidence: times have whole seconds, so in the later one the deletion can seem to have cut the work short.
func OnlyMarkedForDeletion(earlier, later *corev1.Pod) bool {
	return PodEnded(earlier) && earlier.DeletionTimestamp == nil && later.DeletionTimestamp != nil &&
		equality.Semantic.DeepEqual(earlier.Status.ContainerStatuses, later.Status.ContainerStatuses)
}

func saveObject[T any, P interface {
	*T
	metav1.Object
}](ctx context.Context, d *Draft, key string, object P, keep func(saved P) bool) error {
	switch saved, err := getJSON[T](ctx, d.store, key); {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, errMalformed):
	case err != nil:
		return stored(err)
	case P(saved).GetUID() == object.GetUID():
		order, err := resourceversion.CompareResourceVersion(P(saved).GetResourceVersion(), object.GetResourceVersion())
		if err == nil && order >= 0 || keep(saved) {
			return nil
		}
	}
	d.wrote.Store(true)
	return stored(putJSON(ctx, d.store, key, object))
}

// NotePodGone lists a pod that went before it could be saved.
func (d *Draft) NotePodGone(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.gonePods = append(d.gonePods, name)
	d.wrote.Store(true)
}

// PodNames names the pods that were saved before the Draft was opened.
func (d *Draft) PodNames() []string { return d.listing.podNames() }

func (l listing) podNames() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.pods)), func(name string) bool { return l.pods[name][podFile].Key == "" })
}

// SavedJob returns the Job as it was saved before the Draft was opened, or nil.
func (d *Draft) SavedJob(ctx context.Context) (*batchv1.Job, error) {
	if d.listing.job.Key == "" {
		return nil, nil
	}
	job, err := getJSON[batchv1.Job](ctx, d.store, d.listing.job.Key)
	return job, stored(err)
}

// SavedPod returns a pod that was saved before the Draft was opened, or nil. It is whole if it has ended and all its logs are saved.
func (d *Draft) SavedPod(ctx context.Context, name string) (pod *corev1.Pod, whole bool, err error) {
	files := d.listing.pods[segment(name)]
	if files[podFile].Key == "" {
		return nil, false, nil
	}
	saved, err := d.describePod(ctx, files)
	if err != nil {
		return nil, false, err
	}
	return saved.object, PodEnded(saved.object) && saved.allFinal, nil
}

// EachPod reads all the pods that are saved by now.
func (d *Draft) EachPod(ctx context.Context, take func(*corev1.Pod)) error {
	now, err := d.list(ctx)
	if err != nil {
		return err
	}
	for _, name := range now.podNames() {
		pod, err := getJSON[corev1.Pod](ctx, d.store, now.pods[name][podFile].Key)
		if err != nil {
			return stored(err)
		}
		take(pod)
	}
	return nil
}
