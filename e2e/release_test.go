//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/jobsweep/jobsweep/e2e/harness"
	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

// renderedRelease is a release of which only the ConfigMaps are installed, which is much faster. It has every right.
func renderedRelease(t *testing.T, file string) release {
	r := release{space: newSpace(t, "release"), token: plane.Config.BearerToken}
	manifests := tool(t, "helm", "template", "jobsweep", chart, "-n", r.name, "-f", file).exits(0).out.String()
	for manifest := range strings.SplitSeq(manifests, "\n---\n") {
		decoded, _, err := scheme.Codecs.UniversalDeserializer().Decode([]byte(manifest), nil, nil)
		check(err)
		switch object := decoded.(type) {
		case *corev1.ConfigMap:
			must(plane.Admin.CoreV1().ConfigMaps(r.name).Create(t.Context(), object, metav1.CreateOptions{}))
		case *batchv1.CronJob:
			r.pod = object.Spec.JobTemplate.Spec.Template
		case *appsv1.Deployment:
			r.pod = object.Spec.Template
		}
	}
	return r
}

// firstReport is the report of the release's own pass, as a dry run.
func (r release) firstReport() string {
	if r.pod.Spec.RestartPolicy == corev1.RestartPolicyNever {
		return r.command("--dry-run", "-o", "json").exits(0).out.String()
	}
	run := r.command("--dry-run", "-o", "json", "--metrics-address", harness.Loopback(harness.FreePort())).start()
	shows(r.t, &run.out, `"summary":`)
	return strings.SplitAfter(run.out.String(), "}\n")[0]
}

// timeless drops the one field in which two reports on an idle cluster differ.
func timeless(report string) string {
	return regexp.MustCompile(`"now":"[^"]*"`).ReplaceAllString(report, "")
}

// everyKindOfJob gives each setting something to change.
func (s space) everyKindOfJob() {
	ours := fixture.Labelled("app", s.name)
	failed := fixture.Failed(batchv1.JobReasonBackoffLimitExceeded, ago(2*day))
	s.oldJob("first", ours)
	s.oldJob("from-helm", fixture.Annotated("meta.helm.sh/release-name", "shop"))
	s.oldJob("orphaned")
	s.orphan("orphaned")
	s.heldBySidecar("stuck")
	s.job("never-started")
	s.job("disputed", failed, func(job *batchv1.Job) { job.Status.Succeeded = 1 })
	s.job("brief", fixture.Complete(ago(time.Hour)), func(job *batchv1.Job) { job.Spec.TTLSecondsAfterFinished = new(int32(60)) })
	s.job("lasting", fixture.Complete(ago(time.Hour)), func(job *batchv1.Job) { job.Spec.TTLSecondsAfterFinished = new(int32(9000)) })
	s.job("broken", ours, failed)
	s.job("mended", ours, fixture.Complete(ago(2*time.Hour)))
	s.job("latest", ours, fixture.Complete(ago(time.Hour)))
	twoContainers := s.job("logged", fixture.Complete(longAgo), func(job *batchv1.Job) {
		job.Spec.Template.Spec.Containers = append(job.Spec.Template.Spec.Containers, corev1.Container{Name: "logger", Image: "example"})
	})
	s.pod(twoContainers, "a", fixture.Exited("logger", 1, longAgo), fixture.Ended(0, longAgo))
}

func TestValuesAndTheConfigMapGiveTheReportOfTheReleasesOwnPass(t *testing.T) {
	t.Parallel()
	s, other := newSpace(t, "rehearsed"), newSpace(t, "other")
	s.everyKindOfJob()
	other.oldJob("elsewhere", fixture.Labelled("app", s.name))
	both := fmt.Sprintf("namespaces: [%s, %s]\n", s.name, other.name)
	const loop, grouped = "kind: Deployment\nschedule: '@every 1s'\n", "groupBy: app\n"
	const archived = "archive: {enabled: true}\n"
	plan := fmt.Sprintf("plan: {report: %q}", other.sweep("--dry-run").exits(0).out.String())

	// Each case must give another report than its base, or it would prove nothing about its value.
	for _, c := range []struct{ base, value string }{
		{"selector: app=" + s.name + "\n", "namespaces: [" + s.name + "]"},
		{both, "excludeNamespaces: [other-*]"},
		{both, "selector: app=" + s.name},
		{both, "succeededAfter: 30d"},
		{both, "failedAfter: 1d"},
		{both, "disputedAfter: never"},
		{both, "minAge: 20d"},
		{both, "stuckAfter: 1d"},
		{both, "pendingAfter: 1d"},
		{both, "orphanPodsAfter: 1d"},
		{both, "sidecars: [logger]"},
		{both, "maxDeletions: 0"},
		{both, "includeRerunnable: true"},
		{both, "deleteRerunnablePods: true"},
		{both, "policy: {defaults: {minAge: 20d}, rules: [{name: a, match: {names: [first]}, succeededAfter: never}]}"},
		{both, plan},
		{both + grouped, "resolvedAfter: 1h"},
		{both + grouped, "keepLast: 1"},
		{both + grouped + "policy: {defaults: {keepAtMost: 1}}\n", "keepAtMost: off"},
		{both + "keepAtMost: 1\n", grouped},
		{both, archived},
		{both + archived, "dryRun: true"},
		{both + archived, loop},
		{both + archived + loop, "watch: {enabled: true}"},
		{both + "archive:\n  enabled: true\n", "  when: finished"},
		{both + "archive:\n  enabled: true\n", "  content: none"},
	} {
		t.Run(fmt.Sprintf("%.30s", c.value), func(t *testing.T) {
			t.Parallel()
			rehearse := func(flag, source string) string {
				return timeless(jobsweep(t, "--dry-run", "-o", "json", flag, source).exits(0).out.String())
			}
			file := valuesFile(t, c.base+c.value)
			r := renderedRelease(t, file)
			own := timeless(r.firstReport())
			expect.Same(t, "with --values", rehearse("--values", file), own)
			expect.Same(t, "with --installed", rehearse("--installed", r.name+"/jobsweep"), own)
			if rehearse("--values", valuesFile(t, c.base)) == own {
				t.Errorf("the value changes nothing in:\n%s", own)
			}
		})
	}
}

func TestOnlyReadersGetAReleasesSettingsAndThoseHoldNoSecret(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "tenant")
	s.oldJobs(1)
	tenant := s.user("list", "list")
	r := install(t, s, fmt.Sprintf(`{namespaces: [%[1]s], succeededAfter: 30d, rbac: {readers: [{kind: User, name: %[1]s}]},
  metrics: {pushgateway: {url: "http://me:hunter2@127.0.0.1:1"}}, extraArgs: [--token=hunter2],
  extraEnv: [{name: JOBSWEEP_QPS, value: hunter2}]}`, s.name))
	installed := "--installed=" + r.name + "/jobsweep"
	expect.Contains(t, r.notes, strings.Replace(installed, "=", " ", 1))
	eventually(t, func() error { return jobsweep(t, "--dry-run", installed, tenant).Run() })

	run := jobsweep(t, "--dry-run", "-o", "json", installed, tenant).exits(0)
	expect.Same(t, "fates", run.report().fates(), map[string]string{"old-000": "not-due"})
	expect.Contains(t, run.err.String(), "extraArgs, extraEnv JOBSWEEP_QPS")
	expect.Contains(t, jobsweep(t, "--dry-run", installed, "--as=stranger").exits(1).err.String(), "rbac.readers")
	expect.Contains(t, jobsweep(t, "--dry-run", installed+"x").exits(1).err.String(), "there is no ConfigMap")
	expect.Contains(t, tool(t, "kubectl", "get", "configmap", "other", "-n", r.name, tenant).exits(1).err.String(), "Forbidden")
	written := tool(t, "kubectl", "get", "configmap", "jobsweep", "-n", r.name, "-o", "yaml", tenant).exits(0).out.String()
	expect.Same(t, "a secret in the ConfigMap", strings.Contains(written, "hunter2"), false)
}
