package verdict_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobsweep/jobsweep/internal/expect"
	f "github.com/jobsweep/jobsweep/internal/fixture"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

func active(n int32) f.JobChange { return func(j *batchv1.Job) { j.Status.Active = n } }

func createdAt(at time.Time) f.PodChange {
	return func(p *corev1.Pod) { p.CreationTimestamp = metav1.NewTime(at) }
}

func unscheduled(reason string) f.PodChange {
	return func(p *corev1.Pod) {
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: reason}}
	}
}

// initContainer adds one named "setup", while the work waits for it.
func initContainer(state corev1.ContainerState, native bool) f.PodChange {
	return func(p *corev1.Pod) {
		p.Spec.InitContainers = []corev1.Container{{Name: "setup"}}
		if native {
			p.Spec.InitContainers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		p.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "setup", State: state}}
		f.Waiting("main", "PodInitializing")(p)
	}
}

var (
	running    = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	backingOff = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
)

// crashed gives the pod's first container, an init container if it has one, a previous run.
func crashed(exitCode int32, reason string) f.PodChange {
	return func(p *corev1.Pod) {
		status := &p.Status.ContainerStatuses[0]
		if len(p.Status.InitContainerStatuses) > 0 {
			status = &p.Status.InitContainerStatuses[0]
		}
		status.RestartCount, status.LastTerminationState.Terminated = 5, &corev1.ContainerStateTerminated{ExitCode: exitCode, Reason: reason}
	}
}

func TestWhatBlocksAnActiveJobAndWhetherItIsPending(t *testing.T) {
	creating := f.Waiting("main", "ContainerCreating")
	gates := []corev1.PodSchedulingGate{{Name: "example.com/quota"}}
	for _, c := range []struct {
		name             string
		job              job
		pod              []f.PodChange
		first            string // the first finding's code and part of its message
		blocked, pending bool
	}{
		{"no pod", nil, nil, "no-pod it has no pod", true, true},
		{"no node", nil, []f.PodChange{unscheduled("Unschedulable")}, "waiting-for-node", true, true},
		{"a volume never mounts", nil, []f.PodChange{creating}, "container-waiting pod job-0: container main is waiting (ContainerCreating)", true, true},
		{"a provider refuses the pod", nil, []f.PodChange{func(p *corev1.Pod) { p.Status.Reason = "ProviderFailed" }}, "pod-blocked pod job-0 is held up (ProviderFailed)", true, true},
		{"its node is lost", nil, []f.PodChange{creating, func(p *corev1.Pod) { p.Status.Reason = "NodeLost" }}, "pod-blocked", true, false},
		{"an init container crashes", job{restarting}, []f.PodChange{initContainer(backingOff, false), crashed(3, "Error")}, "crash-loop pod job-0: init container setup is waiting (CrashLoopBackOff) after 5 restarts; its last run exited 3", true, false},
		{"a native sidecar crashes", nil, []f.PodChange{initContainer(backingOff, true), crashed(137, "OOMKilled")}, "crash-loop pod job-0: native sidecar setup", true, false},
		{"a native sidecar never gets ready", nil, []f.PodChange{initContainer(running, true)}, "container-waiting", true, false},
		{"work was killed", job{second}, []f.PodChange{f.Exited("main", 137, end), exitReason("OOMKilled"), f.Running("second", end)}, "work-failed pod job-0 has not ended, although container main exited 137 (OOMKilled)", true, false},
		{"an init container runs", nil, []f.PodChange{initContainer(running, false)}, "in-progress", false, false},
		{"an init container has run", nil, []f.PodChange{initContainer(f.Exit(0, end), false)}, "container-waiting", true, false},
		{"work runs", nil, []f.PodChange{f.Running("main", end)}, "in-progress", false, false},
		{"a pod's phase is unknown", nil, []f.PodChange{f.Phase(corev1.PodUnknown)}, "in-progress", false, false},
		{"a pod is being deleted", nil, []f.PodChange{creating, deletedAt(end)}, "pod-terminating", true, false},
		{"a gated pod", nil, []f.PodChange{func(p *corev1.Pod) { p.Spec.SchedulingGates = gates }}, "waiting-for-node pod job-0 is waiting for a node, behind a scheduling gate", false, false},
		{"a pod that says it is gated", nil, []f.PodChange{unscheduled(corev1.PodReasonSchedulingGated)}, "waiting-for-node", false, false},
		{"a gated template", job{func(j *batchv1.Job) { j.Spec.Template.Spec.SchedulingGates = gates }}, nil, "no-pod", true, false},
		{"suspended", job{func(j *batchv1.Job) { j.Spec.Suspend = new(true) }}, nil, "suspended", false, false},
		{"run elsewhere", job{func(j *batchv1.Job) { j.Spec.ManagedBy = new("example.com/other") }}, nil, "managed-elsewhere", false, false},
		{"an active pod that is not seen", job{active(2)}, []f.PodChange{creating}, "container-waiting", true, false},
		{"a try was counted", job{func(j *batchv1.Job) { j.Status.Failed = 1 }}, nil, "no-pod", true, false},
		{"a try is about to be counted", job{func(j *batchv1.Job) {
			j.Status.UncountedTerminatedPods = &batchv1.UncountedTerminatedPods{Failed: []types.UID{"gone"}}
		}}, nil, "no-pod", true, false},
		{"it is about to fail", job{f.Condition(batchv1.JobFailureTarget, "", now)}, nil, "condition-missing", false, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			var ps pods
			if c.pod != nil {
				ps = pods{append(c.pod, createdAt(end))}
			}
			v := resolve(c.job, ps)
			expect.Same(t, "state", v.State, verdict.Active)
			expect.Contains(t, fmt.Sprint(v.Findings[0].Code, " ", v.Findings[0].Message), c.first)
			expect.Same(t, "blocked", !v.BlockedSince.IsZero(), c.blocked)
			expect.Same(t, "pending", !v.PendingSince.IsZero(), c.pending)
		})
	}
}

func TestTheDecidingRun(t *testing.T) {
	earlier, later := end.Add(-time.Minute), end.Add(5*time.Second)
	for _, c := range []struct {
		name string
		job  job
		pods pods
		want string // the pod, container, exit code and reason, and the first finding
	}{
		{"a success", job{complete}, pods{{f.Ended(1, earlier)}, {success}}, "job-1 main 0 Completed earlier-try"},
		{"only an earlier try is left", job{complete}, pods{{failure}}, "job-0 main none  successful-pod-gone"},
		{"the last try, of another kind than the first", job{backoff}, pods{{f.Ended(1, earlier), f.Exited("proxy", 0, earlier)}, {f.Ended(137, end), exitReason("OOMKilled")}}, "job-1 main 137 OOMKilled work-failed"},
		{"the last try never ran", job{backoff}, pods{{f.Ended(1, earlier)}, {createdAt(end), f.Phase(corev1.PodFailed), evicted}}, "job-1 main none  pod-failed"},
		{"not a pod killed because of it", job{backoff}, pods{{f.Ended(2, end)}, {f.Ended(143, later), deletedAt(later)}}, "job-0 main 2 Error work-failed"},
		{"an init container", job{backoff}, pods{{initContainer(f.Exit(3, end), false), f.Phase(corev1.PodFailed)}}, "job-0 setup 3 Error pod-failed"},
		{"a crash loop", job{restarting}, pods{{f.State("main", backingOff), crashed(137, "OOMKilled")}}, "job-0 main 137 OOMKilled crash-loop"},
		{"an invented exit code", job{backoff}, pods{{f.Ended(137, end), exitReason("ContainerStatusUnknown")}}, "job-0 main none ContainerStatusUnknown pod-failed"},
		{"no image", nil, pods{{f.Waiting("main", "ErrImagePull")}}, "job-0 main none ErrImagePull cannot-start"},
	} {
		t.Run(c.name, func(t *testing.T) {
			v, code := resolve(c.job, c.pods), "none"
			if v.ExitCode != nil {
				code = fmt.Sprint(*v.ExitCode)
			}
			expect.Same(t, "run", fmt.Sprintf("%s %s %s %s %s", v.Pod, v.Container, code, v.ContainerReason, v.Findings[0].Code), c.want)
			expect.Same(t, "start", v.StartedAt, earlier)
		})
	}
}

func TestResolveEarly(t *testing.T) {
	proxy, done, broken := f.Running("proxy", end), f.Exited("main", 0, now), f.Exited("main", 1, now)
	native := initContainer(running, true)
	for _, c := range []struct {
		name string
		job  job
		pods pods
		want string
	}{
		{"the work succeeded", nil, pods{{done, proxy}}, "succeeded condition-missing"},
		{"after a failed try", nil, pods{{failure}, {done, proxy}}, "succeeded condition-missing"},
		{"the work failed", nil, pods{{broken, proxy}}, "failed work-failed"},
		{"long ago", nil, pods{{f.Exited("main", 1, end), proxy}}, "failed work-failed"},
		{"it will restart", job{restarting}, pods{{broken, proxy}}, "active in-progress"},
		{"a native sidecar is stopping, and a retry may follow", nil, pods{{native, broken}}, "active sidecar-running"},
		{"a native sidecar is stopping after a success", nil, pods{{native, done}}, "succeeded condition-missing"},
		{"more completions are needed", job{counted(0, 2)}, pods{{done, proxy}}, "active sidecar-running"},
		{"another pod still works", nil, pods{{broken, proxy}, {f.Running("main", end)}}, "active work-failed"},
		{"another pod is not seen yet", job{active(2)}, pods{{broken, proxy}}, "active sidecar-running"},
		{"the pod is being evicted", nil, pods{{broken, proxy, disrupted}}, "active sidecar-running"},
		{"the pod is being deleted", nil, pods{{broken, proxy, deletedAt(now)}}, "active sidecar-running"},
		{"between retries", nil, pods{{f.Ended(1, now)}}, "active in-progress"},
		{"Kubernetes has finished it", job{backoff}, pods{{failure}}, "failed work-failed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			v := resolveWith(verdict.ResolveEarly, c.job, c.pods)
			expect.Same(t, fmt.Sprint(v.Findings), summary(v), c.want)
			if v.State.Finished() {
				expect.Same(t, "the exit code agrees", *v.ExitCode == 0, v.State == verdict.Succeeded)
			}
		})
	}
}

func TestConcernsAreOrderedByHarm(t *testing.T) {
	succeeded, creating := f.Phase(corev1.PodSucceeded), f.Waiting("main", "ContainerCreating")
	above := math.MaxInt
	for _, c := range []struct {
		name string
		job  job
		pods pods
		lead verdict.Code
	}{
		{"a false success", job{complete}, pods{{failure, succeeded}}, "work-failed"},
		{"a doubtful success", job{complete}, pods{{success, evicted}}, "pod-interrupted"},
		{"a hidden failure", job{backoff, counted(1, 2)}, pods{{failure, f.Exited("proxy", 0, end)}}, "sidecar-hides-failure"},
		{"stuck", nil, pods{{f.Waiting("main", "ErrImagePull")}}, "cannot-start"},
		{"blocked for days", nil, pods{{creating, createdAt(end)}}, "container-waiting"},
		{"partly done", job{backoff, counted(1, 2)}, pods{{failure}}, "partial-completions"},
		{"no finish time", job{f.Condition(batchv1.JobComplete, "", time.Time{})}, nil, "finish-time-estimated"},
		{"only a failed try is left", job{complete}, pods{{failure}}, "successful-pod-gone"},
	} {
		t.Run(c.name, func(t *testing.T) {
			rank, lead := resolve(c.job, c.pods).Concern(now)
			expect.Same(t, "lead", lead.Code, c.lead)
			if rank <= 0 || rank >= above {
				t.Errorf("rank %d, want one between 0 and %d", rank, above)
			}
			above = rank
		})
	}
	for name, v := range map[string]verdict.Verdict{
		"a plain success":             resolve(job{complete}, pods{{success}}),
		"a plain failure":             resolve(job{backoff}, pods{{failure}}),
		"long-running work":           resolve(nil, pods{{f.Running("main", end), createdAt(end)}}),
		"an old Job's new pod starts": resolve(nil, pods{{failure}, {creating, createdAt(now.Add(-time.Minute))}}),
	} {
		t.Run(name, func(t *testing.T) {
			rank, _ := v.Concern(now)
			expect.Same(t, "rank", rank, 0)
		})
	}
}

func TestTheFailureThatEndedAJobIsNotCalledInterrupted(t *testing.T) {
	v := resolve(job{backoff}, pods{{failure, deletedAt(end.Add(time.Second))}}) // as a TTL of 0 leaves it
	expect.Same(t, "finding", v.Findings[0].Message, "pod job-0: container main exited 1 (Error)")
}
