package cli_test

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/cli"
	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

// stage is a fake cluster in which a test decides when each watch event arrives. Its clock is
// synctest's, so a second passes only when nothing else can happen, however slow the machine is.
type stage struct {
	shell
	mu       sync.Mutex
	watches  map[string]*watch.RaceFreeFakeWatcher
	log      string // of every container
	logErr   error
	version  int
	out, err strings.Builder
	stderr   io.Writer // if set, it takes the place of err
	exited   chan int
}

func onStage(t *testing.T, name string, play func(*stage)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := &stage{shell: withCluster(t), watches: map[string]*watch.RaceFreeFakeWatcher{}, version: 100, exited: make(chan int, 1)}
			s.cluster.PrependWatchReactor("*", func(action clienttesting.Action) (bool, watch.Interface, error) {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.watches[action.GetResource().Resource] = watch.NewRaceFreeFake()
				return true, s.watches[action.GetResource().Resource], nil
			})
			s.cluster.PrependReactor("get", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
				s.mu.Lock()
				defer s.mu.Unlock()
				return action.GetSubresource() == "log", asKubelet(s.log, action), s.logErr
			})
			play(s)
		})
	})
}

func resourceOf(object runtime.Object) schema.GroupVersionResource {
	resource, _ := meta.UnsafeGuessKindToResource(object.GetObjectKind().GroupVersionKind())
	return resource
}

// store changes what a list returns, and tells no watch.
func (s *stage) store(objects ...runtime.Object) {
	for _, object := range objects {
		s.version++
		object.(metav1.Object).SetResourceVersion(strconv.Itoa(s.version))
		s.remove(object)
		expect.NoError(s.t, s.cluster.Tracker().Add(object))
	}
}

func (s *stage) remove(object runtime.Object) {
	err := s.cluster.Tracker().Delete(resourceOf(object), "home", object.(metav1.Object).GetName())
	if !apierrors.IsNotFound(err) {
		expect.NoError(s.t, err)
	}
}

func (s *stage) watchOf(resource string) *watch.RaceFreeFakeWatcher {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.watches[resource]
}

func (s *stage) send(event watch.EventType, object runtime.Object) {
	s.watchOf(resourceOf(object).Resource).Action(event, object.DeepCopyObject())
}

func (s *stage) change(objects ...runtime.Object) {
	for _, object := range objects {
		s.store(object)
		s.send(watch.Modified, object)
	}
}

// delete marks a pod as the API server does before it removes it.
func (s *stage) delete(object runtime.Object) {
	if pod, ok := object.(*corev1.Pod); ok {
		pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = new(metav1.Now()), new(int64(0))
	}
	s.store(object)
	s.remove(object)
	s.send(watch.Deleted, object)
}

func (s *stage) expire(resource string) {
	s.watchOf(resource).Error(&apierrors.NewResourceExpired("too old").ErrStatus)
}

func (s *stage) setLog(log string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log, s.logErr = log, err
}

// wait starts the command, and returns once it is watching or has exited.
func (s *stage) wait(args string) {
	go func() {
		s.exited <- cli.Execute(s.t.Context(), strings.Fields("wait "+args), cli.Process{
			Out: &s.out, Err: cmp.Or[io.Writer](s.stderr, &s.err), NewClient: func(*rest.Config) (cleanup.Client, error) { return s.cluster, nil },
		})
	}()
	time.Sleep(10 * time.Millisecond)
}

func (s *stage) stillWaitsAfter(d time.Duration) {
	s.t.Helper()
	select {
	case code := <-s.exited:
		s.t.Fatalf("exit code %d too early\n%s%s", code, &s.out, &s.err)
	case <-time.After(d):
	}
}

func (s *stage) exitsWithin(d time.Duration, want int) result {
	s.t.Helper()
	select {
	case code := <-s.exited:
		if code != want {
			s.t.Fatalf("exit code %d, want %d\n%s%s", code, want, &s.out, &s.err)
		}
	case <-time.After(d):
		s.t.Fatalf("no exit within %s", d)
	}
	return result{s.t, s.out.String(), s.err.String()}
}

func (s *stage) exits(want int) result {
	s.t.Helper()
	return s.exitsWithin(time.Second, want)
}

// start stores a Job with one running pod.
func (s *stage) start(name string, changes ...fixture.JobChange) *batchv1.Job {
	job := fixture.Job("home", name, append(changes, fixture.Started(time.Now()))...)
	s.store(job, fixture.Pod(job, "a", fixture.OnNode("node"), fixture.Running("main", time.Now())))
	return job
}

func changed(job *batchv1.Job, changes ...fixture.JobChange) *batchv1.Job {
	job = job.DeepCopy()
	for _, change := range changes {
		change(job)
	}
	return job
}

func completed(job *batchv1.Job) *batchv1.Job { return changed(job, fixture.Complete(time.Now())) }

func failed(job *batchv1.Job) *batchv1.Job {
	return changed(job, fixture.Failed(batchv1.JobReasonBackoffLimitExceeded, time.Now()))
}

func endedPod(job *batchv1.Job, code int32, changes ...fixture.PodChange) *corev1.Pod {
	return fixture.Pod(job, "a", append([]fixture.PodChange{fixture.OnNode("node"), fixture.Ended(code, time.Now())}, changes...)...)
}

// falselySucceededPod is what a virtual node can report.
func falselySucceededPod(job *batchv1.Job) *corev1.Pod {
	return endedPod(job, 1, fixture.Phase(corev1.PodSucceeded))
}

func zeroTTL(job *batchv1.Job) { job.Spec.TTLSecondsAfterFinished = new(int32(0)) }

// stamped is a log as a kubelet sends it with timestamps.
func stamped(lines ...string) (log string) {
	for i, line := range lines {
		log += fmt.Sprintf("2000-01-01T00:00:00.%09dZ %s\n", i, line)
	}
	return log
}

var timestamps = regexp.MustCompile(`(?m)^2000-\S+ `)

// asKubelet answers a request for a log, of which the real lines are stamped.
func asKubelet(log string, action clienttesting.Action) runtime.Object {
	if request, ok := action.(clienttesting.GenericAction); ok {
		options := request.GetValue().(*corev1.PodLogOptions)
		if lines := timestamps.FindAllStringIndex(log, -1); options.TailLines != nil && len(lines) > int(*options.TailLines) {
			log = log[lines[len(lines)-int(*options.TailLines)][0]:]
		}
		if !options.Timestamps {
			log = timestamps.ReplaceAllString(log, "")
		}
	}
	return &runtime.Unknown{Raw: []byte(log)}
}

// readObjects reads the Jobs and pods of a YAML file.
func readObjects(t *testing.T, path string) (objects []runtime.Object) {
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(readText(path)))
	for {
		var raw unstructured.Unstructured
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return objects
		} else {
			expect.NoError(t, err)
		}
		add := func(item runtime.Object) error {
			typed := expect.Must(scheme.Scheme.New(item.GetObjectKind().GroupVersionKind()))
			objects = append(objects, typed)
			return runtime.DefaultUnstructuredConverter.FromUnstructured(item.(*unstructured.Unstructured).Object, typed)
		}
		if raw.IsList() {
			expect.NoError(t, raw.EachListItem(add))
		} else {
			expect.NoError(t, add(&raw))
		}
	}
}
