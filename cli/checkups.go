package cli

import (
	"context"
	"time"

	"github.com/jobsweep/jobsweep/cleanup"
)

const (
	// checkupInterval is how often a watch judges the CronJobs.
	checkupInterval = time.Minute
	// checkupRestFactor spares a large or slow cluster: the pause is at least this many times as long as the reading.
	checkupRestFactor = 10
)

// checkups keep the metric of CronJobs' health current in a watch. A CronJob that falls silent sends no event, so it
// takes a clock. Beside a schedule, they run between its passes, so that the two never hold a list at once.
type checkups struct {
	*runner
	due time.Time
	// told is the problem that was last logged.
	told string
}

// run is for a watch with no schedule.
func (c *checkups) run(ctx context.Context) {
	for ctx.Err() == nil {
		c.runIfDue(ctx)
		sleep(ctx, time.Until(c.due))
	}
}

func (c *checkups) runIfDue(ctx context.Context) {
	start := time.Now()
	if !c.Watch.value || !c.MetricsAddress.given || start.Before(c.due) {
		return
	}
	list := cleanup.ReadCronJobs(ctx, c.cluster.client, c.options)
	c.metrics.ObserveCronJobs(list)
	c.due = start.Add(max(checkupInterval, (1+checkupRestFactor)*time.Since(start)))
	switch {
	case len(list.Errors) == 0:
		c.told = ""
	case ctx.Err() == nil && list.Errors[0].Message != c.told:
		c.told = list.Errors[0].Message
		c.log.Warn("the health of some CronJobs is unknown", "error", c.told)
	}
}

// postpone is for after a pass, which has just done the same work.
func (c *checkups) postpone() { c.due = time.Now().Add(checkupInterval) }

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
