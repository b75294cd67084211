package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/policy"
)

// policyParser is policy.Parse or policy.ParseValues.
type policyParser func(name string, data []byte) (policy.Policy, error)

// policy combines --policy with the flags and variables.
func (s *settings) policy() (p policy.Policy, err error) {
	if s.Policy.given {
		if p, err = readPolicyFile(s.Policy.value, policy.Parse); err != nil {
			return p, usageError{err}
		}
	}
	return s.withOverrides(p, s.Policy.value)
}

// withOverrides lays the flags and variables over a policy, and checks the result. file is where the policy came from, if anywhere.
func (s *settings) withOverrides(p policy.Policy, file string) (policy.Policy, error) {
	o := &p.Overrides
	s.MaxDeletions.override(&p.MaxDeletions)
	s.SucceededAfter.override(&o.SucceededAfter)
	s.FailedAfter.override(&o.FailedAfter)
	s.DisputedAfter.override(&o.DisputedAfter)
	s.ResolvedAfter.override(&o.ResolvedAfter)
	s.MinAge.override(&o.MinAge)
	s.StuckAfter.override(&o.StuckAfter)
	s.PendingAfter.override(&o.PendingAfter)
	s.OrphanPodsAfter.override(&o.OrphanPodsAfter)
	s.KeepLast.override(&o.KeepLast)
	s.KeepAtMost.override(&o.KeepAtMost)
	s.GroupBy.override(&o.GroupBy)
	s.IncludeRerunnable.override(&o.IncludeRerunnable)
	s.DeleteRerunnablePods.override(&o.DeleteRerunnablePods)
	if s.Sidecar.given {
		o.Sidecars = s.Sidecar.value
	}
	if err := p.Validate(); err != nil && file != "" {
		return p, usagef("%s: %w", file, err)
	} else if err != nil {
		return p, usageError{err}
	}
	return p, nil
}

func readPolicyFile(path string, parse policyParser) (policy.Policy, error) {
	file, err := os.Open(path)
	if err != nil {
		return policy.Policy{}, fmt.Errorf("cannot read the policy: %w", err)
	}
	defer file.Close()
	return readPolicy(path, file, parse)
}

func readPolicy(name string, in io.Reader, parse policyParser) (policy.Policy, error) {
	data, err := io.ReadAll(io.LimitReader(in, policy.MaxFileSize+1))
	if err != nil {
		return policy.Policy{}, fmt.Errorf("cannot read the policy: %w", err)
	}
	return parse(name, data)
}

// reviewedPlan reads --plan. It returns nil if that was not given.
func (s *settings) reviewedPlan() (*cleanup.ReviewedPlan, error) {
	if !s.Plan.given {
		return nil, nil
	}
	file, err := os.Open(s.Plan.value)
	if err != nil {
		return nil, usagef("--plan: %w", err)
	}
	defer file.Close()
	plan, err := cleanup.ReadReviewedPlan(file)
	if err != nil {
		return nil, usagef("--plan %s: %w", s.Plan.value, err)
	}
	return plan, nil
}

// unlessStopped gives up on a read that cannot be cancelled, such as one from stdin, once ctx ends.
func unlessStopped[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}
