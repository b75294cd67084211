package render

import (
	"bufio"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobsweep/jobsweep/cli/internal/ask"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

// stripLength is how many of a CronJob's runs its strip shows.
const stripLength = 60

// CronJobSummary is how a CronJob's runs have gone.
type CronJobSummary struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Runs      int    `json:"runs"`
	// Recent has a mark for each of the latest runs, oldest first.
	Recent string `json:"recent"`
	// FailuresInARow counts the failures since the last success, the first of which started at FailingSince.
	FailuresInARow int       `json:"failuresInARow"`
	FailingSince   time.Time `json:"failingSince,omitzero"`
	// LastSuccessAt is when LastSuccess, the name of a Job, finished.
	LastSuccess   string    `json:"lastSuccess,omitempty"`
	LastSuccessAt time.Time `json:"lastSuccessAt,omitzero"`
	// MedianSeconds is of the finished runs whose start is known.
	MedianSeconds *float64 `json:"medianSeconds,omitempty"`
}

var stripMarks = []struct{ mark, outcome string }{
	{".", "succeeded"}, {"F", "failed"}, {"?", "disputed"}, {">", "active"}, {"S", "stuck"}, {"D", "deleted"}, {"-", "unknown"},
}

// SummarizeCronJob takes at least one run, newest first.
func SummarizeCronJob(name string, runs []ask.Run) CronJobSummary {
	s := CronJobSummary{Namespace: runs[0].Namespace, Name: name, Runs: len(runs)}
	var durations []time.Duration
	for i := range runs {
		run := &runs[i]
		if i < stripLength {
			s.Recent = markOf(run) + s.Recent
		}
		if took, known := runTime(&run.Verdict); known {
			durations = append(durations, took)
		}
		switch {
		case s.LastSuccess != "":
		case run.State == verdict.Succeeded:
			s.LastSuccess, s.LastSuccessAt = run.Name, run.FinishedAt
		case run.State == verdict.Failed:
			s.FailuresInARow, s.FailingSince = s.FailuresInARow+1, run.Began()
		}
	}
	if n := len(durations); n > 0 {
		slices.Sort(durations)
		s.MedianSeconds = new((durations[(n-1)/2] + durations[n/2]).Seconds() / 2)
	}
	return s
}

func markOf(r *ask.Run) string {
	outcome := outcomeOf(r)
	if r.Disputed {
		outcome = "disputed"
	}
	for _, m := range stripMarks {
		if m.outcome == outcome {
			return m.mark
		}
	}
	return "-"
}

func (s *CronJobSummary) write(out *bufio.Writer, now time.Time) {
	var legend []string
	for _, m := range stripMarks {
		if strings.Contains(s.Recent, m.mark) {
			legend = append(legend, m.mark+" "+m.outcome)
		}
	}
	failures, success, median := "none", "none among these runs", "unknown"
	if s.FailuresInARow > 0 {
		failures = fmt.Sprintf("%d, since %s (%s ago)", s.FailuresInARow, text.Time(s.FailingSince), age(s.FailingSince, now))
	}
	if s.LastSuccess != "" {
		success = fmt.Sprintf("%s, at %s (%s ago)", s.LastSuccess, text.Time(s.LastSuccessAt), age(s.LastSuccessAt, now))
	} else if s.FailuresInARow > 0 {
		failures = "at least " + failures
	}
	if s.MedianSeconds != nil {
		median = shortDuration(time.Duration(*s.MedianSeconds * float64(time.Second)))
	}
	fmt.Fprintf(out, "CronJob %s/%s, %s\n", s.Namespace, s.Name, text.Count(s.Runs, "run"))
	fmt.Fprintf(out, "Oldest to newest:   %s   (%s)\n", s.Recent, strings.Join(legend, "  "))
	fmt.Fprintf(out, "Failures in a row:  %s\nLast success:       %s\nMedian duration:    %s\n\n", failures, success, median)
}
