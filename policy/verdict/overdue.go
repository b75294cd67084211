package verdict

import (
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/duration"
)

const (
	// missedAfter is how late a Job may start.
	missedAfter = 5 * time.Minute
	// blockedAfter is how long a run may be blocked.
	blockedAfter = 15 * time.Minute
	// A run that holds off the next has overrun once it has lasted overrunAfter,
	// and also overrunFactor times the longest success.
	overrunAfter  = time.Hour
	overrunFactor = 3
)

func (c *checkup) checkBlocked() diagnosis {
	for _, run := range c.runs {
		switch v := run.Verdict; {
		case !run.live():
		case v.State == Stuck:
			return diagnosis{HealthBlocked, stampAt(v.Since), "Job " + run.Name + " is stuck: " + run.cause()}
		case !v.BlockedSince.IsZero() && c.Now.Sub(v.BlockedSince) >= blockedAfter:
			return diagnosis{HealthBlocked, stampAt(v.BlockedSince), "Job " + run.Name + " is blocked: " + run.cause()}
		}
	}
	return diagnosis{}
}

// holder is the run for whose sake Forbid starts no other, if there is one. The controller goes by
// status.active, which never has a Job that was created by hand, and may have one that was not read.
func (c *checkup) holder() (name string, began stamp) {
	if c.concurrency != batchv1.ForbidConcurrent {
		return "", 0
	}
	for _, run := range c.runs {
		if run.live() && (slices.Contains(c.active, run.Name) || c.scheduledTime(run.Name) != 0) {
			return run.Name, run.began()
		}
	}
	if unseen := c.activeUnseen(); len(unseen) > 0 {
		return unseen[0], max(c.lastStart, c.lastSuccess)
	}
	return "", 0
}

// activeUnseen names the Jobs in status.active that are not among the runs.
func (c *checkup) activeUnseen() []string {
	seen := map[string]bool{}
	for _, run := range c.runs {
		seen[run.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(c.active), func(name string) bool { return seen[name] })
}

func (c *checkup) checkOverrun() diagnosis {
	name, began := c.holder()
	if name == "" || began == 0 {
		return diagnosis{}
	}
	longest := c.longestSuccess()
	lasted, heldOff := c.Now.Sub(began.time()), c.passed(max(began, c.specChanged), c.Now)
	if heldOff == 0 || lasted <= overrunAfter || lasted/overrunFactor <= longest {
		return diagnosis{}
	}
	usual := "no success shows how long a run takes"
	if longest > 0 {
		usual = "the longest success took " + duration.HumanDuration(longest)
	}
	return diagnosis{HealthBlocked, heldOff, fmt.Sprintf(
		"Job %s has run for %s, and concurrencyPolicy: Forbid starts no other; %s",
		name, duration.HumanDuration(lasted), usual)}
}

func (c *checkup) longestSuccess() (longest time.Duration) {
	for _, run := range c.runs {
		if run.succeeded() {
			longest = max(longest, time.Duration(run.finished()-run.began())*time.Second)
		}
	}
	return longest
}

func (c *checkup) checkMissed() diagnosis {
	if c.scheduleErr != nil {
		since := max(c.specChanged, c.lastStart)
		return diagnosis{HealthMissed, since, "it never runs, because " + c.scheduleErr.Error()}
	}
	if name, _ := c.holder(); name != "" {
		return diagnosis{}
	}
	due := c.passed(max(c.specChanged, c.lastStart, c.forbiddenUntil()), c.Now.Add(-missedAfter))
	if due == 0 {
		return diagnosis{}
	}
	message := "it fell due at " + due.String() + " and has started no Job since; its Events may say why"
	if c.startingDeadline != nil {
		message += fmt.Sprintf(", or whether startingDeadlineSeconds: %d is too short", *c.startingDeadline)
	}
	return diagnosis{HealthMissed, due, message}
}

// forbiddenUntil is when the last run that Forbid may have waited for ended.
func (c *checkup) forbiddenUntil() (end stamp) {
	if c.concurrency != batchv1.ForbidConcurrent {
		return 0
	}
	for _, run := range c.runs {
		end = max(end, run.finished())
	}
	return max(end, c.lastSuccessful)
}
