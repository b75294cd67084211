package verdict_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/jobsweep/jobsweep/internal/expect"
	f "github.com/jobsweep/jobsweep/internal/fixture"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

const (
	ignore  = batchv1.PodFailurePolicyActionIgnore
	failJob = batchv1.PodFailurePolicyActionFailJob
	count   = batchv1.PodFailurePolicyActionCount
	in      = batchv1.PodFailurePolicyOnExitCodesOpIn
	notIn   = batchv1.PodFailurePolicyOnExitCodesOpNotIn
)

func failureRule(rule batchv1.PodFailurePolicyRule) f.JobChange {
	return func(j *batchv1.Job) {
		if j.Spec.PodFailurePolicy == nil {
			j.Spec.PodFailurePolicy = &batchv1.PodFailurePolicy{}
		}
		j.Spec.PodFailurePolicy.Rules = append(j.Spec.PodFailurePolicy.Rules, rule)
	}
}

func onExit(action batchv1.PodFailurePolicyAction, container *string,
	operator batchv1.PodFailurePolicyOnExitCodesOperator, code int32,
) f.JobChange {
	on := batchv1.PodFailurePolicyOnExitCodesRequirement{ContainerName: container, Operator: operator,
		Values: []int32{code}}
	return failureRule(batchv1.PodFailurePolicyRule{Action: action, OnExitCodes: &on})
}

func ignoreDisruption(status corev1.ConditionStatus) f.JobChange {
	on := []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget, Status: status}}
	return failureRule(batchv1.PodFailurePolicyRule{Action: ignore, OnPodConditions: on})
}

func failedByRule(message string) f.JobChange {
	return func(j *batchv1.Job) {
		f.Failed(batchv1.JobReasonPodFailurePolicy, end)(j)
		j.Status.Conditions[1].Message = message
	}
}

func failedIndexes(reason, list string) f.JobChange {
	return func(j *batchv1.Job) {
		f.Failed(reason, end)(j)
		indexed(j)
		j.Spec.Completions, j.Status.FailedIndexes = new(int32(3)), &list
	}
}

func TestWhichPodFailedTheJob(t *testing.T) {
	first, last := f.Ended(2, end.Add(-time.Minute)), f.Ended(75, end)
	byRule, byIndex := failedByRule(""), failedIndexes(batchv1.JobReasonFailedIndexes, "0")
	const exited = "Container main for pod ns/job-0 failed with exit code 2 matching FailJob rule at index 0"
	for _, c := range []struct {
		name    string
		job     job
		pods    pods
		want    string // the pod, container and exit code
		finding string // part of the first one
	}{
		{"no rule", job{backoff}, pods{{first}, {last}}, "job-1 main 75", "exited 75"},
		{"an ignored exit code", job{backoff, onExit(ignore, nil, in, 75)},
			pods{{first}, {last}}, "job-0 main 2", "exited 2"},
		{"all but one are ignored", job{backoff, onExit(ignore, nil, notIn, 2)},
			pods{{first}, {last}}, "job-0 main 2", "exited 2"},
		{"NotIn passes over exit 0", job{backoff, onExit(ignore, nil, notIn, 75)},
			pods{{last, f.Exited("proxy", 0, end)}}, "job-0 main 75", "exited 75"},
		{"a rule for another container", job{backoff, onExit(ignore, new("proxy"), in, 75)},
			pods{{first}, {last}}, "job-1 main 75", "exited 75"},
		{"the first rule wins", job{backoff, onExit(count, nil, in, 75), ignoreDisruption("")},
			pods{{first}, {last, disrupted}}, "job-1 main 75", "exited 75"},
		{"an ignored disruption", job{backoff, ignoreDisruption("")},
			pods{{first}, {last, disrupted}}, "job-0 main 2", "exited 2"},
		{"a condition of another status", job{backoff, ignoreDisruption(corev1.ConditionFalse)},
			pods{{first}, {last, disrupted}}, "job-1 main 75", "exited 75"},
		{"only an ignored pod is left", job{backoff, ignoreDisruption("")},
			pods{{last, disrupted}}, "job-0 main none", "Kubernetes reports Failed"},
		{"rules apply to Failed pods only", job{complete, backoff, counted(0, 1), onExit(ignore, nil, in, 75)},
			pods{{last, f.Phase(corev1.PodSucceeded)}}, "job-0 main 75", "both"},

		{"a FailJob rule", job{byRule, onExit(failJob, nil, in, 2)},
			pods{{first}, {last}}, "job-0 main 2", "a FailJob rule"},
		{"a FailJob rule on a sidecar", job{byRule, onExit(failJob, nil, in, 9)},
			pods{{first, f.Exited("proxy", 9, end)}, {last}}, "job-0 proxy 9", "proxy exited 9"},
		{"a FailJob rule on an init container", job{byRule, onExit(failJob, nil, in, 3)},
			pods{{initContainer(f.Exit(3, end.Add(-time.Minute)), false), f.Phase(corev1.PodFailed)},
				{last}}, "job-0 setup 3", "FailJob"},
		{"it matches a pod that was killed too", job{byRule, onExit(failJob, nil, notIn, 1)},
			pods{{first}, {f.Ended(143, end.Add(time.Second)), deletedAt(end)}}, "job-0 main 2", "exited 2"},
		{"the condition names one of two", job{failedByRule(exited), onExit(failJob, nil, notIn, 1)},
			pods{{first}, {last}}, "job-0 main 2", "exited 2"},
		{"the condition names a disrupted pod",
			job{failedByRule("Pod ns/job-0 has condition DisruptionTarget matching FailJob rule at index 0")},
			pods{{first, disrupted}, {last}}, "job-0 main 2", "exited 2"},
		{"the pod that it names is gone", job{failedByRule(strings.Replace(exited, "job-0", "job-9", 1))},
			pods{{last}}, "job-0 main none", "pod ns/job-9"},

		{"a failed index", job{failedIndexes(batchv1.JobReasonBackoffLimitExceeded, "0")},
			pods{{first, index(0)}, {last, index(1)}}, "job-0 main 2", "its index, 0, failed for good"},
		{"its pods are gone", job{byIndex}, pods{{last, index(1)}}, "job-0 main none", "Kubernetes reports Failed"},
		{"an index that the status calls complete", job{backoff, indexed, counted(0, 2), completedIndexes("1")},
			pods{{first, index(0)}, {last, index(1)}}, "job-0 main 2", "exited 2"},
		{"an index that a pod completed", job{backoff, indexed, counted(0, 2)},
			pods{{first, index(0)}, {last, index(1)}, {success, index(1)}}, "job-0 main 2", "exited 2"},
		{"a false success, and a later failed try", job{complete, counted(2, 2)},
			pods{{first, f.Phase(corev1.PodSucceeded)}, {last}}, "job-0 main 2", "exited 2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			v, code := resolve(c.job, c.pods), "none"
			if v.ExitCode != nil {
				code = fmt.Sprint(*v.ExitCode)
			}
			expect.Same(t, "state", v.State, verdict.Failed)
			expect.Same(t, "run", v.Pod+" "+v.Container+" "+code, c.want)
			expect.Contains(t, v.Findings[0].Message, c.finding)
		})
	}
}

func TestAPodThatIsNotTheCauseIsStillToldOf(t *testing.T) {
	v := resolve(job{backoff, ignoreDisruption("")}, pods{{failure}, {f.Ended(137, end), disrupted}})
	lastFinding := v.Findings[len(v.Findings)-1]
	expect.Same(t, "the last finding", lastFinding, verdict.Finding{Code: "earlier-try", Message: "not the cause: " +
		"pod job-1: container main exited 137 (Error); interrupted (DisruptionTarget); podFailurePolicy ignores it"})
}

func TestTheTerminationMessage(t *testing.T) {
	says := func(message string) f.PodChange {
		return func(p *corev1.Pod) {
			status := &p.Status.ContainerStatuses[0]
			for _, end := range []*corev1.ContainerStateTerminated{status.State.Terminated,
				status.LastTerminationState.Terminated} {
				if end != nil {
					end.Message = message
				}
			}
		}
	}
	const secret = "migration 0042: column exists"
	for name, c := range map[string]struct {
		job  job
		pods pods
		want string
	}{
		"a failure": {job{backoff}, pods{{failure, says(secret + "\n")}}, secret},
		"a crash loop": {job{restarting}, pods{{f.State("main", backingOff), crashed(1, "Error"), says(secret)}},
			secret},
		"it runs again":      {job{restarting}, pods{{f.Running("main", end), crashed(1, "Error"), says(secret)}}, ""},
		"an earlier try":     {job{complete}, pods{{failure, says(secret)}}, ""},
		"a sidecar's":        {job{backoff}, pods{{f.Exited("proxy", 0, end), says(secret), failure}}, ""},
		"control characters": {job{backoff}, pods{{failure, says("a\x1b[2J\nb")}}, "a\ufffd[2J b"},
		"a long one": {job{backoff}, pods{{failure, says("first" + strings.Repeat("é", 4000) + "last")}},
			"first" + strings.Repeat("é", 123) + "..." + strings.Repeat("é", 380) + "last"},
	} {
		t.Run(name, func(t *testing.T) {
			v := resolve(c.job, c.pods)
			expect.Same(t, "message", v.TerminationMessage, c.want)
			expect.Same(t, "in the JSON", strings.Contains(string(expect.Must(json.Marshal(v))), secret), false)
		})
	}
}

func TestSinceWhenAJobIsBlocked(t *testing.T) {
	ago := func(minutes int) time.Time { return now.Add(-time.Duration(minutes) * time.Minute) }
	const never, day = -1, 24 * 60
	noRoom := func(p *corev1.Pod) {
		unscheduled("Unschedulable")(p)
		p.Status.Conditions[0].Message = "0/12 nodes are available: 12 Insufficient memory."
	}
	creating, working := f.Waiting("main", "ContainerCreating"), []f.PodChange{f.Running("main", end)}
	noSecret := f.State("main", corev1.ContainerState{
		Waiting: &corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: `secret "db" not found`},
	})
	crashes := func(restarts int32, lasted int) []f.PodChange {
		return []f.PodChange{createdAt(ago(300)), f.State("main", backingOff), crashed(1, "Error"),
			func(p *corev1.Pod) {
				status := &p.Status.ContainerStatuses[0]
				last := status.LastTerminationState.Terminated
				status.RestartCount, last.StartedAt.Time, last.FinishedAt.Time = restarts, ago(1+lasted), ago(1)
			}}
	}
	terminating := func(requested time.Time) []f.PodChange {
		return slices.Concat(working,
			[]f.PodChange{f.OnNode("node-a"), deletionRequested(requested.Add(-30 * time.Second))})
	}
	for _, c := range []struct {
		name    string
		job     job
		pods    pods
		minutes int
		finding string // part of the first one
	}{
		{"a large image", nil, pods{{creating, createdAt(ago(59))}}, never, "ContainerCreating"},
		{"a volume that never mounts", nil, pods{{creating, createdAt(ago(60))}}, 60, "ContainerCreating"},
		{"a pull after a long wait for a node", nil,
			pods{{creating, createdAt(ago(300)), statusWritten(ago(2))}}, never, "ContainerCreating"},
		{"a mistyped image", nil,
			pods{{f.Waiting("main", "ErrImagePull"), createdAt(ago(2)), statusWritten(now)}}, 2, "ErrImagePull"},
		{"a missing secret", nil,
			pods{{noSecret, createdAt(ago(2))}}, 2, `(CreateContainerConfigError): secret "db" not found`},
		{"no node fits", nil, pods{{noRoom,
			createdAt(ago(2))}}, 2, "job-0 is waiting for a node: 0/12 nodes are available: 12 Insufficient memory."},
		{"other pods work meanwhile", nil, pods{{noRoom, createdAt(ago(300))}, working}, never, "Insufficient memory"},
		{"other pods are not seen", job{active(2)}, pods{{noRoom, createdAt(ago(300))}}, never, "Insufficient memory"},
		{"other pods wait for it for a day", nil,
			pods{{noRoom, createdAt(ago(day))}, working}, day, "Insufficient memory"},
		{"another pod's end is a break", job{counted(1, 2)},
			pods{{noRoom, createdAt(ago(300))}, {f.Ended(0, ago(3))}}, 3, "Insufficient"},
		{"what blocks comes first", job{restarting},
			pods{{noRoom, createdAt(ago(day))}, crashes(2, 1)}, day, "Insufficient memory"},
		{"the back-off between pods", nil, pods{{f.Ended(1, ago(14))}}, never, "not marked it Complete or Failed"},
		{"no pod comes after it", nil, pods{{f.Ended(1, ago(15))}}, 15, "has had no pod"},
		{"the back-off between restarts", job{restarting}, pods{crashes(9, 1)}, never, "CrashLoopBackOff"},
		{"restarts without end", job{restarting}, pods{crashes(10, 1)}, 300, "CrashLoopBackOff"},
		{"many restarts of work that runs for long", job{restarting}, pods{crashes(10, 20)}, never, "CrashLoopBackOff"},
		{"a sidecar crashes beside the work", nil,
			pods{{createdAt(end), f.State("proxy", backingOff), working[0]}}, never, "proxy"},
		{"a pod that is stopping", nil, pods{terminating(now)}, never, "not marked it Complete or Failed"},
		{"a pod on a dead node", nil,
			pods{terminating(ago(2))}, 2, "pod job-0 is still terminating, although its grace period ended at " +
				"2026-03-03T09:58:00Z; its node, node-a, may be down"},
		{"its replacement works", nil, pods{terminating(ago(2)), working}, never, "terminating"},
	} {
		t.Run(c.name, func(t *testing.T) {
			v, want := resolve(c.job, c.pods), ago(c.minutes)
			if c.minutes == never {
				want = time.Time{}
			}
			expect.Same(t, "state", v.State, verdict.Active)
			expect.Same(t, "blocked since", v.BlockedSince, want)
			expect.Contains(t, v.Findings[0].Message, c.finding)
		})
	}
}
