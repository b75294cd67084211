package render

import (
	"bufio"
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/jobsweep/jobsweep/cli/internal/ask"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

// History is runs, newest first, and the summary of their CronJob if they have one in common.
type History struct {
	Now time.Time `json:"now"`
	// CronJobs has one for each namespace that has a CronJob of the name.
	CronJobs []CronJobSummary `json:"cronJobs,omitempty"`
	Items    []ask.Run        `json:"items"`
}

// WriteHistory writes each CronJob's summary, and then a row for each run.
func WriteHistory(w io.Writer, history *History, layout Layout) error {
	out := bufio.NewWriter(w)
	for i := range history.CronJobs {
		history.CronJobs[i].write(out, history.Now)
	}
	if len(history.Items) == 0 {
		return out.Flush()
	}
	writeColumns(out, func(yield func([]string) bool) {
		more := yield(layout.historyCells("NAMESPACE", "NAME", "STARTED", "DURATION", "OUTCOME", "EXIT", "OWNER", "FOUND IN", "UID", "CAUSE"))
		for i := 0; more && i < len(history.Items); i++ {
			more = yield(layout.historyRow(&history.Items[i], history.Now))
		}
	})
	if slices.ContainsFunc(history.Items, func(run ask.Run) bool { return run.Disputed }) {
		out.WriteString("\n* disputed: the evidence conflicts. " + text.Command() + " explain NAME shows it.\n")
	}
	return out.Flush()
}

func (l Layout) historyCells(cells ...string) []string {
	const firstWide, cause = 5, 9
	return l.narrow(cells, firstWide, cause)
}

func (l Layout) historyRow(run *ask.Run, now time.Time) []string {
	started, took, exit := "<unknown>", "<unknown>", none
	if !run.StartedAt.IsZero() {
		started = text.Time(run.StartedAt)
	}
	if d, known := runTime(&run.Verdict); known {
		took = shortDuration(d)
	} else if run.InCluster && run.State == verdict.Active && !run.StartedAt.IsZero() {
		took = age(run.StartedAt, now) + "+"
	}
	if run.ExitCode != nil {
		exit = strconv.Itoa(int(*run.ExitCode))
	}
	return l.historyCells(run.Namespace, run.Name, started, took, outcomeOf(run), exit, cmp.Or(run.Owner, none), placesOf(run), string(run.UID),
		cmp.Or(causeOf(run), none))
}

func runTime(v *verdict.Verdict) (took time.Duration, known bool) {
	return v.FinishedAt.Sub(v.StartedAt), !v.StartedAt.IsZero() && !v.FinishedAt.Before(v.StartedAt)
}

func shortDuration(d time.Duration) string { return duration.HumanDuration(d) }

// outcomeOf does not call a Job active on the word of an archive alone.
func outcomeOf(r *ask.Run) string {
	switch {
	case r.DeletedUnfinished:
		return "deleted"
	case r.State == verdict.Active && !r.InCluster:
		return "unknown"
	case r.Disputed:
		return string(r.State) + "*"
	}
	return string(r.State)
}

func placesOf(r *ask.Run) string {
	switch {
	case r.ArchivedAt.IsZero():
		return "cluster"
	case r.InCluster:
		return "both"
	}
	return "archive"
}

// causeOf is empty for a run about which there is nothing to say.
func causeOf(r *ask.Run) string {
	finding := r.Cause()
	switch {
	case r.DeletedUnfinished:
		return "it was deleted before it was seen to finish"
	case outcomeOf(r) == "unknown":
		return "it had not finished when it was saved, at " + text.Time(r.ArchivedAt)
	case finding.Code == "reported-complete" || finding.Code == "in-progress":
		return ""
	}
	return strings.TrimPrefix(finding.Message, "pod "+r.Pod+": ")
}
