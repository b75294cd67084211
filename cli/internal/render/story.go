package render

import (
	"bufio"
	"fmt"
	"io"
	"time"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

// Story writes one Job's timeline, verdict and fate.
func Story(w io.Writer, story *cleanup.Story, now time.Time) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%s %s/%s", story.Kind, story.Namespace, story.Name)
	if story.UID != "" {
		fmt.Fprintf(out, " (uid %s)", story.UID)
	}
	out.WriteString("\n\nTimeline:\n")
	for _, event := range story.Timeline {
		at := "(no time)"
		if !event.Time.IsZero() {
			at = text.Time(event.Time)
		}
		writeWrapped(out, fmt.Sprintf("  %-20s  ", at), event.Message)
	}
	out.WriteString("\n")
	writeField(out, "Reported:", reportedInWords[story.Reported])
	writeField(out, "Verdict:", conclusion(story, now))
	for _, finding := range story.Findings {
		writeWrapped(out, "           - ", finding.Message)
	}
	writeField(out, "Decision:", fmt.Sprintf("%s (%s): %s", story.Action, story.Reason, story.Message))
	if story.Rule != "" {
		writeField(out, "Rule:", story.Rule)
	}
	if story.ArchivedAt.IsZero() {
		writeField(out, "Goes:", fate(story, now))
	} else {
		writeField(out, "Archived:", text.Time(story.ArchivedAt)+"; jobsweep logs prints what it wrote")
	}
	for _, warning := range story.Warnings {
		writeField(out, "Warning:", warning.Message)
	}
	return out.Flush()
}

func writeField(out *bufio.Writer, name, value string) {
	writeWrapped(out, fmt.Sprintf("%-11s", name), value)
}

var reportedInWords = map[verdict.Reported]string{
	verdict.ReportedNone:      "neither Complete nor Failed",
	verdict.ReportedSucceeded: "Complete",
	verdict.ReportedFailed:    "Failed",
	verdict.ReportedBoth:      "both Complete and Failed",
}

func conclusion(story *cleanup.Story, now time.Time) string {
	s := string(story.State)
	if story.Disputed {
		s += " (disputed)"
	}
	switch {
	case !story.FinishedAt.IsZero():
		return fmt.Sprintf("%s, finished at %s, %s ago", s, text.Time(story.FinishedAt), age(story.FinishedAt, now))
	case story.State == verdict.Stuck:
		return fmt.Sprintf("%s, unchanged since %s, %s ago", s, text.Time(story.Since), age(story.Since, now))
	}
	return s
}

func fate(story *cleanup.Story, now time.Time) string {
	switch story.Reason {
	case policy.ReasonExpired:
		return "in the next real run; it has been due since " + text.Time(story.DueAt)
	case policy.ReasonOverCount:
		return "in the next real run"
	case policy.ReasonNotDue:
		return fmt.Sprintf("in the first run after %s, %s from now", text.Time(story.DueAt), age(now, story.DueAt))
	case policy.ReasonLimitReached:
		return "in a later run, once older ones have gone"
	case policy.ReasonKeepLast:
		return "not before newer Jobs of its group take its place"
	case policy.ReasonNotFinished, policy.ReasonPodsRunning:
		return "not before it and its pods have ended"
	case policy.ReasonBeingDeleted:
		return "when its finalizers are done"
	default:
		return "not while this holds"
	}
}
