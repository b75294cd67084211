//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/jobsweep/jobsweep/e2e/harness"
	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

// jobsForEveryValue are such that each value of TestARehearsalGivesTheReleasesOwnReport changes the report.
func (s space) jobsForEveryValue() {
	failed, group := fixture.Failed(batchv1.JobReasonBackoffLimitExceeded, ago(3*day)), fixture.Labelled("app", "a")
	for i := range 3 {
		s.job(fmt.Sprint("grouped-", i), group, fixture.Complete(ago(time.Duration(i+1)*time.Hour)))
	}
	s.job("resolved", group, failed)
	s.oldJob("helm", fixture.Annotated("meta.helm.sh/release-name", "shop"))
	s.oldJob("old")
	s.job("pending")
	s.job("short-lived", fixture.Complete(ago(time.Minute)), func(job *batchv1.Job) { job.Spec.TTLSecondsAfterFinished = new(int32(1800)) })
	s.pod(s.job("disputed", fixture.Complete(ago(2*day))), "a", fixture.Ended(1, ago(2*day)), fixture.Phase(corev1.PodSucceeded))
	withProxy := s.job("with-proxy", failed, func(job *batchv1.Job) {
		pod := &job.Spec.Template.Spec
		pod.Containers = append(pod.Containers, corev1.Container{Name: "proxy", Image: "proxy"})
	})
	s.pod(withProxy, "a", fixture.Exited("proxy", 1, ago(3*day)), fixture.Ended(0, ago(3*day)), fixture.Phase(corev1.PodFailed))
	s.heldBySidecar("held")
	s.oldJob("orphaned")
	s.orphan("orphaned")
}

func TestARehearsalGivesTheReleasesOwnReport(t *testing.T) {
	t.Parallel()
	s, other := newSpace(t, "rehearse"), newSpace(t, "rehearse")
	s.jobsForEveryValue()
	other.oldJobs(1)
	seen := map[string]string{}
	plan := must(json.Marshal(s.sweep("--dry-run", "--max-deletions=1", "--show=deletions").exits(0).out.String()))
	const grouped, saves = "groupBy: app, ", "archive: {enabled: true"
	const loops = "kind: Deployment, schedule: '@every 1s', "
	for _, values := range []string{
		"dryRun: false", "excludeNamespaces: [" + other.name + "]", "selector: app=a", "succeededAfter: 90m", "failedAfter: 2d",
		"disputedAfter: 9d", "minAge: 11d", "stuckAfter: 1d", "pendingAfter: 1d", "orphanPodsAfter: 1d", "sidecars: [proxy]",
		grouped + "resolvedAfter: 1h", grouped + "keepLast: 1", grouped + "keepAtMost: 1", "maxDeletions: 1",
		"includeRerunnable: true", "deleteRerunnablePods: true", "plan: {report: " + string(plan) + "}",
		"policy: {defaults: {failedAfter: 1d}, rules: [{name: a, match: {names: [old]}, succeededAfter: never}]}",
		saves + "}",
		// Each of these takes away the warning that the archive alone gives, so another age makes its report unique.
		"failedAfter: 4d, " + loops + saves + ", when: finished}",
		"failedAfter: 5d, " + loops + saves + "}, watch: {enabled: true}",
		"failedAfter: 6d, " + saves + ", content: none}",
	} {
		all := fmt.Sprintf("{namespaces: [%s, %s], %s}", s.name, other.name, values)
		r := install(t, s, all)
		check(plane.AwaitRight(t.Context(), r.user, other.name, "list", "jobs"))
		own := r.reportOfOnePass()
		for _, source := range []string{"--values=" + valuesFile(t, all), "--installed=" + r.name + "/jobsweep"} {
			expect.Same(t, source+" with "+values, firstReport(jobsweep(t, source, "--dry-run", "-o=json").exits(0)), own)
		}
		expect.Same(t, "values with the same report as "+values, seen[own], "")
		seen[own] = values
	}
}

// reportOfOnePass is a dry run with the release's own arguments and rights. It stops a Deployment after its first pass.
func (r release) reportOfOnePass() string {
	if r.pod.Spec.RestartPolicy == corev1.RestartPolicyNever {
		return firstReport(r.command("--dry-run", "-o=json").exits(0))
	}
	loop := r.command("--dry-run", "-o=json", "--metrics-address="+harness.Loopback(harness.FreePort())).start()
	shows(r.t, &loop.out, `"summary"`)
	check(loop.Process.Signal(os.Interrupt))
	_ = loop.Wait() // its exit code depends on whether a pass was under way
	return firstReport(loop)
}

// firstReport leaves out the first line, which has the time.
func firstReport(c *command) string {
	return regexp.MustCompile(`(?s)"items".*?"summary":[^\n]*`).FindString(c.out.String())
}
