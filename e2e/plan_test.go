//go:build e2e

package e2e

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/internal/fixture"
	"github.com/jobsweep/jobsweep/policy"
)

func fileWith(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// reviewed saves the report of a dry run, and returns the flag that makes it the plan.
func (s space) reviewed(args ...string) string {
	return "--plan=" + fileWith(s.t, "plan.json", s.sweep(append(args, "--dry-run")...).exits(0).out.String())
}

func (c *command) planOutcome() cleanup.PlanOutcome {
	var document struct{ Plan cleanup.PlanOutcome }
	check(json.Unmarshal([]byte(c.out.String()), &document))
	return document.Plan
}

func TestAReviewedPlanCanOnlyDoLess(t *testing.T) {
	t.Parallel()
	s, other := newSpace(t, "plan"), newSpace(t, "plan-other")
	for _, name := range []string{"goes", "kept-since", "vanished", "replaced"} {
		s.oldJob(name)
	}
	other.oldJob("out-of-scope")
	plan := s.reviewed("-n", other.name)
	s.patchJob("kept-since", `{"metadata": {"annotations": {"jobsweep/keep": "true"}}}`)
	s.deleteJob("vanished", metav1.DeletePropagationBackground)
	s.deleteJob("replaced", metav1.DeletePropagationBackground)
	s.job("replaced", fixture.Complete(longAgo))
	s.oldJob("due-since")

	run := s.sweep(plan).exits(0)

	s.hasJobs("due-since", "kept-since", "replaced")
	other.hasJobs("out-of-scope")
	expect.Same(t, "fates", run.report().fates(),
		map[string]string{"goes": "deleted", "kept-since": "protected", "replaced": "not-in-plan", "due-since": "not-in-plan"})
	expect.Same(t, "outcome", run.planOutcome(), cleanup.PlanOutcome{
		Reviewed: 5, Deleted: 1, Spared: map[policy.Reason]int{"protected": 1}, Unsettled: map[cleanup.Result]int{}, Gone: 2, NotSeen: 1,
	})
}

func TestAPlanThatHasBeenCarriedOutSaysSo(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "plan-twice")
	s.oldJobs(2)
	plan := s.reviewed()
	expect.Same(t, "warnings of the first run", len(s.sweep(plan).exits(0).report().warnings("plan-matches-nothing")), 0)
	s.oldJob("due-since")
	again := s.sweep(plan).exits(0)
	expect.Same(t, "warnings of the second", len(again.report().warnings("plan-matches-nothing")), 1)
	expect.Same(t, "gone", again.planOutcome().Gone, 2)
	s.hasJobs("due-since")
}

func TestThePromptShowsThePlanAndARuleThatMatchesNothing(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "plan-prompt")
	s.oldJob("payments")
	plan := s.reviewed()
	s.oldJob("due-since")
	rules := fileWith(t, "policy.yaml", "{apiVersion: jobsweep/v1, kind: Policy, rules: [{name: money, match: {names: [paymnets]}, succeededAfter: never}]}")
	run := jobsweep(t, "-n", s.name, plan, "--policy", rules)
	keyboard, screen := onTerminal(t, run)
	shows(t, screen, "[y/N]")
	expect.Contains(t, screen.String(), "Of 1 reviewed deletion: 1 still due", `rule "money" matched no Job`, `did you mean "payments"?`)
	must(io.WriteString(keyboard, "y\n"))
	run.exits(0)
	shows(t, screen, "Of 1 reviewed deletion: 1 deleted")
	s.hasJobs("due-since")
}
