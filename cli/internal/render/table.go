// Package render writes reports and stories for people.
package render

import (
	"bufio"
	"cmp"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy"
)

const none = "<none>"

// Layout says which rows and columns a table has.
type Layout struct {
	Namespaces bool
	Wide       bool
	// Plan shows a real run's actions as they stand before anything is deleted.
	Plan bool
	// SummaryBy is the report's Options.SummaryBy. If it is set, a row is a group, not an item.
	SummaryBy string
}

// Table writes a row for each item or group, notes on the items that need one, and the summary.
func Table(w io.Writer, report *cleanup.Report, layout Layout) error {
	out := bufio.NewWriter(w)
	f := newFooter(report, layout)
	if f.rows > 0 || f.all.Total > 0 && layout.SummaryBy != "" {
		rows := layout.itemRows
		if layout.SummaryBy != "" {
			rows = layout.groupRows
		}
		writeColumns(out, rows(report))
		out.WriteString("\n")
	}
	f.write(out)
	return out.Flush()
}

// Outcome writes only what came of a pass, for somebody who has just seen the plan.
func Outcome(w io.Writer, report *cleanup.Report) error {
	out := bufio.NewWriter(w)
	f := newFooter(report, Layout{})
	f.writeReviewed(out)
	out.WriteString(f.headline() + "\n")
	return out.Flush()
}

// Names writes, as kubectl's -o name does, what was deleted, what a dry run would delete, and what an archive holds.
func Names(w io.Writer, report *cleanup.Report) error {
	out := bufio.NewWriter(w)
	for item := range report.Items() {
		if item.PodsResult == cleanup.Deleted || report.DryRun {
			for _, pod := range item.PodsToDelete {
				out.WriteString("pod/" + pod + "\n")
			}
		}
		goes := item.Result == cleanup.Deleted || report.DryRun && item.Action == policy.Delete
		if !goes && item.ArchivedAt.IsZero() || !report.Shows(&item) {
			continue
		}
		if item.Kind == policy.KindJob {
			out.WriteString("job.batch/")
		}
		out.WriteString(shownName(&item) + "\n")
	}
	return out.Flush()
}

func (l Layout) itemRows(report *cleanup.Report) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		if !yield(l.pick("NAMESPACE", "NAME", "STATE", "AGE", "ACTION", "REASON", "REPORTED", "RULE", "DUE", "DETAIL")) {
			return
		}
		for item := range report.Items() {
			if report.Shows(&item) && !yield(l.itemRow(&item, report.Now)) {
				return
			}
		}
	}
}

func (l Layout) itemRow(item *cleanup.Item, now time.Time) []string {
	state, action, due, detail := string(item.State), string(item.Action), "", ""
	if item.Disputed {
		state += "*"
	}
	switch {
	case !item.ArchivedAt.IsZero():
		action = "archived"
	case item.Result != "" && !l.Plan:
		action = string(item.Result)
	case item.PodsResult != "" && !l.Plan:
		action = "pods " + string(item.PodsResult)
	case item.DeletePods:
		action = "delete pods"
	}
	if l.Wide {
		due, detail = dueCell(item), item.Message
		if cause := item.Cause().Message; cause != "" {
			detail = cause + "; " + detail
		}
	}
	return l.pick(item.Namespace, shownName(item), state, age(item.Since, now), action, reasonCell(item, now),
		string(item.Reported), cmp.Or(item.Rule, none), due, detail)
}

// dueCell is when the item goes, whoever removes it.
func dueCell(item *cleanup.Item) string {
	due := item.DueAt
	if item.RemovedBy != nil {
		due = item.RemovedBy.At
	}
	if due.IsZero() {
		return none
	}
	return text.Time(due)
}

func (l Layout) pick(cells ...string) []string {
	const firstWide = 6
	return l.narrow(cells, firstWide, len(cells))
}

// narrow drops the cells of a row that the layout has no column for: the namespace, which comes first, and the wide ones.
func (l Layout) narrow(cells []string, firstWide, afterWide int) []string {
	if !l.Wide {
		cells = slices.Delete(cells, firstWide, afterWide)
	}
	if !l.Namespaces {
		cells = cells[1:]
	}
	return cells
}

func shownName(item *cleanup.Item) string { return Layout{}.name(item.Ref) }

// name is an object's name outside its own row, where no column gives its kind or its namespace.
func (l Layout) name(ref policy.Ref) string {
	var parts []string
	if l.Namespaces {
		parts = append(parts, ref.Namespace)
	}
	if ref.Kind == policy.KindPod {
		parts = append(parts, "pod")
	}
	return strings.Join(append(parts, ref.Name), "/")
}

func age(since, now time.Time) string {
	if since.IsZero() {
		return "<unknown>"
	}
	return duration.HumanDuration(max(now.Sub(since), 0))
}
