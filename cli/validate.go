package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
)

func (a *app) validateCommand(flags flagGroups) *cobra.Command {
	command := &cobra.Command{
		Use:   "validate FILE",
		Short: "Check a policy file, and print it in words. Needs no cluster",
		Args:  oneArgument("a policy file"),
		RunE:  a.action(a.validate),
	}
	withFlags(command, flags.policy)
	return command
}

// validate shows the policy as a pass with the same flags and variables would apply it.
func (a *app) validate(_ context.Context, args []string) error {
	p, err := a.policy(args[0])
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(a.Out, "%s is valid. The first rule that matches a Job applies.\n\n%s", args[0], p.Describe()); err != nil {
		return err
	}
	a.tellWarnings(p.Lint())
	return nil
}
