package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/cli/internal/render"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy"
)

// explanation is explain's JSON document.
type explanation struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Now        time.Time `json:"now"`
	// Items has the one that was asked for, so that a filter for a report's items works here too.
	Items  []cleanup.Story   `json:"items"`
	Errors []cleanup.Problem `json:"errors"`
}

// explain plans the whole pass, because a Job's fate can depend on its siblings.
func (a *app) explain(ctx context.Context, args []string) error {
	if format := a.Output.value; a.Output.fromFlag && (format == outputName || format == outputNone) {
		return usagef("-o %s: explain writes text, or -o json", format)
	}
	r, err := a.newRunner(false)
	if err != nil {
		return err
	}
	name := bareName(args[0])
	r.files.ArchivedName = name
	report, fatal := r.run(ctx)
	a.tellWarnings(slices.DeleteFunc(report.Warnings, func(w policy.Warning) bool { return w.Code == "history-limit" || w.Code == "own-ttl" }))
	a.tellErrors(report.Errors)
	if fatal != nil || report.Interrupted {
		return outcome(report, fatal)
	}
	stories, err := report.Stories(ctx, name)
	if err != nil {
		return err
	}
	if len(stories) == 0 {
		return r.notFound(name, report)
	}
	story, err := pickNamesake(a, stories, func(s cleanup.Story) policy.Decision { return s.Decision })
	if err != nil {
		return err
	}
	if err := a.printStory(story, report); err != nil {
		return err
	}
	return outcome(report, nil)
}

func (a *app) printStory(story cleanup.Story, report *cleanup.Report) error {
	if a.Output.value != outputJSON {
		return render.Story(a.Out, &story, report.Now)
	}
	encoder := json.NewEncoder(a.Out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(explanation{"jobsweep/v1", "Explanation", report.Now, []cleanup.Story{story}, append([]cleanup.Problem{}, report.Errors...)})
}

// bareName accepts what kubectl's -o name prints.
func bareName(arg string) string {
	for _, prefix := range []string{"job.batch/", "jobs.batch/", "job/", "jobs/", "pod/"} {
		arg = strings.TrimPrefix(arg, prefix)
	}
	return arg
}

func (r *runner) notFound(name string, report *cleanup.Report) error {
	message := fmt.Sprintf("no Job named %q", name)
	if len(r.options.Namespaces) > 0 {
		message += " in namespace " + strings.Join(r.options.Namespaces, ", ") + "; -n and -A look elsewhere"
	}
	for item := range report.Items() {
		if text.Near(name, item.Name) || strings.HasPrefix(item.Name, name) {
			return fmt.Errorf("%s: did you mean %s?", message, item.Name)
		}
	}
	return errors.New(message)
}

// pickNamesake returns the newest of the objects that have had one name, or
// the one that --uid asks for, and names the others. It does not guess between namespaces.
func pickNamesake[T any](a *app, all []T, decision func(T) policy.Decision) (picked T, err error) {
	slices.SortStableFunc(all, func(x, y T) int { return decision(y).Since.Compare(decision(x).Since) })
	var namespaces, others []string
	for i, each := range all {
		d := decision(each)
		if d.UID == types.UID(a.uid) && a.uid != "" {
			return each, nil
		}
		namespaces = append(namespaces, d.Namespace)
		if i > 0 || a.uid != "" {
			others = append(others, fmt.Sprintf("%s (%s, %s)", d.UID, d.State, text.Time(d.Since)))
		}
	}
	name := decision(all[0]).Name
	slices.Sort(namespaces)
	switch namespaces = slices.Compact(namespaces); {
	case a.uid != "":
		return picked, fmt.Errorf("no %s has the UID %q; there are %s", name, a.uid, text.Some(others, 20))
	case len(namespaces) > 1:
		return picked, usagef("%s is in several namespaces (%s): choose one with -n", name, text.Some(namespaces, 10))
	case len(others) > 0:
		fmt.Fprintf(a.console, "Showing the newest %s. --uid shows another: %s\n", name, text.Some(others, 20))
	}
	return all[0], nil
}
