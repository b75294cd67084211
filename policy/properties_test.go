package policy_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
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
		p.Defaults.StuckAfter, p.Defaults.PendingAfter = nil, nil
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
		p.Defaults.StuckAfter, p.Defaults.PendingAfter = age(0), nil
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
		setting := pick(t, s.SucceededAfter, s.FailedAfter, s.DisputedAfter, s.MinAge, s.StuckAfter, s.OrphanPodsAfter, s.PendingAfter)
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
		before := c.decide(p)
		first := deleted(before)
		// Once the success that followed it is gone, a failure is back on failedAfter, which may be shorter.
		second := slices.DeleteFunc(deleted(c.without(first).decide(p)), func(name string) bool { return before[name].Setting == "resolvedAfter" })
		expect.Same(t, "deleted by the second pass", len(second), 0)
		return len(first) > 0
	})
}

func TestTheFloorAlwaysHolds(t *testing.T) {
	forAll(t, func(t *rapid.T, c cluster, p policy.Policy) (telling bool) {
		p.Defaults.KeepLast = new(max(*p.Defaults.KeepLast, 1))
		floors := map[string]int{"": *p.Defaults.KeepLast}
		for _, rule := range p.Rules {
			floors[rule.Name] = *cmp.Or(rule.KeepLast, p.Defaults.KeepLast)
		}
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
			if newerKept < floors[d.Rule] {
				t.Fatalf("%s goes, and only %d newer ones stay", job.Name, newerKept)
			}
			telling = true
		}
		return telling
	})
}

func TestAPlanNeverAddsADeletion(t *testing.T) {
	forAll(t, func(t *rapid.T, c cluster, p policy.Policy) bool {
		before := c.decide(p)
		p.Reviewed = sets.New[types.UID]()
		for _, name := range slices.Sorted(maps.Keys(before)) {
			if pick(t, true, false) {
				p.Reviewed.Insert(before[name].UID)
			}
		}
		p.MaxDeletions = pick(t, nil, new(1))
		after := c.decide(p)
		for name, d := range after {
			switch was := before[name]; {
			case was.Action == policy.Keep:
				expect.Same(t, name, d.Reason, was.Reason)
			case !p.Reviewed.Has(d.UID):
				expect.Same(t, name, d.Reason, policy.ReasonNotInPlan)
			case p.MaxDeletions == nil:
				expect.Same(t, name, d.Reason, was.Reason)
			}
		}
		return len(deleted(after)) > 0
	})
}

func (c cluster) podsOf(job *batchv1.Job) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(c.Pods), func(pod *corev1.Pod) bool { return pod.OwnerReferences[0].UID != job.UID })
}

func TestNoSettingOverridesAGuard(t *testing.T) {
	forAll(t, func(t *rapid.T, c cluster, p policy.Policy) (telling bool) {
		p.Defaults.PendingAfter, p.Defaults.ResolvedAfter, p.Defaults.MinAge = age(0), age(0), age(3*time.Hour)
		decisions := c.decide(p)
		for _, job := range c.Jobs {
			asked := job.Annotations["jobsweep/keep"]+job.Labels["jobsweep/keep"] != "" ||
				slices.ContainsFunc(c.podsOf(job), func(pod *corev1.Pod) bool { return pod.Annotations["jobsweep/keep"] != "" })
			reruns := len(job.OwnerReferences) == 0 && (len(job.ManagedFields) > 0 || job.Labels["karmada.io/managed"] != "")
			if d := decisions[job.Name]; asked || reruns || now.Sub(d.Since) < 3*time.Hour {
				telling = true
				expect.Same(t, job.Name, d.Action, policy.Keep)
			}
		}
		return telling
	})
}

func TestPendingAfterDeletesOnlyWhatNeverStarted(t *testing.T) {
	forAll(t, func(t *rapid.T, c cluster, p policy.Policy) (telling bool) {
		p.Defaults.PendingAfter = age(0)
		decisions := c.decide(p)
		for _, job := range c.Jobs {
			if d := decisions[job.Name]; d.State != verdict.Active || d.Action == policy.Keep {
				continue
			}
			telling = true
			expect.Same(t, "tries counted", job.Status.Succeeded != 0 || job.Status.Failed != 0, false)
			expect.Same(t, "active pods unseen", int(job.Status.Active) > len(c.podsOf(job)), false)
			for _, pod := range c.podsOf(job) {
				started := slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.State.Running != nil || s.State.Terminated != nil })
				expect.Same(t, pod.Name+" only waits", pod.Status.Phase == corev1.PodPending && !started, true)
			}
		}
		return telling
	})
}

func TestARecheckOfTheSamePodsAgrees(t *testing.T) {
	forAll(t, func(t *rapid.T, c cluster, p policy.Policy) (telling bool) {
		p.MaxDeletions = pick(t, nil, new(1))
		for _, s := range c.inventory(p).Decide(now) {
			recheck := s.NewRecheck()
			for _, pod := range c.Pods {
				recheck.AddPod(pod)
			}
			expect.Same(t, s.Ref().Name, recheck.ShouldDelete(), s.ShouldDelete())
			telling = telling || s.ShouldDelete()
		}
		return telling
	})
}
