package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/jobsweep/jobsweep/internal/schedule"
	"github.com/jobsweep/jobsweep/internal/text"
)

// Health is how a CronJob is doing.
type Health string

// The healths of a CronJob, in the order in which they are tried.
const (
	HealthSuspended Health = "suspended"
	HealthBlocked   Health = "blocked"
	HealthMissed    Health = "missed"
	HealthFailing   Health = "failing"
	HealthNew       Health = "new"
	HealthOK        Health = "ok"
)

// Unhealthy reports whether somebody should look at the CronJob.
func (h Health) Unhealthy() bool {
	return h == HealthBlocked || h == HealthMissed || h == HealthFailing
}

// CronJobVerdict is the conclusion about one CronJob. Its text is safe to print.
type CronJobVerdict struct {
	Schedule string `json:"schedule"`
	TimeZone string `json:"timeZone,omitempty"`
	Health   Health `json:"health"`
	// Since is when the health began, as far back as the records show. It is zero if they show nothing.
	Since time.Time `json:"since,omitzero"`
	// Message says why, and what to look at.
	Message string `json:"message"`
	// LastSuccessAt counts status.lastSuccessfulTime, unless that is of a Job which failed by its verdict.
	LastSuccessAt time.Time `json:"lastSuccessAt,omitzero"`
}

// CronJobOptions are what ResolveCronJob needs beside the records.
type CronJobOptions struct {
	Now time.Time
	// SuccessesUnnoted is for Kubernetes before 1.31, where a success that is removed at once seldom sets lastSuccessfulTime.
	SuccessesUnnoted bool
}

// CronJobRun is one Job of a CronJob.
type CronJobRun struct {
	Name    string
	Verdict *Verdict
	// Gone is set if the cluster no longer has the Job, and DeletedUnfinished if it went before it was seen to finish.
	Gone, DeletedUnfinished bool
}

// began is when the run started or, if that is unknown, when its age starts.
func (r *CronJobRun) began() stamp { return stampAt(cmp.Or(r.Verdict.StartedAt, r.Verdict.Since)) }

func (r *CronJobRun) finished() stamp { return stampAt(r.Verdict.FinishedAt) }
func (r *CronJobRun) live() bool      { return !r.Gone && !r.Verdict.State.Finished() }
func (r *CronJobRun) succeeded() bool { return r.Verdict.State == Succeeded }

// failed counts a run that was stuck or deleted, and so never succeeded.
func (r *CronJobRun) failed() bool {
	return r.Verdict.State == Failed || r.Gone && !r.succeeded() && (r.DeletedUnfinished || r.Verdict.State == Stuck)
}

// cause is the run's most telling finding.
func (r *CronJobRun) cause() string {
	if r.DeletedUnfinished && !r.Verdict.State.Finished() {
		return "it was deleted before it finished"
	}
	for _, f := range r.Verdict.Findings {
		if f.Code != codePartialCompletions {
			return f.Message
		}
	}
	return "its record does not say why"
}

func stampAt(t time.Time) stamp { return stampOf(&metav1.Time{Time: t}) }

const (
	// missedAfter is how late a Job may start.
	missedAfter = 5 * time.Minute
	// blockedAfter is how long a run may be blocked.
	blockedAfter = 15 * time.Minute
	// A run that holds off the next has overrun once it has lasted both overrunAfter and overrunFactor times the longest success.
	overrunAfter  = time.Hour
	overrunFactor = 3
)

// checkup is one CronJob's evidence while it is weighed.
type checkup struct {
	*CronJob
	runs []CronJobRun // oldest first
	CronJobOptions
	// timetable is nil if scheduleErr says why.
	timetable   *schedule.Timetable
	scheduleErr error
	// lastStart is the latest scheduled time for which a Job was started, and lastSuccess when the latest success ended.
	lastStart, lastSuccess stamp
}

// diagnosis is a health that applies. The zero value is none.
type diagnosis struct {
	health  Health
	since   stamp
	message string
}

// ResolveCronJob judges a CronJob by its record and by those of its runs that are known, in any order.
func ResolveCronJob(cron *CronJob, runs []CronJobRun, options CronJobOptions) CronJobVerdict {
	c := newCheckup(cron, runs, options)
	var d diagnosis
	for _, check := range []func() diagnosis{
		c.checkSuspended, c.checkBlocked, c.checkOverrun, c.checkMissed, c.checkFailed, c.checkVanished, c.checkNew, c.ok,
	} {
		if d = check(); d.health != "" {
			break
		}
	}
	return CronJobVerdict{
		Schedule: text.Clean(cron.schedule), TimeZone: text.Clean(cron.timeZone),
		Health: d.health, Since: d.since.time(), Message: text.Clean(d.message), LastSuccessAt: c.lastSuccess.time(),
	}
}

func newCheckup(cron *CronJob, runs []CronJobRun, options CronJobOptions) *checkup {
	c := &checkup{CronJob: cron, runs: slices.Clone(runs), CronJobOptions: options, lastStart: cron.lastScheduled}
	slices.SortFunc(c.runs, func(a, b CronJobRun) int {
		return cmp.Or(cmp.Compare(a.began(), b.began()), strings.Compare(a.Name, b.Name))
	})
	if !slices.ContainsFunc(c.runs, c.refutesLastSuccessfulTime) {
		c.lastSuccess = cron.lastSuccessful
	}
	for _, run := range c.runs {
		if run.succeeded() {
			c.lastSuccess = max(c.lastSuccess, run.finished())
		}
		if at := cron.scheduledTime(run.Name); at <= run.began() {
			c.lastStart = max(c.lastStart, at) // the status is written after the Job is created
		}
	}
	var underThisSchedule stamp
	if cron.lastScheduled >= cron.specChanged {
		underThisSchedule = cron.lastScheduled
	}
	c.timetable, c.scheduleErr = schedule.NewTimetable(cron.schedule, cron.timeZone, underThisSchedule.time())
	return c
}

func (c *checkup) refutesLastSuccessfulTime(run CronJobRun) bool {
	markedComplete := run.Verdict.Reported == ReportedSucceeded || run.Verdict.Reported == ReportedBoth
	return markedComplete && !run.succeeded() && run.began() <= c.lastSuccessful && c.lastSuccessful <= run.finished()
}

// passed returns the first scheduled time after another, if it has certainly come by a limit, and otherwise 0.
func (c *checkup) passed(after stamp, limit time.Time) stamp {
	if c.timetable == nil || after == 0 {
		return 0
	}
	if due, certain := c.timetable.Next(after.time()); certain.Before(limit) {
		return stampAt(due)
	}
	return 0
}

func (c *checkup) checkSuspended() diagnosis {
	if !c.suspended {
		return diagnosis{}
	}
	return diagnosis{HealthSuspended, c.specChanged, "it starts no Job until spec.suspend is false"}
}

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
	var longest time.Duration
	for _, run := range c.runs {
		if run.succeeded() {
			longest = max(longest, time.Duration(run.finished()-run.began())*time.Second)
		}
	}
	lasted, heldOff := c.Now.Sub(began.time()), c.passed(max(began, c.specChanged), c.Now)
	if heldOff == 0 || lasted <= overrunAfter || lasted/overrunFactor <= longest {
		return diagnosis{}
	}
	usual := "no success shows how long a run takes"
	if longest > 0 {
		usual = "the longest success took " + duration.HumanDuration(longest)
	}
	return diagnosis{HealthBlocked, heldOff, fmt.Sprintf("Job %s has run for %s, and concurrencyPolicy: Forbid starts no other; %s",
		name, duration.HumanDuration(lasted), usual)}
}

func (c *checkup) checkMissed() diagnosis {
	if c.scheduleErr != nil {
		return diagnosis{HealthMissed, max(c.specChanged, c.lastStart), "it never runs, because " + c.scheduleErr.Error()}
	}
	if name, _ := c.holder(); name != "" {
		return diagnosis{}
	}
	due := c.passed(max(c.specChanged, c.lastStart, c.forbiddenUntil()), c.Now.Add(-missedAfter))
	if due == 0 {
		return diagnosis{}
	}
	message := fmt.Sprintf("no Job was started for %s or since; see the CronJob's Events for a quota or webhook that refuses it", due)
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

func (c *checkup) checkFailed() diagnosis {
	var failures []CronJobRun // those since the last success, newest first
	for _, run := range slices.Backward(c.runs) {
		if run.succeeded() || run.failed() && c.lastSuccess > max(run.finished(), run.began()) {
			break
		}
		if run.failed() {
			failures = append(failures, run)
		}
	}
	if len(failures) == 0 {
		return diagnosis{}
	}
	newest, oldest := failures[0], failures[len(failures)-1]
	if c.successLeavesNoTrace() && c.firstVanished(max(newest.began(), newest.finished())) != 0 {
		return diagnosis{}
	}
	return diagnosis{HealthFailing, oldest.began(), "Job " + newest.Name + " failed: " + newest.cause()}
}

// successLeavesNoTrace is true where a run that is gone may well have succeeded, or where a failure would have stayed.
func (c *checkup) successLeavesNoTrace() bool {
	return c.RemovesSuccessesAtOnce() && (c.SuccessesUnnoted || c.removesFailuresBy() == "")
}

func (c *checkup) checkVanished() diagnosis {
	since, cause := c.firstVanished(c.lastSuccess), c.removesFailuresBy()
	// With no such cause, a run that has only just started may follow times at which none was.
	if since == 0 || c.successLeavesNoTrace() || cause == "" && c.runsSince(c.lastStart) > 0 {
		return diagnosis{}
	}
	return diagnosis{HealthFailing, since, "its runs vanish with no success: " + cmp.Or(cause, "something deletes them")}
}

// firstVanished is 0 unless more times have fallen due after one than there are runs to show for them.
// It is then the first of those times that can be worked out.
func (c *checkup) firstVanished(after stamp) stamp {
	from := max(after, c.specChanged)
	switch {
	case from != 0 && c.timetable.AtLeast(c.runsSince(from+1)+1, from.time(), c.lastStart.time()):
		due, _ := c.timetable.Next(from.time())
		return stampAt(due)
	case c.lastStart > after && c.runsSince(c.lastStart) == 0:
		return c.lastStart
	}
	return 0
}

// runsSince counts the runs that began at or after a time, and that may yet succeed or whose outcome is known.
func (c *checkup) runsSince(at stamp) int {
	n := len(c.activeUnseen())
	for _, run := range c.runs {
		if run.began() >= at && (!run.Gone || run.Verdict.State.Finished()) {
			n++
		}
	}
	return n
}

const noDateMatches = "no date matches its schedule, so it runs only when started by hand"

func (c *checkup) checkNew() diagnosis {
	switch {
	case c.lastStart != 0:
		return diagnosis{}
	case c.timetable.Never():
		return diagnosis{HealthNew, c.created, noDateMatches}
	}
	return diagnosis{HealthNew, c.created, "it has not been due yet"}
}

func (c *checkup) ok() diagnosis {
	d := diagnosis{HealthOK, c.lastSuccess, "its last run succeeded"}
	for _, run := range slices.Backward(c.runs) {
		if run.failed() {
			break
		}
		if run.succeeded() {
			d.since = run.finished()
		}
	}
	active := c.activeUnseen()
	for _, run := range c.runs {
		if run.live() {
			active = append(active, run.Name)
		}
	}
	switch {
	case len(active) > 0:
		d.message = "Job " + text.Some(active, 1) + " is active"
	case c.timetable.Never():
		d.message = noDateMatches
	case c.lastSuccess < c.lastStart:
		d.message = "its last run is gone, as a success would be, and nothing shows how it ended"
	}
	return d
}
