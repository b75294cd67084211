package cli

import (
	"context"
	"fmt"
)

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
