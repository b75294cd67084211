package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/internal/text"
)

// loop makes a pass at each time of the schedule until ctx ends. Passes cannot
// overlap: the times that go by during one are skipped.
func (r *runner) loop(ctx context.Context, h *health) error {
	cronJobs := &checkups{runner: r}
	for {
		next := r.Schedule.value.Next(time.Now())
		if next.IsZero() {
			return errors.New("the schedule has no time left to fire")
		}
		h.expectBy(next)
		r.log.Info("waiting", "nextPass", text.Time(next))
		if r.waitUntil(ctx, next, h, cronJobs); ctx.Err() != nil {
			return nil
		}
		h.startPass(r.Timeout.value)
		err := r.guardedPass(ctx)
		if ctx.Err() != nil {
			return err
		}
		cronJobs.postpone()
		code, told := errors.AsType[reported](err)
		if err != nil && !told {
			r.tellError(cleanup.Problem{Message: err.Error()})
		}
		h.canPass.Store(err == nil || code == exitSomeErrors)
	}
}

// longestInterval is the longest time between two passes in the coming weeks, or 0 if there is no schedule.
func longestInterval(schedule cron.Schedule, now time.Time) (longest time.Duration) {
	const horizon = 35 * 24 * time.Hour // every day of the week and of the month
	switch every := schedule.(type) {
	case nil:
		return 0
	case cron.ConstantDelaySchedule:
		return every.Delay
	}
	first := schedule.Next(now)
	for at := first; !at.IsZero() && at.Sub(first) < horizon; {
		next := schedule.Next(at)
		longest, at = max(longest, next.Sub(at)), next
	}
	return longest
}

// guardedPass keeps one pass's panic from ending the loop.
func (r *runner) guardedPass(ctx context.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the pass crashed: %v", cause)
		}
	}()
	return r.pass(ctx)
}

// waitUntil wakes now and then: to follow the wall clock, to see whether an unready cluster
// has recovered, and for the checkups.
func (r *runner) waitUntil(ctx context.Context, next time.Time, h *health, cronJobs *checkups) {
	const checkEvery = 10 * time.Second
	beforePass, cancel := context.WithDeadline(ctx, next)
	defer cancel()
	for told := false; ctx.Err() == nil && time.Now().Before(next); {
		if r.MetricsAddress.given && !h.canPass.Load() {
			err := r.probe(beforePass)
			if h.canPass.Store(err == nil); err != nil && beforePass.Err() == nil && !told {
				r.log.Warn("not ready", "error", text.Clean(err.Error()))
				told = true
			}
		}
		cronJobs.runIfDue(beforePass)
		sleep(ctx, min(time.Until(next), checkEvery))
	}
}

// probe asks for one Job, to learn whether a pass could run at all.
func (r *runner) probe(ctx context.Context) error {
	if r.cluster == nil {
		return nil
	}
	return cleanup.CheckAccess(ctx, r.cluster.client, r.options)
}
