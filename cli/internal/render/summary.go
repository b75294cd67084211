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

	total, pods, archived, doomed int
	reasons                       map[policy.Reason]int
	levers                        map[policy.Reason][]string
	results                       map[cleanup.Result]int
	disputed                      bool
	notes                         []string
	moreNotes                     int
}

func newTally(report *cleanup.Report, layout Layout) *tally {
	t := &tally{
		report: report, layout: layout,
		reasons: map[policy.Reason]int{}, levers: map[policy.Reason][]string{}, results: map[cleanup.Result]int{},
	}
	for item := range report.Items() {
		t.add(&item)
	}
	return t
}

func (t *tally) add(item *cleanup.Item) {
	t.total++
	t.disputed = t.disputed || item.Disputed
	t.note(item)
	if !item.ArchivedAt.IsZero() {
		t.archived++
		return
	}
	if item.Kind == policy.KindPod {
		t.pods++
	}
	if item.Action == policy.Delete {
		t.doomed++
	}
	t.reasons[item.Reason]++
	t.results[item.Result]++
	if l := lever(item); !slices.Contains(t.levers[item.Reason], l) {
		t.levers[item.Reason] = append(t.levers[item.Reason], l)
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

// lever names what would change an item's reason.
func lever(item *cleanup.Item) string {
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
	if t.disputed {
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
	if t.total > t.archived {
		writeColumns(out, slices.Values(t.reasonRows()))
		out.WriteString("\n")
	}
	out.WriteString(t.headline())
	if t.total > 0 && t.report.DryRun {
		out.WriteString(" For one Job's story: jobsweep explain NAME")
	}
	out.WriteString("\n")
}

func (t *tally) reasonRows() [][]string {
	rows := [][]string{{"COUNT", "ACTION", "REASON", "MEANING", "CHANGED BY"}}
	for _, action := range []policy.Action{policy.Delete, policy.Keep} {
		for _, reason := range policy.Reasons() {
			if n := t.reasons[reason]; n > 0 && reason.Action() == action {
				levers := slices.Sorted(slices.Values(t.levers[reason]))
				if len(levers) > 1 && levers[0] == "-" {
					levers = levers[1:]
				}
				rows = append(rows, []string{strconv.Itoa(n), string(action), string(reason), plainReasons[reason], text.Some(levers, 3)})
			}
		}
	}
	return rows
}

func (t *tally) headline() string {
	judged := t.total - t.archived
	var sentences []string
	if t.archived > 0 {
		sentences = append(sentences, fmt.Sprintf("%d in the archive.", t.archived))
	}
	switch {
	case judged > 0:
		sentences = append(sentences, t.describeJudged(judged))
	case t.archived == 0 && (len(t.report.Errors) > 0 || t.report.Interrupted):
		sentences = append(sentences, "No Jobs could be read.")
	case t.archived == 0:
		sentences = append(sentences, "No Jobs found.")
	}
	if t.report.Interrupted {
		sentences = append(sentences, "The pass was interrupted.")
	}
	return strings.Join(sentences, " ")
}

func (t *tally) describeJudged(judged int) string {
	what := text.Count(judged-t.pods, "Job")
	if t.pods > 0 {
		what += " and " + text.Count(t.pods, "orphan pod")
	}
	switch kept := judged - t.doomed; {
	case t.report.DryRun:
		return fmt.Sprintf("Dry run of %s: would delete %d and keep %d.", what, t.doomed, kept)
	case t.layout.Plan:
		return fmt.Sprintf("Plan for %s: delete %d and keep %d.", what, t.doomed, kept)
	default:
		s := fmt.Sprintf("Of %s: %d deleted, %d kept", what, t.results[cleanup.Deleted], kept)
		for _, result := range cleanup.Results() {
			if n := t.results[result]; n > 0 && result != cleanup.Deleted {
				s += fmt.Sprintf(", %d %s", n, result)
			}
		}
		return s + "."
	}
}
