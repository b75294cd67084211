package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/policy"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

// counts are a pass's items by kind, and its Jobs by namespace.
type counts struct {
	kinds      map[policy.Kind]*cleanup.Summary
	namespaces map[string]*cleanup.Summary
}

func count(report *cleanup.Report) counts {
	c := counts{map[policy.Kind]*cleanup.Summary{policy.KindJob: {}, policy.KindPod: {}}, map[string]*cleanup.Summary{}}
	for item := range report.Items() {
		if summary := c.kinds[item.Kind]; summary != nil {
			summary.Add(&item)
		}
		if item.HasDeletion() && item.DeletePods {
			for range item.PodsToDelete {
				c.kinds[policy.KindPod].Add(&cleanup.Item{Decision: policy.Decision{Action: policy.Delete}, Result: item.PodsResult})
			}
		}
		if item.Kind == policy.KindJob {
			if c.namespaces[item.Namespace] == nil {
				c.namespaces[item.Namespace] = &cleanup.Summary{}
			}
			c.namespaces[item.Namespace].Add(&item)
		}
	}
	return c
}

// backlog counts the objects that were due and that the pass left, or may have.
func (c counts) backlog() (n int) {
	for _, s := range c.kinds {
		n += s.Reasons[policy.ReasonLimitReached] + s.Reasons[policy.ReasonNotInPlan]
		n += s.Due - s.Results[cleanup.Deleted] - s.Results[cleanup.Gone] - s.Results[cleanup.Changed]
	}
	return n
}

// jobGauges has every label value, zero or not, so that no series comes and goes.
func (c counts) jobGauges() []prometheus.Metric {
	jobs := c.kinds[policy.KindJob]
	all := []prometheus.Metric{gauge(disputedDesc, jobs.Disputed), gauge(backlogDesc, c.backlog())}
	for _, state := range []verdict.State{verdict.Active, verdict.Stuck, verdict.Succeeded, verdict.Failed} {
		all = append(all, gauge(jobsDesc, jobs.States[state], string(state)))
	}
	for _, reason := range policy.Reasons() {
		if reason.Action() == policy.Keep {
			all = append(all, gauge(keptDesc, jobs.Reasons[reason], string(reason)))
		}
	}
	return append(all, namespaceGauges(c.namespaces)...)
}

func (c counts) deletionGauges() []prometheus.Metric {
	var all []prometheus.Metric
	for kind, summary := range c.kinds {
		for _, result := range cleanup.Results() {
			all = append(all, gauge(deletionsDesc, summary.Results[result], string(kind), string(result)))
		}
	}
	return all
}
