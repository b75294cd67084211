//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

func TestNothingRunsAgainOnceItsPodsAreDeleted(t *testing.T) {
	s := newSpace(t, "gitops")
	for _, name := range []string{"succeeds", "fails", "disputed", "half-done"} {
		s.job(name, fixture.Annotated("meta.helm.sh/release-name", "shop"), func(job *batchv1.Job) {
			job.Spec.BackoffLimit, job.Spec.Completions, job.Spec.Parallelism = new(int32(0)), new(int32(2)), new(int32(2))
		})
	}
	controller := must(plane.Controllers("job"))
	defer func() { controller.Stop() }()
	succeeded := fixture.Ended(0, time.Now())
	for name, second := range map[string][]fixture.PodChange{
		"succeeds": {succeeded}, "fails": {fixture.Ended(3, time.Now())},
		"disputed": {fixture.Ended(1, time.Now()), fixture.Phase("Succeeded")}, "half-done": {fixture.Running("main", time.Now())},
	} {
		pods := s.pending(name, 2)
		s.setStatus(pods[0], succeeded)
		s.setStatus(pods[1], second...)
	}
	s.awaitCondition("succeeds", batchv1.JobComplete)
	s.awaitCondition("disputed", batchv1.JobComplete)
	s.awaitCondition("fails", batchv1.JobFailed)
	time.Sleep(time.Second) // ages are whole seconds
	verdicts := func() (all []string) {
		for _, i := range s.sweep("--dry-run").exits(0).report().Items {
			all = append(all, fmt.Sprint(i.Name, i.State, i.Reported, i.Disputed, i.Reason))
		}
		return all
	}
	before := verdicts()

	// The chart's Role must be enough.
	const values = "{namespaces: [%s], deleteRerunnablePods: true, succeededAfter: 0s, failedAfter: 0s, minAge: 0s}"
	install(t, s, fmt.Sprintf(values, s.name)).command().exits(0)

	// A new controller syncs every Job, and has done so by the time that it gives a later one a pod.
	controller.Stop()
	controller = must(plane.Controllers("job"))
	s.job("later")
	s.pending("later", 1)
	s.deleteJob("later", metav1.DeletePropagationBackground)
	pods := map[string]int{}
	for _, pod := range s.listPods("job-name notin (later)") {
		pods[pod.Labels["job-name"]]++
	}
	expect.Same(t, "pods", pods, map[string]int{"disputed": 2, "half-done": 2})
	expect.Same(t, "verdicts", verdicts(), before)
}
