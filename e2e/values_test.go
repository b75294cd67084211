//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/jobsweep/jobsweep/internal/expect"
)

func render(t *testing.T, values, template string, more ...string) *command {
	return tool(t, "helm", append([]string{"template", "jobsweep", chart, "-n", "ops", "-f", valuesFile(t, values), "-s", "templates/" + template}, more...)...)
}

func renderPod(t *testing.T, values string, more ...string) corev1.PodSpec {
	var cron batchv1.CronJob
	check(yaml.UnmarshalStrict([]byte(render(t, values, "cronjob.yaml", more...).exits(0).out.String()), &cron))
	return cron.Spec.JobTemplate.Spec.Template.Spec
}

func TestChartRendersOnlyWhatTheUserSet(t *testing.T) {
	t.Parallel()
	always := []string{"--all-namespaces", "--log-format=json", "--output=none"}
	for values, want := range map[string][]string{
		"{}":                                       nil,
		"policy: {defaults: {failedAfter: 30d}}":   {"--policy=/etc/jobsweep/policy.yaml"},
		"{keepLast: 0, qps: 0, maxDeletions: 0}":   {"--keep-last=0", "--max-deletions=0", "--qps=0"},
		"{maxDeletions: 1000000, qps: 0.5}":        {"--max-deletions=1000000", "--qps=0.5"},
		"{includeRerunnable: false, minAge: null}": {"--include-rerunnable=false"},
	} {
		args := renderPod(t, values).Containers[0].Args
		expect.Same(t, values, slices.Sorted(slices.Values(args)), slices.Sorted(slices.Values(append(want, always...))))
	}
}

func TestEverySettingIsReachableFromValues(t *testing.T) {
	t.Parallel()
	const everything = `{kind: Deployment, namespaces: [a], excludeNamespaces: ["kube-*"], selector: "a in (b,c)", succeededAfter: 1D, failedAfter: 2w,
  disputedAfter: never, minAge: 1m, stuckAfter: 1d12h, orphanPodsAfter: 1h, keepLast: 1, keepAtMost: 2, groupBy: app, maxDeletions: 3, includeRerunnable: true,
  sidecars: [proxy], policy: {defaults: {keepLast: 1}}, qps: 5, concurrency: 2, timeout: 1m, requestTimeout: 5s, logLevel: debug,
  archive: {enabled: true, logLimit: 1Gi, s3: {url: "s3://a/b", endpoint: "http://127.0.0.1:1"}}, metrics: {pushgateway: {url: "http://127.0.0.1:1"}}}`
	rendered := render(t, everything, "deployment.yaml").exits(0).out.String() + render(t, "dryRun: true", "cronjob.yaml").exits(0).out.String()
	noUseInAPod := []string{"filename", "now", "yes", "kubeconfig", "context"}
	flags := regexp.MustCompile(`(?m)^  (?:-\w,|   ) --([a-z-]+)`).FindAllStringSubmatch(jobsweep(t, "--help").exits(0).out.String(), -1)
	if len(flags) < 30 {
		t.Fatalf("found only %d flags in the help", len(flags))
	}
	for _, flag := range flags {
		if !slices.Contains(noUseInAPod, flag[1]) && !regexp.MustCompile("- '?--"+flag[1]+"[=\n]").MatchString(rendered) {
			t.Errorf("no value gives --%s", flag[1])
		}
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"kind: Cronjob": "kind", "dryrun: true": "dryrun", `dryRun: "false"`: "dryRun", "rbac: {deletePod: true}": "deletePod",
		"failedAfter: 30": "failedAfter", `failedAfter: "30"`: "failedAfter", "minAge: -1h": "minAge", `minAge: ""`: "minAge",
		"namespaces: [Team]": "namespaces", "schedule: hourly": "schedule", "keepAtMost: 0": "keepAtMost",
		"policy: {rules: [{name: a, mtch: {}}]}": "mtch", "policy: {defaults: {succeededAfter: soon}}": "succeededAfter",
		`archive: {s3: {url: "s3://a"}}`: "archive.enabled", "serviceAccount: {create: false}": "serviceAccount.name",
		"metrics: {serviceMonitor: {enabled: true}}": "Deployment", "metrics: {prometheusRule: {enabled: true}}": "pushgateway",
	} {
		expect.Contains(t, render(t, values, "cronjob.yaml").exits(1).err.String(), want)
	}
}

func TestChartLeavesIDsToOpenShift(t *testing.T) {
	t.Parallel()
	const values = "archive: {enabled: true}"
	pod := renderPod(t, values, "--api-versions", "security.openshift.io/v1")
	ids := []*int64{pod.SecurityContext.RunAsUser, pod.SecurityContext.RunAsGroup, pod.SecurityContext.FSGroup, pod.Containers[0].SecurityContext.RunAsUser}
	expect.Same(t, "IDs on OpenShift", ids, make([]*int64, len(ids)))
	expect.Same(t, "the archive's group elsewhere", renderPod(t, values).SecurityContext.FSGroup, new(int64(65532)))
}

func TestChartKeepsGoWithinTheMemoryLimit(t *testing.T) {
	t.Parallel()
	for limit, bytes := range map[string]int64{"256Mi": 256 << 20, "1.5Gi": 3 << 29, "500M": 500e6, "1000000000": 1e9} {
		env := renderPod(t, "resources: {limits: {memory: "+limit+"}}").Containers[0].Env
		expect.Same(t, limit, env, []corev1.EnvVar{{Name: "GOMEMLIMIT", Value: fmt.Sprint(bytes * 85 / 100)}})
	}
}

func TestChartInstallsUnderTheLongestReleaseName(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "long")
	tool(t, "helm", "install", strings.Repeat("a", 53), chart, "-n", s.name, "--set", "namespaces={"+s.name+"}").exits(0)
}
