package cli

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy"
)

// mostErrorsShown keeps a flood of errors from pushing all else off a person's screen.
const mostErrorsShown = 20

func (a *app) startLogging() {
	options := &slog.HandlerOptions{Level: a.LogLevel.value}
	a.log = slog.New(slog.NewTextHandler(a.console, options))
	if a.LogFormat.value == logJSON {
		a.log = slog.New(slog.NewJSONHandler(a.console, options))
	}
	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // client-go logs errors that it also returns
}

// plainly reports whether warnings and errors are for a person, and so read as kubectl's do.
func (a *app) plainly() bool {
	return a.log == nil || a.LogFormat.value == logText && !a.runsAsService()
}

func (a *app) tellError(problem cleanup.Problem) {
	message := text.Clean(problem.Message)
	switch {
	case !a.plainly():
		a.log.Error(message, "namespace", problem.Namespace, "name", problem.Name)
	case problem.Name != "" && !strings.Contains(message, ": cannot read "):
		fmt.Fprintf(a.console, "Error: %s/%s: %s\n", problem.Namespace, problem.Name, message)
	default:
		fmt.Fprintf(a.console, "Error: %s\n", message)
	}
}

func (a *app) tellWarnings(warnings []policy.Warning) {
	for _, w := range warnings {
		if !a.plainly() {
			a.log.Warn(w.Message, "code", w.Code)
		} else if a.LogLevel.value <= slog.LevelWarn {
			fmt.Fprintf(a.console, "Warning: %s\n", w.Message)
		}
	}
}

func (a *app) tellErrors(problems []cleanup.Problem) {
	for i, problem := range problems {
		if a.plainly() && i == mostErrorsShown {
			fmt.Fprintf(a.console, "Error: %d more; -o json lists them all\n", len(problems)-i)
			return
		}
		a.tellError(problem)
	}
}

// logPass writes the summary line, unless a person has a table that says the
// same. Where nothing is printed, a dry run also logs each deletion that it would make.
func (a *app) logPass(ctx context.Context, report *cleanup.Report, took time.Duration) {
	if a.plainly() && a.Output.value != outputNone && !a.log.Enabled(ctx, slog.LevelDebug) {
		return
	}
	for item := range report.Items() {
		level, message := slog.LevelDebug, "kept"
		if item.Action == policy.Delete {
			if message = "would delete"; a.Output.value == outputNone {
				level = slog.LevelInfo
			}
		}
		if item.Result == "" && a.log.Enabled(ctx, level) {
			a.log.LogAttrs(ctx, level, message, item.LogAttrs(report.Now)...)
		}
	}
	summary := report.Summary()
	a.log.Info("pass finished", "dryRun", report.DryRun, "found", summary.Total, "due", summary.Due, "deleted", summary.Results[cleanup.Deleted],
		"kept", summary.Total-summary.Due, "disputed", summary.Disputed, "errors", len(report.Errors), "interrupted", report.Interrupted,
		"seconds", took.Round(time.Millisecond).Seconds(), "states", summary.States, "reasons", summary.Reasons, "results", summary.Results)
}
