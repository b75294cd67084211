package policy

import (
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobsweep/jobsweep/internal/schedule"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

// Warning is something that a person should know, and that is no error.
type Warning struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// cronJob is a CronJob's history limits, with a stand-in for the Jobs that it creates.
type cronJob struct {
	name, schedule    string
	uid               text.Symbol
	succeeded, failed int32
	template          *Subject
}

// AddCronJob records a CronJob, only to warn if its history limits delete Jobs before the policy would.
func (inv *Inventory) AddCronJob(cron *batchv1.CronJob) {
	job := &batchv1.Job{ObjectMeta: cron.Spec.JobTemplate.ObjectMeta}
	job.Name, job.OwnerReferences = cron.Name+"-0", []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "CronJob"}}
	ours := cron.Labels["app.kubernetes.io/name"] == "jobsweep"
	if ours || !inv.selector.Matches(labels.Set(job.Labels)) {
		return
	}
	c := cronJob{
		name: cron.Name, uid: text.Intern(string(cron.UID)), template: inv.namespace(cron.Namespace).jobSubject(job, &ownedPods{}),
		succeeded: 3, failed: 1,
	}
	if cron.Spec.Suspend == nil || !*cron.Spec.Suspend {
		c.schedule = cron.Spec.Schedule
	}
	if limit := cron.Spec.SuccessfulJobsHistoryLimit; limit != nil {
		c.succeeded = *limit
	}
	if limit := cron.Spec.FailedJobsHistoryLimit; limit != nil {
		c.failed = *limit
	}
	inv.cronJobs = append(inv.cronJobs, c)
}

// Warnings says, after Decide, what will delete Jobs before the policy would. Each cause gets one warning.
func (inv *Inventory) Warnings() []Warning {
	return inv.earlyRemovalWarnings(inv.cronJobs, inv.subjects)
}

// Warnings says what will delete this subject before the policy would.
func (s *Subject) Warnings() []Warning {
	own := slices.DeleteFunc(slices.Clone(s.namespace.inventory.cronJobs), func(c cronJob) bool { return c.uid.Empty() || c.uid != s.owner })
	return s.namespace.inventory.earlyRemovalWarnings(own, []*Subject{s})
}

func (inv *Inventory) earlyRemovalWarnings(cronJobs []cronJob, subjects []*Subject) []Warning {
	var successes, failures, ttls []string
	for _, c := range cronJobs {
		c.template.settings = inv.settingsFor(c.template)
		if c.removesFirst(verdict.Succeeded, c.succeeded, inv.now) {
			successes = append(successes, c.template.namespace.name+"/"+c.name)
		}
		if c.removesFirst(verdict.Failed, c.failed, inv.now) {
			failures = append(failures, c.template.namespace.name+"/"+c.name)
		}
	}
	for _, s := range subjects {
		if s.ttlComesFirst() {
			ttls = append(ttls, s.namespace.name+"/"+s.name())
		}
	}
	return slices.Concat(
		earlyRemovalWarning("history-limit", "successfulJobsHistoryLimit", "CronJob", successes, "raise that limit"),
		earlyRemovalWarning("history-limit", "failedJobsHistoryLimit", "CronJob", failures, "raise that limit"),
		earlyRemovalWarning("own-ttl", ownTTL.key, "Job", ttls, "remove or raise that field"),
	)
}

func earlyRemovalWarning(code, field, kind string, names []string, fix string) []Warning {
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	names = slices.Compact(names)
	return []Warning{{Code: code, Message: text.Clean(fmt.Sprintf("%s of %s (%s) lets Kubernetes delete Jobs that this policy would keep: %s",
		field, text.Count(len(names), kind), text.Some(names, 5), fix))}}
}

// removesFirst reports whether a history limit can remove a Job that the policy would still keep.
func (c *cronJob) removesFirst(outcome verdict.State, limit int32, now time.Time) bool {
	s := c.template
	age := s.ageFor(outcome)
	switch {
	case int(limit) < s.settings.keepLast.value:
		return true
	case c.schedule == "":
		return false
	case s.askedToBeKept() || age.value == Never:
		return true
	case int(limit) >= s.settings.keepAtMost.value && !age.annotated():
		return false
	}
	runs, err := schedule.Parse(c.schedule)
	if err != nil {
		return false
	}
	// A Job goes when limit more have ended as it did. No real limit needs more runs looked at.
	const mostRuns = 10_000
	first := runs.Next(now.UTC())
	last, wanted := first, first.Add(time.Duration(age.value))
	for range min(limit, mostRuns) {
		if last = runs.Next(last); last.IsZero() || !last.Before(wanted) {
			return false
		}
	}
	return limit <= mostRuns && last.Before(wanted)
}

func (s *Subject) ttlComesFirst() bool {
	if s.ttl == noTTL || s.deleting {
		return false
	}
	if s.askedToBeKept() {
		return true
	}
	if !s.state.Finished() || s.due {
		return false
	}
	return s.decide().reason == ReasonKeepLast || s.ttlAge() < s.age().value
}
