package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/cli/internal/render"
	"github.com/jobsweep/jobsweep/policy"
)

const (
	defaultTailLines = 20
	mostTailLines    = 1000
)

// waitDocument is wait's JSON.
type waitDocument struct {
	document
	Items []cleanup.WaitResult `json:"items"`
}

func (a *app) waitCommand(flags flagGroups) *cobra.Command {
	tail := option[int]{value: defaultTailLines}
	which := borrow(newGroup("Which Jobs"),
		borrowed{flags.scope, "namespace", "their namespace (default the context's)"},
		borrowed{flags.scope, "selector", "in place of names, the Jobs that have these labels now"},
		borrowed{flags.run, "timeout", "give up after this long, with exit code 6 (default never)"},
		borrowed{flags.policy, "sidecar", ""},
		borrowed{flags.policy, "policy", "a policy file, for the sidecars that it names"},
	)
	output := answerFlags(flags, "json, or none for the exit code alone (default text)")
	bind(output, &tail, "tail", "", "N", parseTail, "print the last N lines of the deciding log (default 20)")
	command := &cobra.Command{
		Use:   "wait NAME... | -l SELECTOR",
		Short: "Wait until Jobs end, and exit with their true outcome",
		Long: `Wait until each Job's outcome is known, then print its verdict, its cause and the end of the log that decided it.

Exit codes: 0 succeeded, 4 failed, 5 disputed, 6 no outcome (stuck, deleted unfinished, or --timeout).
Among several Jobs, 4 beats 5, and 5 beats 6.`,
		ValidArgsFunction: a.completeNames(severalJobs),
		RunE:              a.action(func(ctx context.Context, args []string) error { return a.wait(ctx, args, tail.value) }),
	}
	withFlags(command, which, output, flags.connection)
	return command
}

func parseTail(s string) (int, error) {
	n, err := policy.ParseCount(s)
	if err != nil || n > mostTailLines {
		return 0, errors.New("write a number from 0 to 1000")
	}
	return n, nil
}

func (a *app) wait(ctx context.Context, args []string, tailLines int) error {
	query := cleanup.WaitQuery{TailLines: tailLines, Notify: func(message string) { a.note("%s", message) }}
	for _, arg := range args {
		name, err := parseJobName(arg)
		if err != nil {
			return err
		}
		query.Names = append(query.Names, name)
	}
	if a.Output.value == outputNone {
		query.TailLines = 0
	}
	r, err := a.newWaitRunner(len(args) > 0)
	if err != nil {
		return err
	}
	results, err := cleanup.Wait(ctx, r.cluster.client, r.options, query)
	if errors.Is(err, cleanup.ErrWaitTimedOut) {
		a.tellError(cleanup.Problem{Message: err.Error()})
		return reported(exitNoOutcome)
	} else if err != nil {
		return err
	}
	if err := a.printWait(results); err != nil {
		return err
	}
	return waitExit(results)
}

func (a *app) newWaitRunner(named bool) (*runner, error) {
	// These variables are meant for a pass.
	a.Filename.yieldTo(true)
	a.AllNamespaces.yieldTo(true)
	a.Selector.yieldTo(named)
	switch {
	case named && a.Selector.given:
		return nil, usagef("give the names of Jobs or -l SELECTOR, not both")
	case !named && (!a.Selector.given || a.Selector.value.Empty()):
		return nil, usagef("give the name of a Job, or -l SELECTOR")
	case len(a.Namespace.value) > 1:
		return nil, usagef("wait looks in one namespace: give -n once")
	case a.Output.fromFlag && a.Output.value == outputName:
		return nil, usagef("-o name: wait writes text, -o json or -o none")
	}
	r, err := a.newRunner(false)
	if errors.Is(err, errNoCluster) {
		return nil, errors.New("no cluster is configured: set KUBECONFIG or --kubeconfig")
	}
	return r, err
}

func (a *app) printWait(results []cleanup.WaitResult) error {
	switch a.Output.value {
	case outputNone:
		return nil
	case outputJSON:
		return a.printJSON(waitDocument{newDocument("WaitResult"), results})
	default:
		return render.Wait(a.Out, results)
	}
}

// waitExit is nil only if every Job succeeded.
func waitExit(results []cleanup.WaitResult) error {
	some := func(outcome cleanup.Outcome) bool {
		return slices.ContainsFunc(results, func(r cleanup.WaitResult) bool { return r.Outcome == outcome })
	}
	switch {
	case some(cleanup.OutcomeFailed):
		return reported(exitJobFailed)
	case some(cleanup.OutcomeDisputed):
		return reported(exitJobDisputed)
	case slices.ContainsFunc(results, func(r cleanup.WaitResult) bool { return r.Outcome != cleanup.OutcomeSucceeded }):
		return reported(exitNoOutcome)
	}
	return nil
}
