// Package render writes reports and stories for people.
package render

import (
	"bufio"
	"cmp"
	"io"
	"iter"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

// Layout says which columns a table has.
type Layout struct {
	Namespaces bool
	Wide       bool
	// Plan shows a real run's actions as they stand before the sweep.
	Plan bool
}

// Table writes a row for each item, notes on those that need one, and the summary.
func Table(w io.Writer, report *cleanup.Report, layout Layout) error {
	out := bufio.NewWriter(w)
	t := newTally(report, layout)
	if t.all.Total > 0 {
		writeColumns(out, layout.rows(report))
		out.WriteString("\n")
		t.writeNotes(out)
	}
	t.writeSummary(out)
	return out.Flush()
}

// Outcome writes only the summary's first line, for somebody who has just seen the plan.
func Outcome(w io.Writer, report *cleanup.Report) error {
	_, err := io.WriteString(w, newTally(report, Layout{}).headline()+"\n")
	return err
}

// Names writes what was deleted, or in a dry run what would be, as kubectl's -o name does.
func Names(w io.Writer, report *cleanup.Report) error {
	out := bufio.NewWriter(w)
	for item := range report.Items() {
		if item.Action != policy.Delete || !report.DryRun && item.Result != cleanup.Deleted {
			continue
		}
		if item.Kind == policy.KindJob {
			out.WriteString("job.batch/")
		}
		out.WriteString(shownName(&item) + "\n")
	}
	return out.Flush()
}

func (l Layout) rows(report *cleanup.Report) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		if !yield(l.pick("NAMESPACE", "NAME", "STATE", "AGE", "ACTION", "REASON", "REPORTED", "RULE", "DUE", "DETAIL")) {
			return
		}
		for item := range report.Items() {
			if !yield(l.row(&item, report.Now)) {
				return
			}
		}
	}
}

func (l Layout) row(item *cleanup.Item, now time.Time) []string {
	state, action, due, detail := string(item.State), string(item.Action), none, ""
	if item.Disputed {
		state += "*"
	}
	switch {
	case !item.ArchivedAt.IsZero():
		action = "archived"
	case item.Result != "" && !l.Plan:
		action = string(item.Result)
	}
	if l.Wide {
		if !item.DueAt.IsZero() {
			due = text.Time(item.DueAt)
		}
		detail = strings.TrimPrefix(mainFinding(item)+"; "+item.Message, "; ")
	}
	return l.pick(item.Namespace, shownName(item), state, age(item.Since, now), action, plainReason(item, now),
		string(item.Reported), cmp.Or(item.Rule, none), due, detail)
}

const none = "<none>"

func (l Layout) pick(cells ...string) []string {
	const narrow = 6
	if !l.Wide {
		cells = cells[:narrow]
	}
	if !l.Namespaces {
		cells = cells[1:]
	}
	return cells
}

func shownName(item *cleanup.Item) string {
	if item.Kind == policy.KindPod {
		return "pod/" + item.Name
	}
	return item.Name
}

func mainFinding(item *cleanup.Item) string {
	if len(item.Findings) == 0 {
		return ""
	}
	return item.Findings[0].Message
}

func age(since, now time.Time) string {
	if since.IsZero() {
		return "<unknown>"
	}
	return duration.HumanDuration(max(now.Sub(since), 0))
}

var plainReasons = map[policy.Reason]string{
	policy.ReasonBeingDeleted:      "already being deleted",
	policy.ReasonUnread:            "could not be read",
	policy.ReasonNotFinished:       "not finished",
	policy.ReasonPodsRunning:       "a pod may still run",
	policy.ReasonProtected:         "asked to be kept",
	policy.ReasonInvalidAnnotation: "bad annotation",
	policy.ReasonMayRerun:          "could run again",
	policy.ReasonNoFinishTime:      "age unknown",
	policy.ReasonKeepLast:          "among the newest",
	policy.ReasonNever:             "kept for ever",
	policy.ReasonExpired:           "old enough",
	policy.ReasonOverCount:         "too many in group",
	policy.ReasonNotDue:            "not old enough",
	policy.ReasonLimitReached:      "over the deletion limit",
}

func plainReason(item *cleanup.Item, now time.Time) string {
	reason := cmp.Or(plainReasons[item.Reason], string(item.Reason))
	switch {
	case item.Reason == policy.ReasonExpired:
		reason = "older than " + policy.Age(item.DueAt.Sub(item.Since)).String()
	case item.Reason == policy.ReasonNotDue:
		reason = "due in " + age(now, item.DueAt)
	case item.Reason == policy.ReasonNever && item.State == verdict.Stuck && item.Source == policy.FromBuiltIn:
		reason = "no --stuck-after"
	}
	switch item.Source {
	case policy.FromRule:
		return reason + " (rule " + item.Rule + ")"
	case policy.FromAnnotation:
		return reason + " (annotation)"
	case policy.FromNamespaceAnnotation:
		return reason + " (Namespace)"
	case policy.FromJobSpec:
		return reason + " (own TTL)"
	default:
		return reason
	}
}
