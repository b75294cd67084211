package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/policy"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

type deletion struct {
	kind   policy.Kind
	result cleanup.Result
}

type counts struct {
	states            map[verdict.State]int
	reasons           map[policy.Reason]int
	results           map[deletion]int
	disputed, backlog int
}

func count(report *cleanup.Report) *counts {
	c := &counts{states: map[verdict.State]int{}, reasons: map[policy.Reason]int{}, results: map[deletion]int{}}
	for item := range report.Items() {
		c.results[deletion{item.Kind, item.Result}]++
		left := item.Result == "" || item.Result == cleanup.Errored || item.Result == cleanup.NotAttempted
		if item.Reason == policy.ReasonLimitReached || item.Action == policy.Delete && left {
			c.backlog++
		}
		if item.Kind != policy.KindJob {
			continue
		}
		c.states[item.State]++
		c.reasons[item.Reason]++
		if item.Disputed {
			c.disputed++
		}
	}
	return c
}

// census has every label value, zero or not, so that no series comes and goes.
func (c *counts) census() []prometheus.Metric {
	all := []prometheus.Metric{gauge(disputedDesc, c.disputed), gauge(backlogDesc, c.backlog)}
	for _, state := range []verdict.State{verdict.Active, verdict.Stuck, verdict.Succeeded, verdict.Failed} {
		all = append(all, gauge(jobsDesc, c.states[state], string(state)))
	}
	for _, reason := range policy.Reasons() {
		if reason.Action() == policy.Keep {
			all = append(all, gauge(keptDesc, c.reasons[reason], string(reason)))
		}
	}
	return all
}

func (c *counts) deletions() []prometheus.Metric {
	var all []prometheus.Metric
	for _, kind := range kinds {
		for _, result := range cleanup.Results() {
			all = append(all, gauge(deletionsDesc, c.results[deletion{kind, result}], string(kind), string(result)))
		}
	}
	return all
}
