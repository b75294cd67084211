package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/cli/internal/render"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

// stateDisputed is what --state takes beside the states.
const stateDisputed = "disputed"

// historyDocument is history's JSON.
type historyDocument struct {
	document
	*render.History
	Errors []cleanup.Problem `json:"errors"`
}

// historyQuery says which runs to show.
type historyQuery struct {
	target // zero for all Jobs
	since  option[policy.Age]
	states option[[]string]
}

func (a *app) historyCommand(flags flagGroups) *cobra.Command {
	var query historyQuery
	which := newGroup("Which runs")
	bind(which, &query.since, "since", "", "AGE", policy.ParseAge, "only runs that ended this recently, as in 12h or 7d, or are active")
	states := oneOf(string(verdict.Succeeded), string(verdict.Failed), string(verdict.Active), string(verdict.Stuck), stateDisputed)
	bindList(which, &query.states, "state", "", "STATE", commaSeparated(states), "only succeeded, failed, active, stuck or disputed runs")
	borrow(which, borrowed{flags.scope, "selector", ""}, borrowed{flags.scope, "exclude-namespace", "leave out these namespaces"},
		borrowed{flags.scope, "now", "judge as of this time"},
		borrowed{flags.policy, "sidecar", ""}, borrowed{flags.policy, "policy", "a policy file, for the sidecars that it names"})
	command := &cobra.Command{
		Use:   "history [NAME | cronjob/NAME]",
		Short: "List runs, newest first, from the cluster and an archive together",
		Example: examples(
			example{"history -A --since 12h --state failed,disputed", "what failed last night"},
			example{"history cronjob/nightly --archive /archive", "since when it has been failing"},
		),
		ValidArgsFunction: a.completeNames(jobOrCronJob),
		RunE: a.action(func(ctx context.Context, args []string) (err error) {
			if len(args) > 1 {
				return usagef("give at most one name: NAME for a Job, or cronjob/NAME")
			} else if len(args) == 1 {
				if query.target, err = parseTarget(args[0]); err != nil {
					return err
				}
			}
			return a.history(ctx, &query)
		}),
	}
	withFlags(command, which, placeFlags(flags, ""), answerFlags(flags, ""), flags.connection)
	accept(command, flags.policy, flags.run) // so that a pass's command line can be reused as it is
	return command
}

func (a *app) history(ctx context.Context, query *historyQuery) error {
	l, err := a.newLookup()
	if err != nil {
		return err
	}
	runs, report, unread := l.readRuns(ctx, query)
	a.tellWarnings(slices.DeleteFunc(report.Warnings, func(w policy.Warning) bool { return !isAboutTheSource(w) }))
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	history := query.history(runs, report.Now)
	if err := l.printHistory(history, report.Errors); err != nil {
		return err
	}
	if a.tellErrors(report.Errors); unread {
		return reported(exitCouldNotRun)
	}
	l.tellHistoryGaps(query, history, report)
	return outcome(report, nil)
}

// isAboutTheSource reports a warning that runs may be missing or misjudged. The others are about deleting.
func isAboutTheSource(w policy.Warning) bool {
	return strings.Contains(w.Code, "dump") || w.Code == "namespace-missing" || w.Code == "archive-incomplete"
}

// readRuns returns one run for each Job that the query's name and --since select, newest first.
// The report has every error; unread is set if no place could be read.
func (l *lookup) readRuns(ctx context.Context, query *historyQuery) (runs []render.Run, report *cleanup.Report, unread bool) {
	archiveQuery := cleanup.ArchiveQuery{}
	if !query.cronJob {
		archiveQuery.Name = query.name
	}
	if query.since.given && query.since.value != policy.Never {
		archiveQuery.Since = cmp.Or(l.options.Now, time.Now()).Add(-time.Duration(query.since.value))
	}
	l.files.ArchivedName, l.files.ArchivedSince = archiveQuery.Name, archiveQuery.Since
	report, fatal := l.run(ctx)
	entries, damage, err := l.readArchive(ctx, archiveQuery)
	if report.Errors = append(report.Errors, damage...); err != nil {
		report.Errors = append(report.Errors, problemOf(err))
	}
	merged := runSet{}
	for item := range report.Items() {
		merged.add(&item, query.target)
	}
	for _, entry := range entries {
		merged.add(&entry.Item, query.target)
	}
	return merged.endedSince(archiveQuery.Since), report, fatal != nil && (err != nil || l.archive.Location == "")
}

// runKey has more than the UID because an abridged dump may have none.
type runKey struct {
	namespace, name string
	uid             types.UID
}

type runSet map[runKey]render.Run

// add must be given the cluster's items before the archives'.
func (s runSet) add(item *cleanup.Item, t target) {
	wanted := t.name == "" || !t.cronJob && item.Name == t.name || t.cronJob && item.Owner == "CronJob/"+t.name
	if item.Kind != policy.KindJob || !wanted {
		return
	}
	key := runKey{item.Namespace, item.Name, item.UID}
	switch run, known := s[key]; {
	case known && run.InCluster:
		withArchived(&run.Item, item)
		s[key] = run
	case !known || item.ArchivedAt.After(run.ArchivedAt):
		s[key] = render.Run{Item: *item, InCluster: !archived(item)}
	}
}

func (s runSet) endedSince(since time.Time) []render.Run {
	runs := slices.DeleteFunc(slices.Collect(maps.Values(s)), func(run render.Run) bool {
		if run.State == verdict.Active {
			return !run.InCluster && run.ArchivedAt.Before(since)
		}
		return run.Since.Before(since)
	})
	slices.SortFunc(runs, func(a, b render.Run) int {
		return cmp.Or(b.Began().Compare(a.Began()), strings.Compare(a.Namespace, b.Namespace), strings.Compare(b.Name, a.Name), cmp.Compare(a.UID, b.UID))
	})
	return runs
}

// history sums up a CronJob before --state leaves out any of its runs.
func (q *historyQuery) history(runs []render.Run, now time.Time) *render.History {
	history := &render.History{Now: now, Items: []render.Run{}}
	byNamespace := map[string][]render.Run{}
	for _, run := range runs {
		if q.cronJob {
			byNamespace[run.Namespace] = append(byNamespace[run.Namespace], run)
		}
		if states := q.states.value; len(states) == 0 || slices.Contains(states, string(run.State)) || run.Disputed && slices.Contains(states, stateDisputed) {
			history.Items = append(history.Items, run)
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		history.CronJobs = append(history.CronJobs, render.SummarizeCronJob(text.Clean(q.name), byNamespace[namespace]))
	}
	return history
}

func (l *lookup) printHistory(history *render.History, problems []cleanup.Problem) error {
	switch l.Output.value {
	case outputNone:
		return nil
	case outputJSON:
		return l.printJSON(historyDocument{newDocument("History"), history, append([]cleanup.Problem{}, problems...)})
	case outputName:
		for _, run := range history.Items {
			if _, err := fmt.Fprintln(l.Out, "job.batch/"+run.Name); err != nil {
				return err
			}
		}
		return nil
	default:
		return render.WriteHistory(l.Out, history, render.Layout{Namespaces: len(l.options.Namespaces) != 1, Wide: l.Output.value == outputWide})
	}
}

// tellHistoryGaps says why there are no runs, and where more may be.
func (l *lookup) tellHistoryGaps(query *historyQuery, history *render.History, report *cleanup.Report) {
	if len(history.Items) == 0 {
		where := ""
		if len(l.options.Namespaces) > 0 {
			where = " in namespace " + strings.Join(l.options.Namespaces, ", ")
		}
		l.note("No runs found%s.", where)
		for item := range report.Items() {
			if !query.cronJob && item.Owner == "CronJob/"+query.name {
				l.note("%s is a CronJob: %s history cronjob/%[1]s lists its runs.", query.name, text.Command())
				break
			}
		}
	}
	if l.cluster != nil && l.archive.Location == "" && (query.cronJob || len(history.Items) == 0) {
		l.note("Runs that a history limit, a TTL or jobsweep has deleted are missing; --archive PLACE adds those that were saved.")
	}
}
