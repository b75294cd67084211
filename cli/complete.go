package cli

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/jobsweep/jobsweep/cli/internal/ask"
	"github.com/jobsweep/jobsweep/internal/text"
)

// completionPatience is how long a shell waits. The names that were read by then are offered.
const completionPatience = 5 * time.Second

// withCompletionRequest lets the binary, or a link to it, be the program that kubectl runs to complete a plugin's arguments.
func withCompletionRequest(args []string) []string {
	if text.Executable() == "kubectl_complete-jobsweep" {
		return append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	return append([]string{}, args...) // cobra takes nil to mean os.Args
}

// nameArguments is what a command takes.
type nameArguments int

const (
	oneJob nameArguments = iota
	severalJobs
	jobOrCronJob
)

// completeNames offers the names that history would list with the flags typed so far.
func (a *app) completeNames(takes nameArguments) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 && takes != severalJobs {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		prefix := typed[:strings.Index(typed, "/")+1]
		kind, _ := parseTarget(prefix + "name") // a prefix that is no type gives no name, and so no offer
		var names []cobra.Completion
		for _, run := range a.runsToComplete(command.Context(), takes) {
			cronJob, owned := strings.CutPrefix(run.Owner, "CronJob/")
			switch {
			case kind.name == "":
			case !kind.cronJob:
				names = append(names, prefix+run.Name)
			case owned && takes == jobOrCronJob:
				names = append(names, prefix+cronJob)
			}
			if prefix == "" && owned && takes == jobOrCronJob {
				names = append(names, "cronjob/"+cronJob)
			}
		}
		names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) || slices.Contains(args, name) })
		slices.Sort(names)
		return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
	}
}

// runsToComplete says nothing of errors, which would land in the middle of a command line.
func (a *app) runsToComplete(ctx context.Context, takes nameArguments) []ask.Run {
	ctx, cancel := context.WithTimeout(ctx, completionPatience)
	defer cancel()
	a.console, a.In = newConsole(io.Discard), strings.NewReader("")
	a.startLogging()
	if takes == severalJobs { // a wait is for Jobs that exist
		a.Archive, a.Filename = option[string]{}, option[[]string]{}
	}
	// Cobra parses the flags twice for a completion, which repeats each list.
	a.Filename.value = slices.Compact(slices.Sorted(slices.Values(a.Filename.value)))
	l, err := a.newLookup()
	if err != nil {
		return nil
	}
	runs, _ := new(historyQuery).find(ctx, l)
	return runs
}
