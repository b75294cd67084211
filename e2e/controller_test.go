//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

// pending waits for the controller to create n pods that have not run yet.
func (s space) pending(job string, n int) (names []string) {
	eventually(s.t, func() error {
		names = nil
		for _, pod := range s.listPods("job-name=" + job) {
			if pod.Status.Phase == corev1.PodPending {
				names = append(names, pod.Name)
			}
		}
		if len(names) != n {
			return fmt.Errorf("%s has %d pending pods, want %d", job, len(names), n)
		}
		return nil
	})
	return names
}

func (s space) awaitCondition(name string, kind batchv1.JobConditionType) (job *batchv1.Job) {
	eventually(s.t, func() error {
		job = must(plane.Admin.BatchV1().Jobs(s.name).Get(s.t.Context(), name, metav1.GetOptions{}))
		if !slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == kind }) {
			return fmt.Errorf("%s is not %s: %+v", name, kind, job.Status)
		}
		return nil
	})
	return job
}

// The real Job controller writes every Job status here. The test only plays the kubelet.
func TestTheFiveRecordsFromTheRealController(t *testing.T) {
	const deadline = 10 * time.Second
	s := newSpace(t, "records")
	noRetry := func(job *batchv1.Job) { job.Spec.BackoffLimit = new(int32(0)) }
	four := func(job *batchv1.Job) { job.Spec.Completions, job.Spec.Parallelism = new(int32(4)), new(int32(4)) }
	timed := func(job *batchv1.Job) { job.Spec.ActiveDeadlineSeconds = new(int64(deadline.Seconds())) }
	s.job("retried")
	s.job("partial", noRetry, four)
	s.job("running", four)
	s.job("sidecar", noRetry)
	s.job("virtual", noRetry)
	s.job("no-exit-code", noRetry)
	controller := must(plane.Controllers("job"))
	defer func() { controller.Stop() }()

	s.setStatus(s.pending("retried", 1)[0], fixture.Ended(1, time.Now()))
	for _, job := range []string{"partial", "running"} {
		for _, pod := range s.pending(job, 4)[:3] {
			s.setStatus(pod, fixture.Ended(0, time.Now()))
		}
	}
	s.setStatus(s.pending("partial", 1)[0], fixture.Ended(2, time.Now()))
	s.setStatus(s.pending("running", 1)[0], fixture.Running("main", time.Now()))
	s.setStatus(s.pending("sidecar", 1)[0], fixture.Exited("a-proxy", 0, time.Now()), fixture.Ended(1, time.Now()))
	s.setStatus(s.pending("virtual", 1)[0], fixture.Ended(0, time.Now()), fixture.Phase(corev1.PodFailed))
	s.setStatus(s.pending("no-exit-code", 1)[0], fixture.Phase(corev1.PodFailed))

	// The controller checks the deadline before success, so it only has to be away when the deadline passes.
	s.job("in-time", timed)
	s.job("too-late", timed)
	inTime, tooLate := s.pending("in-time", 1)[0], s.pending("too-late", 1)[0]
	for _, name := range []string{"in-time", "too-late"} {
		eventually(t, func() error {
			if must(plane.Admin.BatchV1().Jobs(s.name).Get(t.Context(), name, metav1.GetOptions{})).Status.StartTime == nil {
				return fmt.Errorf("%s has no startTime", name)
			}
			return nil
		})
	}
	controller.Stop()
	s.setStatus(inTime, fixture.Ended(0, time.Now()))
	time.Sleep(deadline + 2*time.Second)
	s.setStatus(tooLate, fixture.Ended(0, time.Now()))
	controller = must(plane.Controllers("job"))

	second := s.pending("retried", 1)[0]
	s.setStatus(second, fixture.Ended(0, time.Now()))
	s.awaitCondition("retried", batchv1.JobComplete)
	check(plane.Admin.CoreV1().Pods(s.name).Delete(t.Context(), second, metav1.DeleteOptions{}))
	for _, name := range []string{"partial", "sidecar", "virtual", "no-exit-code", "too-late"} {
		s.awaitCondition(name, batchv1.JobFailed)
	}
	if status := s.awaitCondition("in-time", batchv1.JobFailed).Status; status.Succeeded != 1 || status.CompletionTime != nil {
		t.Fatalf("the controller did not write the contradiction: %+v", status)
	}
	eventually(t, func() error {
		if n := len(s.listPods("job-name=retried")); n != 1 {
			return fmt.Errorf("retried has %d pods", n)
		}
		return nil
	})
	time.Sleep(time.Second) // ages are whole seconds

	verdicts := map[string]string{}
	for _, i := range s.sweep("--dry-run").exits(0).report().Items {
		verdicts[i.Name] = fmt.Sprintf("%s, reported %s, disputed %v", i.State, i.Reported, i.Disputed)
	}
	expect.Same(t, "verdicts", verdicts, map[string]string{
		"retried":      "succeeded, reported succeeded, disputed false",
		"in-time":      "succeeded, reported failed, disputed true",
		"too-late":     "failed, reported failed, disputed true",
		"partial":      "failed, reported failed, disputed false",
		"running":      "active, reported none, disputed false",
		"sidecar":      "failed, reported failed, disputed false",
		"virtual":      "succeeded, reported failed, disputed true",
		"no-exit-code": "failed, reported failed, disputed true",
	})
	expect.Contains(t, jobsweep(t, "explain", "sidecar", "-n", s.name).exits(0).out.String(), "container main exited 1", "a-proxy")
	expect.Contains(t, jobsweep(t, "explain", "retried", "-n", s.name).exits(0).out.String(), "an earlier try failed")

	s.sweep("--succeeded-after=0s", "--min-age=0s").exits(0)
	s.hasJobs("in-time", "no-exit-code", "partial", "running", "sidecar", "too-late", "virtual")
	s.sweep("--succeeded-after=0s", "--failed-after=0s", "--min-age=0s").exits(0)
	s.hasJobs("running")
	eventually(t, func() error {
		if pods := s.pods(); len(pods) != 4 || slices.ContainsFunc(pods, func(name string) bool { return !strings.HasPrefix(name, "running-") }) {
			return fmt.Errorf("want the four pods of the running Job, got %v", pods)
		}
		return nil
	})
}
