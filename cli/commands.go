package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/jobsweep/jobsweep/internal/text"
)

func (a *app) rootCommand() *cobra.Command {
	flags := a.flagGroups()
	root := &cobra.Command{
		Use:   "jobsweep",
		Short: "Delete finished Kubernetes Jobs by age",
		Long: `jobsweep works out what really happened to each Job from its conditions and pods, and deletes the finished ones
by age. When in doubt, it keeps the Job and says why.

An AGE is 90m, 36h, 7d, 2w, 1d12h, 0s or never. Each flag below is also a variable: --failed-after is
JOBSWEEP_FAILED_AFTER. kubectl's other connection flags, such as --as and --server, work too.`,
		Example: examples(
			example{"-A --dry-run", "see what would go, and why"},
			example{"-n ci --succeeded-after 1h", "clean one namespace"},
			example{"wait migrate -n shop", "wait for a Job's true outcome"},
			example{"cronjobs -A", "see which CronJobs need a look"},
			example{"history cronjob/nightly -n data", "see what failed, and since when"},
			example{"explain nightly-2961 -n data", "hear one Job's story"},
		) + "\n  kubectl get jobs,pods -A -o json | " + text.Command() + " -f -",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: text.Command()},
		Version:       a.Version,
		Args:          noArguments,
		RunE:          a.action(a.sweep),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(flagError)
	withFlags(root, flags.scope, flags.policy, flags.release, flags.run, flags.archive, flags.service, flags.output, flags.connection)
	root.AddCommand(a.waitCommand(flags), a.cronJobsCommand(flags), a.historyCommand(flags), a.explainCommand(flags),
		a.logsCommand(flags), a.manifestCommand(flags), a.validateCommand(flags), a.versionCommand())
	for _, command := range root.Commands() {
		accept(command, flags.connection) // even where it needs no cluster, so that one alias serves every command
	}
	return root
}

// example is a command line, less the program's name, and what it is for.
type example struct{ args, purpose string }

func examples(all ...example) string {
	width := 0
	for _, e := range all {
		width = max(width, len(e.args))
	}
	var lines []string
	for _, e := range all {
		lines = append(lines, fmt.Sprintf("  %s %-*s  %s", text.Command(), width, e.args, e.purpose))
	}
	return strings.Join(lines, "\n")
}

func noArguments(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if _, err := parseDryRun(args[0]); err == nil {
		return fmt.Errorf("unexpected %q: a switch takes its value after =, as in --dry-run=%[1]s", args[0])
	}
	var known []string
	for _, command := range root.Commands() {
		if command.IsAvailableCommand() {
			known = append(known, command.Name())
		}
	}
	return fmt.Errorf("unknown command %q: %s", args[0], text.Suggest(args[0], known))
}

func oneArgument(what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("give %s: %s %s", what, text.Command(), command.Use)
		}
		return nil
	}
}

// withFlags adds groups of flags to a command, and shows them by group in its help.
func withFlags(command *cobra.Command, groups ...*pflag.FlagSet) {
	accept(command, groups...)
	command.SetUsageFunc(func(c *cobra.Command) error {
		var b strings.Builder
		fmt.Fprintf(&b, "Usage:\n  %s\n", c.UseLine())
		if c.Example != "" {
			fmt.Fprintf(&b, "\nExamples:\n%s\n", c.Example)
		}
		if c.HasAvailableSubCommands() {
			b.WriteString("\nCommands:\n")
		}
		for _, sub := range c.Commands() {
			fmt.Fprintf(&b, "  %-12s%s\n", sub.Name(), sub.Short)
		}
		for _, group := range groups {
			if c == command { // subcommands inherit this function
				fmt.Fprintf(&b, "\n%s:\n%s", group.Name(), group.FlagUsagesWrapped(120))
			}
		}
		_, err := io.WriteString(c.OutOrStderr(), b.String())
		return err
	})
}

// borrowed is another group's flag, with the help that fits this command. An empty help keeps the flag's own.
type borrowed struct {
	from       *pflag.FlagSet
	name, help string
}

// borrow adds flags to a group. Each still sets the same setting, and has the same variable.
func borrow(group *pflag.FlagSet, flags ...borrowed) *pflag.FlagSet {
	for _, b := range flags {
		flag := *b.from.Lookup(b.name)
		flag.Usage = cmp.Or(b.help, flag.Usage)
		group.AddFlag(&flag)
	}
	return group
}

func accept(command *cobra.Command, groups ...*pflag.FlagSet) {
	for _, group := range groups {
		command.Flags().AddFlagSet(group)
	}
}

func flagError(command *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return badValue("--"+invalid.GetFlag().Name, invalid.GetValue(), invalid.Unwrap())
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		var known []string
		command.Flags().VisitAll(func(f *pflag.Flag) { known = append(known, f.Name) })
		if best := text.Closest(unknown.GetSpecifiedName(), known); text.Near(unknown.GetSpecifiedName(), best) {
			return fmt.Errorf("%w: did you mean --%s?", err, best)
		}
	}
	return fmt.Errorf("%w: see %s --help", err, command.CommandPath())
}

// badValue hides whatever comes before an @ in a URL, which may be a password.
func badValue(name, value string, cause error) error {
	if at := strings.LastIndex(value, "@"); at > 0 && strings.Contains(value[:at], ":") {
		value = "..." + value[at:]
	}
	return fmt.Errorf("%s %q: %w", name, text.Shorten(value, 80), cause)
}
