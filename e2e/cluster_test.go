//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobsweep/jobsweep/e2e/harness"
	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

const day = 24 * time.Hour

var longAgo = ago(10 * day)

func ago(d time.Duration) time.Time { return time.Now().Add(-d).Truncate(time.Second) }

// space is a fresh namespace.
type space struct {
	t    *testing.T
	name string
}

func newSpace(t *testing.T, prefix string, changes ...func(*corev1.Namespace)) space {
	namespace := fixture.Namespace(prefix + "-" + strings.ToLower(rand.Text()[:6]))
	for _, change := range changes {
		change(namespace)
	}
	must(plane.Admin.CoreV1().Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{}))
	return space{t, namespace.Name}
}

func (s space) job(name string, changes ...fixture.JobChange) *batchv1.Job {
	return must(plane.CreateJob(s.t.Context(), fixture.Job(s.name, name, changes...)))
}

func (s space) pod(job *batchv1.Job, suffix string, changes ...fixture.PodChange) *corev1.Pod {
	return must(plane.CreatePod(s.t.Context(), fixture.Pod(job, suffix, changes...)))
}

// oldJob succeeded ten days ago, and has one pod, NAME-a.
func (s space) oldJob(name string, changes ...fixture.JobChange) *batchv1.Job {
	job := s.job(name, append(changes, fixture.Complete(longAgo))...)
	s.pod(job, "a", fixture.Ended(0, longAgo))
	return job
}

func (s space) oldJobs(n int) {
	for i := range n {
		s.oldJob(fmt.Sprintf("old-%03d", i))
	}
}

// sweep is a real run in the namespace, with a JSON report.
func (s space) sweep(args ...string) *command {
	return jobsweep(s.t, append([]string{"-n", s.name, "-o", "json"}, args...)...)
}

func (s space) jobs() []string {
	names := []string{}
	for _, job := range must(plane.Admin.BatchV1().Jobs(s.name).List(s.t.Context(), metav1.ListOptions{})).Items {
		names = append(names, job.Name)
	}
	return names
}

func (s space) listPods(selector string) []corev1.Pod {
	return must(plane.Admin.CoreV1().Pods(s.name).List(s.t.Context(), metav1.ListOptions{LabelSelector: selector})).Items
}

func (s space) pods() []string {
	names := []string{}
	for _, pod := range s.listPods("") {
		names = append(names, pod.Name)
	}
	return names
}

func (s space) hasJobs(want ...string) {
	s.t.Helper()
	expect.Same(s.t, "Jobs left in "+s.name, s.jobs(), append([]string{}, want...))
}

// comesToHavePods allows for the garbage collector.
func (s space) comesToHavePods(want ...string) {
	s.t.Helper()
	eventually(s.t, func() error {
		if got := s.pods(); !slices.Equal(got, want) {
			return fmt.Errorf("pods left: %v, want %v", got, want)
		}
		return nil
	})
}

// agreesWith requires that exactly the Jobs which the report calls deleted or gone are missing.
func (s space) agreesWith(r report) {
	s.t.Helper()
	left := s.jobs()
	for _, i := range r.Items {
		if missing := !slices.Contains(left, i.Name); missing != (i.Result == "deleted" || i.Result == "gone") {
			s.t.Errorf("%s: the report says %q, but missing is %v", i.Name, i.Result, missing)
		}
	}
}

func (s space) patchJob(name, patch string) {
	must(plane.Admin.BatchV1().Jobs(s.name).Patch(s.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
}

func (s space) deleteJob(name string, propagation metav1.DeletionPropagation) {
	check(plane.Admin.BatchV1().Jobs(s.name).Delete(s.t.Context(), name, metav1.DeleteOptions{PropagationPolicy: &propagation}))
}

// setStatus plays the kubelet.
func (s space) setStatus(name string, changes ...fixture.PodChange) {
	pods := plane.Admin.CoreV1().Pods(s.name)
	eventually(s.t, func() error {
		pod := must(pods.Get(s.t.Context(), name, metav1.GetOptions{}))
		spec := pod.Spec.DeepCopy()
		for _, change := range changes {
			change(pod)
		}
		pod.Spec = *spec
		_, err := pods.UpdateStatus(s.t.Context(), pod, metav1.UpdateOptions{})
		return err
	})
}

// user makes a user with rights in this namespace only, and the right to read its Namespace.
func (s space) user(jobVerbs, podVerbs string) string {
	check(plane.Grant(s.t.Context(), s.name, s.name,
		harness.Rule("jobs", strings.Fields(jobVerbs)...), harness.Rule("pods", strings.Fields(podVerbs)...), harness.Rule("namespaces", "get")))
	return "--as=" + s.name
}

func startProxy(t *testing.T, fault harness.Fault) *harness.Proxy {
	proxy := must(plane.StartProxy(fault))
	t.Cleanup(func() {
		proxy.CloseClientConnections()
		proxy.Close()
	})
	return proxy
}

func isJobDelete(r *http.Request) bool {
	return r.Method == http.MethodDelete && strings.Contains(r.URL.Path, "/jobs/")
}

func count(requests []string, prefix string) int {
	return len(slices.DeleteFunc(slices.Clone(requests), func(r string) bool { return !strings.HasPrefix(r, prefix) }))
}
