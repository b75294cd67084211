package render

import (
	"bufio"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

const mostNotes = 10

// tally is what the text below a table needs, gathered in one go over the items.
type tally struct {
	report *cleanup.Report
	layout Layout

	all cleanup.Summary
	// judged and pods leave out what was read from an archive.
	judged, pods cleanup.Summary
	changedBy    map[policy.Reason][]string
	notes        []string
	moreNotes    int
}

func newTally(report *cleanup.Report, layout Layout) *tally {
	t := &tally{report: report, layout: layout, changedBy: map[policy.Reason][]string{}}
	for item := range report.Items() {
		t.add(&item)
	}
	return t
}

func (t *tally) add(item *cleanup.Item) {
	t.all.Add(item)
	t.note(item)
	if !item.ArchivedAt.IsZero() {
		return
	}
	t.judged.Add(item)
	if item.Kind == policy.KindPod {
		t.pods.Add(item)
	}
	if setting := changedBy(item); !slices.Contains(t.changedBy[item.Reason], setting) {
		t.changedBy[item.Reason] = append(t.changedBy[item.Reason], setting)
	}
}

func (t *tally) note(item *cleanup.Item) {
	note := mainFinding(item)
	switch {
	case item.Reason == policy.ReasonInvalidAnnotation:
		note = item.Message
	case !item.Disputed && item.State != verdict.Stuck && !slices.ContainsFunc(item.Findings, verdict.Finding.Misleading):
		return
	}
	if len(t.notes) == mostNotes {
		t.moreNotes++
		return
	}
	name := shownName(item)
	if t.layout.Namespaces {
		name = item.Namespace + "/" + name
	}
	t.notes = append(t.notes, name+": "+note)
}

// changedBy names what would change an item's reason.
func changedBy(item *cleanup.Item) string {
	switch {
	case item.Reason == policy.ReasonMayRerun && item.Source != policy.FromRule:
		return "--include-rerunnable"
	case item.Reason == policy.ReasonPodsRunning && item.Live == verdict.OnlySidecarsLive:
		return "--stuck-after"
	case item.Reason == policy.ReasonUnread:
		return "mending the errors"
	case item.Source == policy.FromRule:
		return "rule " + item.Rule
	case item.Source == policy.FromAnnotation:
		return "its annotation"
	case item.Source == policy.FromNamespaceAnnotation:
		return "its Namespace's annotation"
	case item.Source == policy.FromJobSpec:
		return "its " + item.Setting
	case item.Setting != "":
		return flagOf(item.Setting)
	}
	return "-"
}

func flagOf(setting string) string {
	flag := "--"
	for _, r := range setting {
		if unicode.IsUpper(r) {
			flag += "-"
		}
		flag += string(unicode.ToLower(r))
	}
	return flag
}

func (t *tally) writeNotes(out *bufio.Writer) {
	if len(t.notes) == 0 {
		return
	}
	heading := "Worth a look"
	if t.all.Disputed > 0 {
		heading += " (* is disputed: the evidence conflicts, so the longer age applies)"
	}
	out.WriteString(heading + ":\n")
	for _, note := range t.notes {
		writeWrapped(out, "  - ", note)
	}
	if t.moreNotes > 0 {
		fmt.Fprintf(out, "  and %d more; -o wide has them all\n", t.moreNotes)
	}
	out.WriteString("\n")
}

func (t *tally) writeSummary(out *bufio.Writer) {
	if t.judged.Total > 0 {
		writeColumns(out, slices.Values(t.reasonRows()))
		out.WriteString("\n")
	}
	out.WriteString(t.headline())
	if t.all.Total > 0 && t.report.DryRun {
		out.WriteString(" For one Job's story: jobsweep explain NAME")
	}
	out.WriteString("\n")
}

func (t *tally) reasonRows() [][]string {
	rows := [][]string{{"COUNT", "ACTION", "REASON", "MEANING", "CHANGED BY"}}
	for _, action := range []policy.Action{policy.Delete, policy.Keep} {
		for _, reason := range policy.Reasons() {
			if n := t.judged.Reasons[reason]; n > 0 && reason.Action() == action {
				settings := slices.Sorted(slices.Values(t.changedBy[reason]))
				if len(settings) > 1 && settings[0] == "-" {
					settings = settings[1:]
				}
				rows = append(rows, []string{strconv.Itoa(n), string(action), string(reason), plainReasons[reason], text.Some(settings, 3)})
			}
		}
	}
	return rows
}

func (t *tally) headline() string {
	var sentences []string
	if t.all.Archived > 0 {
		sentences = append(sentences, fmt.Sprintf("%d in the archive.", t.all.Archived))
	}
	switch {
	case t.judged.Total > 0:
		sentences = append(sentences, t.describeJudged())
	case t.all.Archived == 0 && (len(t.report.Errors) > 0 || t.report.Interrupted):
		sentences = append(sentences, "No Jobs could be read.")
	case t.all.Archived == 0:
		sentences = append(sentences, "No Jobs found.")
	}
	if t.report.Interrupted {
		sentences = append(sentences, "The pass was interrupted.")
	}
	return strings.Join(sentences, " ")
}

func (t *tally) describeJudged() string {
	what := text.Count(t.judged.Total-t.pods.Total, "Job")
	if t.pods.Total > 0 {
		what += " and " + text.Count(t.pods.Total, "orphan pod")
	}
	switch kept := t.judged.Total - t.judged.Due; {
	case t.report.DryRun:
		return fmt.Sprintf("Dry run of %s: would delete %d and keep %d.", what, t.judged.Due, kept)
	case t.layout.Plan:
		return fmt.Sprintf("Plan for %s: delete %d and keep %d.", what, t.judged.Due, kept)
	default:
		s := fmt.Sprintf("Of %s: %d deleted, %d kept", what, t.judged.Results[cleanup.Deleted], kept)
		for _, result := range cleanup.Results() {
			if n := t.judged.Results[result]; n > 0 && result != cleanup.Deleted {
				s += fmt.Sprintf(", %d %s", n, result)
			}
		}
		return s + "."
	}
}
