//go:build e2e

package node

import (
	"fmt"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

const untilTerminated = "trap 'exit 0' TERM; echo started; sleep 9999 & wait"

func withPodSpec(change func(*corev1.PodSpec)) fixture.JobChange {
	return func(job *batchv1.Job) { change(&job.Spec.Template.Spec) }
}

func TestVerdictsOfRealJobs(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "verdicts")
	cases := []struct {
		name, script string
		change       fixture.JobChange
		state        string
		evidence     []string // parts of the findings' codes and messages
	}{
		{name: "success", script: "true", state: "succeeded", evidence: []string{"reported-complete"}},
		{name: "failure", script: "exit 3", state: "failed", evidence: []string{"work-failed", "exited 3"}},
		{
			name: "sidecar-hides-failure", script: "exit 1", change: withContainer("a-proxy", "true"),
			state: "failed", evidence: []string{"sidecar-hides-failure"},
		},
		{
			name: "native-sidecar-is-killed", script: "true", state: "succeeded", evidence: []string{"reported-complete"},
			change: withPodSpec(func(pod *corev1.PodSpec) {
				sidecar := shell("mesh", "sleep 9999")
				sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
				pod.InitContainers, pod.TerminationGracePeriodSeconds = []corev1.Container{sidecar}, new(int64(1))
			}),
		},
		{
			name: "init-container-fails", script: "true", state: "failed", evidence: []string{"pod-failed", "setup"},
			change: withPodSpec(func(pod *corev1.PodSpec) { pod.InitContainers = []corev1.Container{shell("setup", "exit 2")} }),
		},
		{
			name: "backoff-under-on-failure", script: "exit 1", change: withRetries(1, corev1.RestartPolicyOnFailure),
			state: "failed", evidence: []string{"BackoffLimitExceeded"},
		},
		{
			name: "out-of-memory", script: "sleep 5; exec dd if=/dev/zero of=/dev/null bs=200M count=1", state: "failed", evidence: []string{"OOMKilled"},
			change: withPodSpec(func(pod *corev1.PodSpec) {
				pod.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("32Mi")}
			}),
		},
	}
	for _, c := range cases {
		if c.change == nil {
			s.job(c.name, c.script)
		} else {
			s.job(c.name, c.script, c.change)
		}
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			s := space{t, s.name}
			s.awaitFinished(c.name)
			got := s.judge(c.name)
			expect.Same(t, "state", got.State, c.state)
			expect.Same(t, "disputed", got.Disputed, false)
			expect.Contains(t, fmt.Sprint(got.Findings), c.evidence...)
		})
	}
}

// judge is a dry run's item for a Job, with "a-proxy" named as a sidecar.
func (s space) judge(job string) item {
	s.t.Helper()
	return s.jobsweep("--dry-run", "--sidecar=a-proxy", "-o", "json").exits(0).report().item(job)
}

func TestWorkThatExitsZeroWhenItsDeadlineKillsItHasFailed(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "trap")
	// The finalizer keeps the pod, and so the misleading evidence, after the controller has deleted it.
	s.job("trap", untilTerminated, func(job *batchv1.Job) { job.Spec.Template.Finalizers = []string{"example.com/hold"} })
	s.awaitLog("trap", "started")
	s.expireDeadline("trap")
	s.awaitFinished("trap")
	eventually(t, func() error {
		if pod := s.podsOf("trap")[0]; pod.Status.Phase != corev1.PodSucceeded || *pod.DeletionGracePeriodSeconds != 0 {
			return fmt.Errorf("the kubelet has not finished with the pod: %+v", pod.Status)
		}
		return nil
	})
	// A deadline of a day puts the exit in time, so only the order of the Job's failure and the exit tells the truth.
	s.kubectl("patch", "job", "trap", "-p", `{"spec": {"activeDeadlineSeconds": 86400}}`).exits(0)

	got := s.judge("trap")

	expect.Same(t, "state", got.State, "failed")
	expect.Contains(t, fmt.Sprint(got.Findings), "DeadlineExceeded")
}

func TestActiveJobsSayWhatBlocksThem(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "blocked")
	s.job("sidecar-running", "true", withContainer("a-proxy", untilTerminated))
	s.job("cannot-start", "true", withPodSpec(func(pod *corev1.PodSpec) {
		pod.Containers[0].Image, pod.Containers[0].ImagePullPolicy = "missing:local", corev1.PullNever
	}))
	s.job("waiting-for-node", "true", withPodSpec(func(pod *corev1.PodSpec) { pod.NodeSelector = map[string]string{"gpu": "yes"} }))
	for _, finding := range []string{"sidecar-running", "cannot-start", "waiting-for-node"} {
		t.Run(finding, func(t *testing.T) {
			s := space{t, s.name}
			eventually(t, func() error {
				if got := s.judge(finding); got.State != "active" || !got.hasFinding(finding) {
					return fmt.Errorf("the verdict is %+v", got)
				}
				return nil
			})
		})
	}
}
