package render

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

// groupRows has a row of totals for each group of the report's summary.
func (l Layout) groupRows(report *cleanup.Report) iter.Seq[[]string] {
	heading, goes := strings.ToUpper(strings.TrimPrefix(l.SummaryBy, "label:")), "DELETE"
	done := !report.DryRun && !l.Plan
	if done {
		goes = "DELETED"
	}
	rows := [][]string{{"NAMESPACE", heading, "TOTAL", "ACTIVE", "STUCK", "SUCCEEDED", "FAILED", "DISPUTED", goes, "OLDEST"}}
	for _, g := range report.Summary().Groups {
		deletions, oldest := g.Due, none
		if done {
			deletions = g.Results[cleanup.Deleted]
		}
		if !g.Oldest.Since.IsZero() {
			rowHasNamespace := l.SummaryBy == "namespace" || g.Namespace != ""
			oldest = Layout{Namespaces: l.Namespaces && !rowHasNamespace}.name(g.Oldest.Ref) + " (" + age(g.Oldest.Since, report.Now) + ")"
		}
		row := []string{cmp.Or(g.Namespace, "<any>"), g.Name}
		for _, n := range []int{g.Total, g.States[verdict.Active], g.States[verdict.Stuck], g.States[verdict.Succeeded], g.States[verdict.Failed], g.Disputed, deletions} {
			row = append(row, strconv.Itoa(n))
		}
		rows = append(rows, append(row, oldest))
	}
	if l.SummaryBy != "owner" || !l.Namespaces {
		for i := range rows {
			rows[i] = rows[i][1:]
		}
	}
	return slices.Values(rows)
}
