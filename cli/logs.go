package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/policy"
)

// logChoice is which of a Job's logs to print. Empty fields mean the run that decided the outcome.
type logChoice struct {
	pod, container string
	previous       bool
	restartCount   option[int]
}

// logDocument is the JSON of logs.
type logDocument struct {
	document
	Job          policy.Ref `json:"job"`
	Pod          string     `json:"pod"`
	Container    string     `json:"container"`
	RestartCount int32      `json:"restartCount"`
	Archived     bool       `json:"archived"`
	// Partial is set if the Text may lack a part of the log. The Notes say which.
	Partial bool     `json:"partial"`
	Notes   []string `json:"notes"`
	Text    string   `json:"text"`
}

// chosenLog is one log in one place, with what its reader should know about the choice.
type chosenLog struct {
	cleanup.ArchivedLog
	from  *jobCopy
	pod   string
	notes []string
	// standsIn is set on an earlier run that is shown because the last has no log.
	standsIn bool
}

func (a *app) logsCommand(flags flagGroups) *cobra.Command {
	var choice logChoice
	own, output := a.namesakeFlags(), newGroup("Output")
	own.StringVarP(&choice.container, "container", "c", "", "the container's `NAME` (default the one that decided the outcome)")
	own.StringVar(&choice.pod, "pod", "", "the pod's `NAME` (default the one that decided the outcome)")
	own.BoolVarP(&choice.previous, "previous", "p", false, "the run before the container's last restart")
	bind(own, &choice.restartCount, "restart-count", "", "N", policy.ParseCount, "the run that followed N restarts; 0 is the first")
	format := formatFlag(output, outputText)
	command := &cobra.Command{
		Use:               "logs NAME",
		Short:             "Print the log that decided a Job's outcome, from an archive or the cluster",
		Args:              oneArgument("the name of a Job"),
		ValidArgsFunction: a.completeNames(oneJob),
		RunE: a.action(func(ctx context.Context, args []string) error {
			if choice.previous && choice.restartCount.given {
				return usagef("--previous and --restart-count each choose a run: give one of them")
			}
			return a.withJob(ctx, args[0], func(copies []jobCopy) error { return a.printLog(ctx, copies, &choice, format.value) })
		}),
	}
	withFlags(command, own, placeFlags(flags, "read this archive, and no cluster"), output, flags.connection)
	return command
}

// printLog tries each place that has the log, until one has sent something.
func (a *app) printLog(ctx context.Context, copies []jobCopy, choice *logChoice, format outputFormat) error {
	logs, err := choice.findInAll(copies)
	for _, log := range logs {
		if err != nil {
			log.notes = append(log.notes, fmt.Sprintf("Showing the copy in %s, because the other failed: %v", log.place(), err))
		}
		var written int64
		if format == outputJSON {
			err = a.printLogJSON(ctx, &log)
		} else {
			written, err = a.printLogText(ctx, &log)
		}
		if err == nil || written > 0 || ctx.Err() != nil {
			break
		}
	}
	return err
}

// printLogText tells its notes last, where a long log cannot scroll them away.
func (a *app) printLogText(ctx context.Context, log *chosenLog) (int64, error) {
	var out countingWriter
	err := a.printRaw(func(w io.Writer) error {
		out.Writer = w
		return log.from.CopyLog(ctx, &out, log.ArchivedLog)
	})
	if err == nil {
		for _, note := range log.allNotes(out.written == 0) {
			a.note("%s", note)
		}
	}
	return out.written, err
}

func (a *app) printLogJSON(ctx context.Context, log *chosenLog) error {
	var content strings.Builder
	if err := log.from.CopyLog(ctx, &content, log.ArchivedLog); err != nil {
		return err
	}
	return a.printJSON(logDocument{
		document: newDocument("Log"), Job: log.from.Ref, Pod: log.pod, Container: log.Container, RestartCount: log.RestartCount,
		Archived: archived(&log.from.Item), Partial: len(log.gaps()) > 0, Notes: log.allNotes(content.Len() == 0), Text: content.String(),
	})
}

type countingWriter struct {
	io.Writer
	written int64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	c.written += int64(len(p))
	return c.Writer.Write(p)
}

func (l *chosenLog) place() string {
	if archived(&l.from.Item) {
		return "the archive"
	}
	return "the cluster"
}

func (l *chosenLog) allNotes(empty bool) []string {
	notes := append([]string{}, l.notes...)
	if empty {
		notes = append(notes, fmt.Sprintf("The log of container %s in %s is empty.", l.Container, l.place()))
	}
	return append(notes, l.gaps()...)
}

// gaps has a sentence for each part that the log may lack.
func (l *chosenLog) gaps() (gaps []string) {
	if l.CutBytes > 0 {
		gaps = append(gaps, fmt.Sprintf("The first %d bytes were cut for the size limit.", l.CutBytes))
	}
	for _, gap := range []struct{ part, why string }{{"its start", l.MayLackStart}, {"a part of its middle", l.MayLackMiddle}, {"its end", l.MayLackEnd}} {
		if gap.why != "" {
			gaps = append(gaps, fmt.Sprintf("The log may lack %s: %s.", gap.part, strings.TrimSuffix(gap.why, ".")))
		}
	}
	if l.Pending {
		gaps = append(gaps, "The log is not saved in full yet; a later pass or the recorder may save the rest.")
	}
	return gaps
}
