package policy_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/policy"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

// TestMain seeds the properties. -rapid.seed and -rapid.checks explore further.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "3000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// forAll also fails if the property rarely had anything to check, which it says by returning false.
func forAll(t *testing.T, property func(*rapid.T, cluster, policy.Policy) bool) {
	runs, telling := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		if runs++; property(t, anyCluster(t), anyPolicy(t)) {
			telling++
		}
	})
	if telling < runs/20 {
		t.Errorf("only %d of %d runs put the property to the test", telling, runs)
	}
}

func deleted(decisions map[string]policy.Decision) (names []string) {
	for name, d := range decisions {
		if d.Action == policy.Delete {
			names = append(names, name)
		}
	}
	return names
}

func TestEveryRecordGetsAPrintableReason(t *testing.T) {
	forAll(t, func(t *rapid.T, c cluster, p policy.Policy) bool {
		for _, s := range c.inventory(p).Decide(now) {
			d := s.Decision()
			if _, err := json.Marshal(d); err != nil || d.Message == "" || len(d.Findings) == 0 {
				t.Fatalf("%+v: %v", d, err)
			}
			if all := fmt.Sprint(d, s.Timeline()); strings.ContainsFunc(all, unicode.IsControl) {
				t.Fatalf("a control character in %q", all)
			}
			expect.Same(t, "the plan agrees with the report", s.ShouldDelete(), d.Action == policy.Delete)
		}
		return true
	})
}

func hasTerminalCondition(job *batchv1.Job) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed)
	})
}

func isLive(pod *corev1.Pod) bool {
	return pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed && pod.DeletionTimestamp == nil
}

func (c cluster) livePodsOf(job *batchv1.Job) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(c.Pods), func(pod *corev1.Pod) bool { return pod.OwnerReferences[0].UID != job.UID || !isLive(pod) })
}

func TestNothingUnfinishedOrAliveIsDeleted(t *testing.T) {
	forAll(t, func(t *rapid.T, c cluster, p policy.Policy) bool {
		p.Defaults.StuckAfter = nil
		gone := deleted(c.decide(p))
		for _, job := range c.Jobs {
			if slices.Contains(gone, job.Name) && (!hasTerminalCondition(job) || len(c.livePodsOf(job)) > 0) {
				t.Fatalf("%s is deleted", job.Name)
			}
		}
		for _, pod := range c.Pods {
			if slices.Contains(gone, pod.Name) && isLive(pod) {
				t.Fatalf("%s is deleted", pod.Name)
			}
		}
		return len(gone) > 0
	})
}

func TestStuckAfterNeverDeletesRunningWork(t *testing.T) {
	forAll(t, func(t *rapid.T, c cluster, p policy.Policy) (telling bool) {
		p.Defaults.StuckAfter = age(0)
		decisions := c.decide(p)
		for _, job := range c.Jobs {
			d := decisions[job.Name]
			for _, pod := range c.livePodsOf(job) {
				for _, status := range pod.Status.ContainerStatuses {
					restarts := status.State.Terminated != nil && status.State.Terminated.ExitCode != 0 && pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
					if status.Name == "main" && (status.State.Running != nil || restarts) {
						telling = true
						expect.Same(t, job.Name, d.Action, policy.Keep)
					}
				}
			}
			if d.State == verdict.Active {
				expect.Same(t, job.Name, d.Action, policy.Keep)
			}
		}
		return telling
	})
}

func shuffle[T any](t *rapid.T, list *[]T) { *list = rapid.Permutation(*list).Draw(t, "order") }

func TestOrderChangesNothing(t *testing.T) {
	forAll(t, func(t *rapid.T, c cluster, p policy.Policy) bool {
		p.MaxDeletions = new(2)
		before := c.decide(p)
		shuffle(t, &c.Jobs)
		shuffle(t, &c.Pods)
		for _, job := range c.Jobs {
			shuffle(t, &job.Status.Conditions)
			shuffle(t, &job.Spec.Template.Spec.Containers)
		}
		for _, pod := range c.Pods {
			shuffle(t, &pod.Spec.Containers)
			shuffle(t, &pod.Status.ContainerStatuses)
		}
		expect.Same(t, "decisions", c.decide(p), before)
		return len(c.Pods) > 1
	})
}

func TestALongerAgeNeverDeletesMore(t *testing.T) {
	forAll(t, func(t *rapid.T, c cluster, p policy.Policy) bool {
		before, s := deleted(c.decide(p)), &p.Defaults
		setting := pick(t, s.SucceededAfter, s.FailedAfter, s.DisputedAfter, s.MinAge, s.StuckAfter, s.OrphanPodsAfter)
		*setting = max(*setting, *anyAge(t))
		after := deleted(c.decide(p))
		for _, name := range after {
			if !slices.Contains(before, name) {
				t.Fatalf("%s goes only with the longer age", name)
			}
		}
		return len(after) > 0
	})
}

// without removes Jobs with their pods, and orphan pods.
func (c cluster) without(names []string) cluster {
	return cluster{
		Jobs: slices.DeleteFunc(slices.Clone(c.Jobs), func(job *batchv1.Job) bool { return slices.Contains(names, job.Name) }),
		Pods: slices.DeleteFunc(slices.Clone(c.Pods), func(pod *corev1.Pod) bool {
			return slices.Contains(names, pod.Name) || slices.Contains(names, pod.OwnerReferences[0].Name)
		}),
	}
}

func TestASecondPassDeletesNothingMore(t *testing.T) {
	forAll(t, func(t *rapid.T, c cluster, p policy.Policy) bool {
		first := deleted(c.decide(p))
		expect.Same(t, "deleted by the second pass", deleted(c.without(first).decide(p)), nil)
		return len(first) > 0
	})
}

func TestTheFloorAlwaysHolds(t *testing.T) {
	forAll(t, func(t *rapid.T, c cluster, p policy.Policy) (telling bool) {
		p.Defaults.KeepLast = new(max(*p.Defaults.KeepLast, 1))
		decisions := c.decide(p)
		for _, job := range c.Jobs {
			d := decisions[job.Name]
			if d.Action != policy.Delete || len(job.OwnerReferences) == 0 || !d.State.Finished() || d.Disputed {
				continue
			}
			newerKept := 0
			for _, sibling := range c.Jobs {
				s := decisions[sibling.Name]
				if len(sibling.OwnerReferences) > 0 && s.State == d.State && !s.Disputed && s.Action == policy.Keep && !s.FinishedAt.Before(d.FinishedAt) {
					newerKept++
				}
			}
			if newerKept < *p.Defaults.KeepLast {
				t.Fatalf("%s goes, and only %d newer ones stay", job.Name, newerKept)
			}
			telling = true
		}
		return telling
	})
}
