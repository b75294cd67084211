//go:build linux

package main

import (
	"errors"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobsweep/jobsweep/e2e/harness"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

const (
	backlog = 2000
	// ttlSample is how long the TTL controller is watched. Its time is extrapolated from that.
	ttlSample = time.Minute
)

func (b *bench) delete(plane *harness.ControlPlane) {
	b.loadBystanders(plane, backlog)
	check(plane.Grant(b.ctx, "no-pod-deletes", "", harness.Rule("jobs", "list", "delete"), harness.Rule("pods", "list"), harness.Rule("namespaces", "list")))
	must(plane.Controllers("garbagecollector"))
	admin, proxy := kubeconfig(plane.Kubeconfig), must(plane.StartProxy(nil))
	defer proxy.Close()

	runs := alternate(5,
		func() sample {
			s, _ := b.purge(plane, func() sample { return b.sweep(admin, backlog, "--qps=0") })
			return s
		},
		func() sample {
			s, _ := b.purge(plane, func() sample { return b.run(admin, b.bare, "delete") })
			return s
		})
	paced, pacedWait := b.purge(plane, func() sample { return b.sweep(kubeconfig(proxy.Kubeconfig), backlog) })
	slow, slowWait := b.purge(plane, func() sample { return b.sweep(admin, backlog, "--as=no-pod-deletes") })
	ttl := b.ttlController(plane)

	const faster = "as fast as the TTL controller"
	waited := func(d time.Duration) string {
		return fmt.Sprintf("an unrelated cascading delete then takes %.2f s", d.Seconds())
	}
	heading("Until 2,000 Jobs and their pods are gone")
	row("`jobsweep -A --qps 0`", runs[0], ratio(runs[0], runs[1], "the bare client"), ratio(ttl, runs[0], faster), runs[0].load())
	row("bare client", runs[1], ratio(ttl, runs[1], faster), runs[1].load())
	row("`jobsweep -A`", series{paced}, ratio(ttl, series{paced}, faster), fmt.Sprint(len(proxy.Requests()), " requests"), waited(pacedWait))
	row("the same, with no right to delete pods", series{slow}, ratio(ttl, series{slow}, faster), waited(slowWait))
	row("Kubernetes' TTL controller", ttl, "extrapolated from its first minute")
}

// purge loads a backlog, and times a cleaner until the last pod is gone. As
// the cleaner exits, it also times the garbage collector on an unrelated Job.
func (b *bench) purge(plane *harness.ControlPlane, cleaner func() sample) (s sample, unrelated time.Duration) {
	b.cascade(plane) // so that the garbage collector has caught up
	b.loadJobs(plane, backlog)
	s = cleaner()
	exited := time.Now()
	left := b.podsLeft(plane, "app.kubernetes.io/name=report")
	unrelated = b.cascade(plane)
	if left > 0 {
		b.awaitNoPods(plane, "app.kubernetes.io/name=report")
		s.took += time.Since(exited)
	}
	return s, unrelated
}

func (b *bench) cascade(plane *harness.ControlPlane) time.Duration {
	job := must(plane.CreateJob(b.ctx, fixture.Job(namespace(0), "unrelated")))
	must(plane.CreatePod(b.ctx, fixture.Pod(job, "a")))
	start := time.Now()
	check(plane.Admin.BatchV1().Jobs(job.Namespace).Delete(b.ctx, job.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
	b.awaitNoPods(plane, "job-name=unrelated")
	return time.Since(start)
}

func (b *bench) podsLeft(plane *harness.ControlPlane, selector string) int {
	return len(must(plane.Admin.CoreV1().Pods("").List(b.ctx, metav1.ListOptions{LabelSelector: selector})).Items)
}

func (b *bench) awaitNoPods(plane *harness.ControlPlane, selector string) {
	check(harness.Eventually(10*time.Minute, func() error {
		if b.podsLeft(plane, selector) > 0 {
			return errors.New("pods are left: " + selector)
		}
		return nil
	}))
}

// ttlController starts its clock at the first deleted pod, so that the controller's own start does not count.
func (b *bench) ttlController(plane *harness.ControlPlane) series {
	b.loadJobs(plane, backlog, func(job *batchv1.Job) { job.Spec.TTLSecondsAfterFinished = new(int32(0)) })
	must(plane.Controllers("ttl-after-finished"))
	before := backlog
	check(harness.Eventually(time.Minute, func() error {
		if before = b.podsLeft(plane, "job-name"); before == backlog {
			return errors.New("the TTL controller deletes nothing")
		}
		return nil
	}))
	time.Sleep(ttlSample)
	return series{{took: ttlSample * backlog / time.Duration(before-b.podsLeft(plane, "job-name"))}}
}
