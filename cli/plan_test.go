package cli_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	k8stesting "k8s.io/client-go/testing"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/internal/fixture"
	"github.com/jobsweep/jobsweep/policy"
)

// firstReleaseReport is the first release's report on examples/cluster.yaml. It marks retried and shards for deletion.
const firstReleaseReport = "cli/testdata/report-v1.json"

func dueJob(namespace, name string, changes ...fixture.JobChange) *batchv1.Job {
	return fixture.Job(namespace, name, append(changes, fixture.Complete(time.Now().Add(-50*time.Hour)))...)
}

// clusterOf has the objects, and the Namespaces home and away.
func clusterOf(t *testing.T, objects ...runtime.Object) shell {
	return withCluster(t, append(objects, fixture.Namespace("home"), fixture.Namespace("away"))...)
}

// reviewOf saves the report of a dry run over the objects, and returns the flag that makes it the plan.
func reviewOf(t *testing.T, objects ...runtime.Object) string {
	return " --plan " + writeFile(t, "plan.json", clusterOf(t, objects...).run(0, "-A --dry-run -o json").out)
}

func decodeAs[T any](r result) (document T) {
	r.t.Helper()
	expect.NoError(r.t, json.Unmarshal([]byte(r.out), &document))
	return document
}

func planOutcome(r result) cleanup.PlanOutcome {
	return decodeAs[struct{ Plan cleanup.PlanOutcome }](r).Plan
}

func TestAPlanLimitsALaterRun(t *testing.T) {
	plan := reviewOf(t, dueJob("home", "goes"), dueJob("home", "kept-since"), dueJob("home", "vanished"), dueJob("home", "replaced"),
		dueJob("home", "kept-then", fixture.Annotated("jobsweep/keep", "true")))
	later := func() shell {
		return clusterOf(t, dueJob("home", "goes"), dueJob("home", "kept-since", fixture.Annotated("jobsweep/keep", "true")),
			dueJob("home", "replaced", func(job *batchv1.Job) { job.UID = "another" }), dueJob("home", "kept-then"), dueJob("home", "new"))
	}

	s := later()
	expect.Same(t, "outcome", planOutcome(s.run(0, "-o json"+plan)), cleanup.PlanOutcome{
		Reviewed: 4, Deleted: 1, Spared: map[policy.Reason]int{"protected": 1}, Unsettled: map[cleanup.Result]int{}, Gone: 2,
	})
	expect.Same(t, "what is left", s.run(0, "--dry-run -o json"+plan).reasons(),
		map[string]string{"kept-since": "protected", "replaced": "not-in-plan", "kept-then": "not-in-plan", "new": "not-in-plan"})
	expect.Contains(t, later().run(0, plan).out, "Of 4 reviewed deletions: 1 deleted, 1 spared (1 protected), 2 already gone.")
	expect.Contains(t, later().run(0, "--dry-run"+plan).out, "Of 4 reviewed deletions: 1 still due, 1 spared", "not in the reviewed plan")
}

func TestAReviewedJobThatWasNotLookedForIsNotCalledGone(t *testing.T) {
	here, there := dueJob("home", "here", fixture.Labelled("team", "a")), dueJob("away", "there")
	plan := reviewOf(t, here, there)
	dump := writeFile(t, "dump.json", string(expect.Must(json.Marshal(here))))
	for name, c := range map[string]struct {
		line string
		code int
	}{
		"in another namespace":           {"-n home", 0},
		"in an excluded namespace":       {"-A --exclude-namespace away", 0},
		"left out by a selector":         {"-A -l team=a", 0},
		"in a namespace that is refused": {"-n home,away", 3},
		"in a namespace not in the dump": {"-f " + dump, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := clusterOf(t, here, there)
			s.cluster.PrependReactor("list", "jobs", func(action k8stesting.Action) (bool, runtime.Object, error) {
				return action.GetNamespace() == "away", nil, apierrors.NewForbidden(batchv1.Resource("jobs"), "", errors.New("no"))
			})
			got := planOutcome(s.run(c.code, c.line+" --dry-run -o json"+plan))
			expect.Same(t, "still due, gone and not seen", []int{got.WouldDelete, got.Gone, got.NotSeen}, []int{1, 0, 1})
		})
	}
}

func TestAPlanThatFitsNothingSaysSoAndDeletesNothing(t *testing.T) {
	for name, c := range map[string]struct{ plan, want string }{
		"of another cluster": {reviewOf(t, dueJob("home", "elsewhere")), "none of the Jobs that --plan marks for deletion exists here"},
		"with no deletions":  {reviewOf(t), "marks nothing for deletion"},
		"with no UIDs":       {reviewOf(t, dueJob("home", "old", func(job *batchv1.Job) { job.UID = "" })), "no uid for 1 deletion"},
		"that also keeps the Job": {" --plan " + writeFile(t, "plan.json", `{"apiVersion": "jobsweep/v1", "kind": "Report",
			"items": [{"uid": "uid-old", "action": "keep"}, {"uid": "uid-old", "action": "delete"}]}`), "marks nothing for deletion"},
	} {
		t.Run(name, func(t *testing.T) {
			run := clusterOf(t, dueJob("home", "old")).run(0, "-o json"+c.plan)
			expect.Contains(t, run.err, c.want)
			expect.Same(t, "reasons", run.reasons(), map[string]string{"old": "not-in-plan"})
		})
	}
}

// asPowerShellWritesIt is what ConvertTo-Json makes of a report at its default depth, after a filter has left one item.
const asPowerShellWritesIt = `{
    "apiVersion":  "jobsweep/v1",
    "kind":  "Report",
    "now":  "\/Date(1772539200000)\/",
    "items":  {
                  "kind":  "Job",
                  "namespace":  "data",
                  "uid":  "UID",
                  "findings":  "@{code=successful-pod-gone; message=it\u0027s an earlier try}",
                  "action":  "delete",
                  "archivedAt":  null
              },
    "summary":  {"states":  "@{active=1}"}
}`

func TestAPlanReadsAsPeopleSaveIt(t *testing.T) {
	const line = "-f examples/cluster.yaml --now 2026-04-01 -o name --plan "
	report := readText(firstReleaseReport)
	crlf := strings.ReplaceAll(report, "\n", "\r\n")
	uid := captures(t, `"name":"retried","uid":"(.+?)"`, report)[0]
	for name, c := range map[string]struct{ content, want string }{
		"as it was written":     {report, "retried shards"},
		"with a BOM":            {"\ufeff" + crlf, "retried shards"},
		"in UTF-16":             {expect.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)), "retried shards"},
		"serialized again":      {strings.Replace(asPowerShellWritesIt, "UID", uid, 1), "retried"},
		"beside archived items": {strings.Replace(report, `"name":"shards",`, `"name":"shards","archivedAt":"2026-03-01T00:00:00Z",`, 1), "retried"},
	} {
		t.Run(name, func(t *testing.T) {
			out := shell{t: t}.run(0, line+writeFile(t, "plan.json", c.content)).out
			expect.Same(t, "deletions", strings.Join(strings.Fields(strings.ReplaceAll(out, "job.batch/", "")), " "), c.want)
		})
	}
}

func TestWhatIsNoPlanIsRefusedBeforeAnyRequest(t *testing.T) {
	report := readText(firstReleaseReport)
	for name, c := range map[string]struct{ content, want string }{
		"an empty file":       {"", "the file is empty"},
		"a cut report":        {report[:strings.Index(report, `"errors"`)], "cut short"},
		"two reports":         {report + report, "more follows the report"},
		"a table":             {readText("testdata/golden/table.txt"), "not JSON at byte 0"},
		"a dump":              {`{"apiVersion": "v1", "kind": "List", "items": []}`, `its kind is "List"`},
		"an explanation":      {readText("testdata/golden/explain.json"), `its kind is "Explanation"`},
		"a later format":      {strings.Replace(report, "jobsweep/v1", "jobsweep/v2", 1), `"jobsweep/v2"`},
		"only the items":      {`[{"uid": "a", "action": "delete"}]`, "not one JSON object"},
		"no items":            {`{"apiVersion": "jobsweep/v1", "kind": "Report"}`, "it has no items"},
		"items as text":       {`{"apiVersion": "jobsweep/v1", "kind": "Report", "items": ["@{uid=a}"]}`, "/items/0 is not as a report has it"},
		"a misspelt action":   {strings.Replace(report, `"action":"keep"`, `"action":"kepe"`, 1), `item 1 has the action "kepe"`},
		"two actions":         {strings.Replace(report, `"action":"keep"`, `"action":"keep","action":"delete"`, 1), "duplicate"},
		"an archive's report": {shell{t: t}.run(0, "-f testdata/archive-v1 -o json").out, "only lists an archive"},
	} {
		t.Run(name, func(t *testing.T) {
			s := clusterOf(t, dueJob("home", "old"))
			expect.Contains(t, s.run(2, "--plan "+writeFile(t, "plan.json", c.content)).err, "plan.json", c.want, "--dry-run -o json")
			expect.Same(t, "requests", len(s.cluster.Actions()), 0)
		})
	}
}
