package cli

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/cli/internal/render"
	"github.com/jobsweep/jobsweep/policy"
)

// explanation is explain's JSON document.
type explanation struct {
	document
	Now time.Time `json:"now"`
	// BuiltInPolicy is set if the decision rests on the built-in policy, because no other was given.
	BuiltInPolicy bool `json:"builtInPolicy,omitempty"`
	// Items has the one that was asked for, so that a filter for a report's items works here too.
	Items  []cleanup.Story   `json:"items"`
	Errors []cleanup.Problem `json:"errors"`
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
	l, err := a.newLookup()
	if err != nil {
		return err
	}
	l.files.ArchivedName = name
	report, fatal := l.run(ctx)
	a.tellWarnings(slices.DeleteFunc(report.Warnings, isAboutOtherJobs))
	if report.Interrupted {
		return outcome(report, nil)
	}
	stories, err := l.stories(ctx, report, name)
	a.tellErrors(report.Errors)
	switch {
	case len(stories) == 0 && fatal != nil && err == nil:
		return outcome(report, fatal)
	case err != nil:
		return err
	case len(stories) == 0:
		return l.notFound(name, report)
	}
	if stories, err = chooseByUID(a, stories, func(s *cleanup.Story) *cleanup.Item { return &s.Item }); err != nil {
		return err
	}
	if err := l.printStory(stories, report); err != nil {
		return err
	}
	return outcome(report, nil)
}

// isAboutOtherJobs reports a warning about the whole pass. A story has its own Job's warnings.
func isAboutOtherJobs(w policy.Warning) bool {
	return slices.Contains([]string{"history-limit", "own-ttl", "vanishes-unsaved", "rule-matched-nothing"}, w.Code)
}

// stories has the report's first, and then the archive's. It adds the archive's damage to the report's errors.
func (l *lookup) stories(ctx context.Context, report *cleanup.Report, name string) ([]cleanup.Story, error) {
	stories, err := report.Stories(ctx, name)
	if err != nil {
		return nil, err
	}
	entries, damage, err := l.readArchive(ctx, cleanup.ArchiveQuery{Name: name})
	if err != nil && len(stories) > 0 { // a pass's command line may name an archive that the pass has yet to create
		l.tellWarnings([]policy.Warning{{Code: "archive-unread", Message: problemOf(err).Message}})
	} else if err != nil {
		return nil, err
	}
	report.Errors = append(report.Errors, damage...)
	for _, entry := range entries {
		story, err := entry.Story(ctx)
		if err != nil {
			return nil, err
		}
		stories = append(stories, story)
	}
	return stories, nil
}

// printStory joins the records of one Job, of which the cluster's comes first.
func (l *lookup) printStory(records []cleanup.Story, report *cleanup.Report) error {
	story := records[0]
	exists := !archived(&story.Item)
	if last := &records[len(records)-1]; exists && archived(&last.Item) && withArchived(&story.Item, &last.Item) {
		story.Timeline = last.Timeline
	}
	builtIn := exists && !l.Policy.given && reflect.ValueOf(l.options.Policy.Overrides).IsZero()
	if l.Output.value != outputJSON {
		return render.Story(l.Out, &story, render.StoryContext{Now: report.Now, Exists: exists, BuiltInPolicy: builtIn})
	}
	return l.printJSON(explanation{newDocument("Explanation"), report.Now, builtIn, []cleanup.Story{story}, append([]cleanup.Problem{}, report.Errors...)})
}
