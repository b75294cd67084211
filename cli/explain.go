package cli

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/cli/internal/ask"
	"github.com/jobsweep/jobsweep/cli/internal/render"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy"
)

// explanation is explain's JSON document.
type explanation struct {
	document
	Now time.Time `json:"now"`
	// BuiltInPolicy is set if the decision rests on the built-in policy, because no other was given.
	BuiltInPolicy bool `json:"builtInPolicy,omitempty"`
	// Items has the one that was asked for, so that a filter for a report's items works here too.
	Items  []explainedItem   `json:"items"`
	Errors []cleanup.Problem `json:"errors"`
}

type explainedItem struct {
	cleanup.Story
	InCluster          bool   `json:"inCluster"`
	TerminationMessage string `json:"terminationMessage,omitempty"`
}

func (a *app) explainCommand(flags flagGroups) *cobra.Command {
	command := &cobra.Command{
		Use:               "explain NAME",
		Short:             "Tell one Job's story: timeline, verdict, rule and due date. Never deletes",
		Args:              oneArgument("the name of a Job"),
		ValidArgsFunction: a.completeNames(oneJob),
		RunE:              a.action(a.explain),
	}
	places := borrow(placeFlags(flags, ""), borrowed{flags.scope, "now", "judge as of this time"})
	withFlags(command, a.namesakeFlags(), places, flags.policy, answerFlags(flags, "json for a JSON document (default text)"), flags.connection)
	accept(command, flags.scope, flags.run, flags.archive, flags.output) // so that a pass's command line can be reused as it is
	return command
}

// explain plans the whole pass, because a Job's fate can depend on its siblings.
func (a *app) explain(ctx context.Context, args []string) error {
	if format := a.Output.value; a.Output.fromFlag && (format == outputName || format == outputNone) {
		return usagef("-o %s: explain writes text, or -o json", format)
	}
	name, err := parseJobName(args[0])
	if err != nil {
		return err
	}
	l, err := a.newExplainer(ctx)
	if err != nil {
		return err
	}
	found := l.find(ctx, ask.Query{Name: name})
	report := found.Report
	a.tellWarnings(slices.DeleteFunc(report.Warnings, isAboutOtherJobs))
	if report.Interrupted {
		return outcome(report, nil)
	}
	switch a.tellErrors(report.Errors); {
	case found.ArchiveErr != nil && len(found.Jobs) > 0: // a pass's command line may name an archive that the pass has yet to create
		a.tellWarnings([]policy.Warning{{Code: "archive-unread", Message: text.Clean(found.ArchiveErr.Error())}})
	case found.ArchiveErr != nil:
		return found.ArchiveErr
	case len(found.Jobs) == 0 && found.LiveErr != nil:
		return outcome(report, found.LiveErr)
	case len(found.Jobs) == 0:
		return l.notFound(name, found)
	}
	job, err := a.choose(found.Jobs)
	if err == nil {
		err = l.printStory(ctx, job, found)
	}
	return cmp.Or(err, outcome(report, nil))
}

// newExplainer also takes from a release what bears on when a Job goes.
func (a *app) newExplainer(ctx context.Context) (*lookup, error) {
	err := a.consultRelease(ctx)
	if err == nil && a.release != nil {
		a.tellWarnings(a.release.reasonsToDeleteNothing(a.Namespace.value))
		err = a.takePlan(ctx)
	}
	if err != nil {
		return nil, err
	}
	return a.openLookup()
}

// isAboutOtherJobs reports a warning about the whole pass. A story has its own Job's warnings.
func isAboutOtherJobs(w policy.Warning) bool {
	return slices.Contains([]string{"history-limit", "own-ttl", "vanishes-unsaved", "rule-matched-nothing"}, w.Code)
}

func (l *lookup) printStory(ctx context.Context, job *ask.Job, found *ask.Found) error {
	story, err := job.Story(ctx)
	if err != nil {
		return err
	}
	report, exists := found.Report, job.InCluster()
	builtIn := exists && l.release == nil && !l.Policy.given && reflect.ValueOf(l.options.Policy.Overrides).IsZero()
	if l.Output.value == outputJSON {
		items := []explainedItem{{story, exists, story.TerminationMessage}}
		return l.printJSON(explanation{newDocument("Explanation"), report.Now, builtIn, items, append([]cleanup.Problem{}, report.Errors...)})
	}
	gone := !exists && l.cluster != nil && !l.Selector.given && found.LiveErr == nil &&
		!slices.ContainsFunc(report.Errors, func(p cleanup.Problem) bool { return p.Namespace == "" || p.Namespace == story.Namespace })
	return render.Story(l.Out, &story, render.StoryContext{Now: report.Now, Exists: exists, Gone: gone, BuiltInPolicy: builtIn})
}
