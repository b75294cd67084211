//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

var pendingAtOnce = []string{"--pending-after=0s", "--min-age=0s"}

// awaitStatus waits until the Job controller has started a Job and counts so many active pods.
func (s space) awaitStatus(name string, active int32) {
	eventually(s.t, func() error {
		status := must(plane.Admin.BatchV1().Jobs(s.name).Get(s.t.Context(), name, metav1.GetOptions{})).Status
		if status.StartTime == nil || status.Active != active {
			return fmt.Errorf("%s has the status %+v, want %d active pods", name, status, active)
		}
		return nil
	})
}

// The real Job controller creates the pods here, or fails to. The test only plays the kubelet.
func TestPendingJobsOfTheRealController(t *testing.T) {
	s := newSpace(t, "pending")
	s.job("refused", func(job *batchv1.Job) { job.Spec.Template.Spec.PriorityClassName = "no-such-class" })
	s.job("suspended", func(job *batchv1.Job) { job.Spec.Suspend = new(true) })
	gated := s.job("gated", func(job *batchv1.Job) {
		job.Spec.Template.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/quota"}}
	})
	for _, name := range []string{"no-node", "no-volume", "working"} {
		s.job(name)
	}
	s.job("kept", fixture.Annotated("jobsweep/keep", "true"))
	controller := must(plane.Controllers("job"))
	defer controller.Stop()
	for _, name := range []string{"gated", "no-node", "no-volume", "working", "kept"} {
		s.awaitStatus(name, 1)
	}
	s.setStatus(s.pending("no-volume", 1)[0], fixture.Waiting("main", "ContainerCreating"))
	s.setStatus(s.pending("working", 1)[0], fixture.Running("main", ago(0)))
	controller.Stop() // so that no late write to a Job's status makes its delete a conflict

	expect.Same(t, "by default", s.sweep("--min-age=0s").exits(0).report().Summary.Results, map[string]int{})
	gatedFate, left := "not-finished", []string{"gated", "kept", "suspended", "working"}
	if len(gated.Spec.Template.Spec.SchedulingGates) == 0 { // an API server before 1.27 drops them, and the pod only lacks a node
		gatedFate, left = "deleted", left[1:]
	}
	expect.Same(t, "fates", s.sweep(pendingAtOnce...).exits(0).report().fates(), map[string]string{
		"refused": "deleted", "no-node": "deleted", "no-volume": "deleted",
		"suspended": "not-finished", "gated": gatedFate, "working": "not-finished", "kept": "protected",
	})
	s.hasJobs(left...)
	eventually(t, func() error {
		for _, pod := range s.listPods("job-name in (no-node,no-volume)") {
			if pod.DeletionTimestamp == nil { // the stopped controller's finalizer holds it
				return fmt.Errorf("pod %s was left behind", pod.Name)
			}
		}
		return nil
	})
}

// No controller runs here, so the Jobs never change, and their preconditions cannot save them.
func TestAPendingJobThatStartsAfterThePlanSurvives(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "starts")
	s.job("still-pending")
	podless := s.job("gets-a-pod")
	waiting := s.pod(s.job("starts"), "a", fixture.Waiting("main", "ContainerCreating"))
	var once sync.Once
	proxy := startProxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/cronjobs") { // the plan's last read
			once.Do(func() {
				s.pod(podless, "a", fixture.Running("main", ago(0)))
				s.setStatus(waiting.Name, fixture.Running("main", ago(0)))
			})
		}
		server.ServeHTTP(w, r)
	})
	expect.Same(t, "fates", s.sweep(pendingAtOnce...).through(proxy).exits(0).report().fates(),
		map[string]string{"still-pending": "deleted", "gets-a-pod": "changed", "starts": "changed"})
	s.hasJobs("gets-a-pod", "starts")
}
