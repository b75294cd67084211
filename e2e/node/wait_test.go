//go:build e2e

package node

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

func TestWaitAnswersWithTheDecidingLog(t *testing.T) {
	t.Parallel()
	signal := func(s space, pod string) { s.signal(pod) }
	for name, c := range map[string]struct {
		script  string // what follows the line "started"
		changes []fixture.JobChange
		end     func(s space, pod string)
		code    int
		want    []string
	}{
		"a success that a TTL of 0 removes": {
			awaitSignal + "; echo done", []fixture.JobChange{withTTLOfZero}, signal, 0, []string{"succeeded", "  | started\n  | done\n"},
		},
		"a failure that a TTL of 0 removes": {
			awaitSignal + "; printf 'no newline'; exit 3", []fixture.JobChange{withTTLOfZero}, signal, 4, []string{"exited 3", "  | no newline\n"},
		},
		"work that exits 0 when its deadline kills it": {
			"trap 'echo stopping; exit 0' TERM; while true; do sleep 1; done", []fixture.JobChange{withDeadline(3600)},
			func(s space, _ string) { s.expireDeadline("j") }, 4, []string{"DeadlineExceeded", "  | stopping\n"},
		},
		"a failure behind a sidecar that never exits": {
			awaitSignal + "; echo broken; exit 2", []fixture.JobChange{withContainer("proxy", "sleep 9999")}, signal, 4, []string{"exited 2", "  | broken\n"},
		},
		"restarts up to the backoff limit": {
			"if [ -e /dev/shm/ran ]; then echo broken; exit 2; fi; touch /dev/shm/ran; " + awaitSignal + "; echo broken; exit 2",
			[]fixture.JobChange{withRetries(1, corev1.RestartPolicyOnFailure)}, signal, 4, []string{"BackoffLimitExceeded", "  | started\n"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSpace(t, "wait")
			s.job("j", "echo started; "+c.script, c.changes...)
			wait := s.jobsweep("wait", "j", "--sidecar", "proxy").start()
			shows(t, &wait.err, "Waiting for j")
			c.end(s, s.awaitLog("j", "started"))
			out := wait.exits(c.code).out.String()
			t.Logf("%s%s", &wait.err, out)
			expect.Contains(t, out, c.want...)
		})
	}
}

// pipelineStep is the script of docs/asking.md, as a CI system would run it for a Job that is created later.
func (s space) pipelineStep() *command {
	_, rest, _ := strings.Cut(string(expect.Must(os.ReadFile("../../docs/asking.md"))), "```sh\njobsweep wait")
	script, _, _ := strings.Cut(rest, "```")
	return program(s.t, "/bin/sh", "-ec", binary+" wait"+strings.Replace(script, "-n shop", "-n "+s.name, 1))
}

func TestThePipelineStepFollowsAJobThatComesAndGoes(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "step")
	step := s.pipelineStep().start()
	shows(t, &step.err, "to be created")
	const script = "if [ -e /dev/shm/ran ]; then echo again; " + awaitSignal + "; echo done; else touch /dev/shm/ran; echo broken; sleep 3; exit 2; fi"
	s.job("migrate", script, withTTLOfZero, withRetries(2, corev1.RestartPolicyOnFailure), func(job *batchv1.Job) {
		job.Spec.Template.Spec.InitContainers = []corev1.Container{shell("setup", "echo ready")}
	})
	shows(t, &step.err, "restart 1] again") // while it still runs
	s.signal(s.podsOf("migrate")[0].Name)
	expect.Contains(t, step.exits(0).out.String(), "migrate succeeded")
	t.Log(&step.err)
	expect.Same(t, "lines", regexp.MustCompile(`(?m)/[a-z]+( restart \d)?] .*`).FindAllString(step.err.String(), -1),
		[]string{"/setup] ready", "/main] broken", "/main restart 1] again", "/main restart 1] done"})
}

func TestWaitFollowsParallelPodsAndRetries(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "follow")
	s.job("j", "seq 1 3000; exit $JOB_COMPLETION_INDEX", withRetries(1, corev1.RestartPolicyNever), func(job *batchv1.Job) {
		job.Spec.CompletionMode, job.Spec.Completions, job.Spec.Parallelism = new(batchv1.IndexedCompletion), new(int32(2)), new(int32(2))
	})
	wait := s.jobsweep("wait", "j", "--follow", "-o", "json").exits(4)
	expect.Same(t, "stdout is JSON", json.Valid([]byte(wait.out.String())), true)
	got, want := map[string]string{}, map[string]string{}
	for _, line := range regexp.MustCompile(`(?m)^\[(.+)/main] (.*\n)`).FindAllStringSubmatch(wait.err.String(), -1) {
		got[line[1]] += line[2]
	}
	for _, pod := range s.podsOf("j") {
		want[pod.Name] = s.kubectl("logs", pod.Name).exits(0).out.String()
	}
	expect.Same(t, "pods", len(want), 3)
	expect.Same(t, "logs", got, want)
}

func TestWaitFailsFastWithKubernetesOwnReason(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*corev1.PodSpec){
		"ErrImageNeverPull": func(pod *corev1.PodSpec) {
			pod.Containers[0].Image, pod.Containers[0].ImagePullPolicy = "busybx:local", corev1.PullNever
		},
		"Insufficient memory": func(pod *corev1.PodSpec) {
			pod.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Ti")}
		},
		`serviceaccount "missing" not found`: func(pod *corev1.PodSpec) { pod.ServiceAccountName = "missing" },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			s := newSpace(t, "blocked")
			s.job("j", "true", func(job *batchv1.Job) { change(&job.Spec.Template.Spec) })
			out := s.jobsweep("wait", "j", "--blocked-timeout=20s").exits(6).out.String()
			expect.Contains(t, strings.Join(strings.Fields(out), " "), "it is blocked", want)
		})
	}
}

func TestLogsOfACronJobAndACopyThatBelongsToNobody(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "copy")
	s.kubectl("create", "cronjob", "nightly", "--image=busybox:local", "--schedule=0 0 1 1 *", "--", "seq", "1", "100").exits(0)
	s.kubectl("create", "job", "run", "--from=cronjob/nightly").exits(0)
	s.job("helm", "true", func(job *batchv1.Job) { job.Annotations = map[string]string{"meta.helm.sh/release-name": "shop"} })
	s.awaitFinished("run", "helm")
	expect.Same(t, "log", s.jobsweep("logs", "cronjob/nightly", "--tail", "2").exits(0).out.String(), "99\n100\n")

	create := s.kubectl("create", "-f", "-")
	create.Stdin = strings.NewReader(s.jobsweep("manifest", "helm", "--name", "copy").exits(0).out.String())
	create.exits(0)
	s.jobsweep("wait", "copy").exits(0)
	s.jobsweep("--succeeded-after=0s", "--min-age=0s").exits(0)
	expect.Same(t, "Jobs", s.jobNames(), []string{"helm"})
}
