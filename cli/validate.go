package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy"
)

func (a *app) validateCommand(flags flagGroups) *cobra.Command {
	source := newGroup("In place of a policy file")
	source.StringArrayVar(&a.valuesFiles, "values", nil, "check the policy and settings in this Helm values `FILE`; - is stdin")
	command := &cobra.Command{
		Use:   "validate FILE",
		Short: "Check a policy file, and print it in words. Needs no cluster",
		Example: fmt.Sprintf("  %[1]s validate policy.yaml\n  %[1]s validate - < policy.yaml\n  %[1]s validate --values values.yaml",
			text.Command()),
		RunE: a.action(a.validate),
	}
	withFlags(command, source, flags.policy)
	return command
}

// validationDocument is validate's JSON document.
type validationDocument struct {
	APIVersion  string           `json:"apiVersion"`
	Kind        string           `json:"kind"`
	Description string           `json:"description"`
	Warnings    []policy.Warning `json:"warnings"`
}

// validate shows the policy as a pass with the same flags and variables would apply it.
func (a *app) validate(ctx context.Context, args []string) error {
	files, parse := slices.Concat(args, a.valuesFiles), policy.Parse
	if len(files) != 1 {
		return usagef("give one file: a policy file, - for stdin, or --values and a Helm values file")
	}
	if len(args) == 0 {
		parse = policy.ParseValues
	}
	path := files[0]
	name, read := path, func() (policy.Policy, error) { return readPolicyFile(path, parse) }
	if path == "-" {
		name, read = "stdin", func() (policy.Policy, error) { return readPolicy("stdin", a.In, parse) }
	}
	p, err := unlessStopped(ctx, read)
	if err != nil {
		return usageError{err}
	}
	if p, err = a.withOverrides(p, name); err != nil {
		return err
	}
	warnings := append([]policy.Warning{}, p.Lint()...)
	defer a.tellWarnings(warnings)
	if a.Output.value == outputJSON {
		return json.NewEncoder(a.Out).Encode(validationDocument{"jobsweep/v1", "Validation", p.Describe(), warnings})
	}
	_, err = io.WriteString(a.Out, name+" is valid. The first rule that matches a Job applies.\n\n"+p.Describe())
	return err
}
