package cli_test

import (
	"os"
	"strings"
	"testing"
	"unicode"

	"github.com/jobsweep/jobsweep/internal/expect"
)

func TestGoldenOutput(t *testing.T) {
	const later = " --now 2026-03-31T10:00:00Z"
	for name, line := range map[string]string{
		"table.txt":        example,
		"wide.txt":         "-o wide" + example,
		"name.txt":         "-o name" + example + later,
		"report.json":      "-o json" + example,
		"empty.json":       "-o json -n elsewhere" + example,
		"summary.txt":      "--summary-by namespace" + example,
		"plan.txt":         "--plan " + firstReleaseReport + example + later,
		"explain.txt":      "explain deadline" + example,
		"explain.json":     "explain job.batch/export -o json" + example,
		"rules.txt":        "-f testdata/cases/policy/rules.yaml --policy testdata/cases/policy/rules.policy.yaml" + later,
		"orphans.txt":      "-f testdata/cases/leftovers/orphan-pods.yaml --orphan-pods-after 1d" + later,
		"stuck.txt":        "-f testdata/cases/leftovers/sidecar-holds-pod-open.yaml" + later,
		"validate.txt":     "validate examples/policy.yaml",
		"help.txt":         "--help",
		"archive.txt":      "-f testdata/archive-v1" + later,
		"archive-tale.txt": "explain export -f testdata/archive-v1" + later,
	} {
		t.Run(name, func(t *testing.T) {
			got, path := shell{t: t}.run(0, line).out, "testdata/golden/"+name
			if *update {
				expect.NoError(t, os.WriteFile(path, []byte(got), 0o600))
			}
			expect.Same(t, "stdout", got, readText(path))
			for row := range strings.Lines(got) {
				if len(row) > 120+1 && strings.HasSuffix(name, ".txt") && name != "wide.txt" {
					t.Errorf("over 120 columns: %s", row)
				}
			}
		})
	}
}

func TestExplainSeesTheSiblings(t *testing.T) {
	const line = " -f testdata/cases/policy/keep-last.yaml --keep-last 2 --now 2026-03-31 -o json"
	for name, reason := range (shell{t: t}).run(0, line).reasons() {
		expect.Same(t, name, shell{t: t}.run(0, "explain "+name+line).reasons(), map[string]string{name: reason})
	}
}

func TestExplainDoesNotGuess(t *testing.T) {
	expect.Contains(t, shell{t: t}.run(1, "explain dedline"+example).err, "did you mean deadline?")
	twice := shell{t: t, stdin: "{kind: Job, metadata: {name: a, namespace: one}}\n---\n{kind: Job, metadata: {name: a, namespace: two}}"}
	expect.Contains(t, twice.run(2, "explain a -f -").err, "one, two", "-n")
}

func TestAnUnreadableRecordSpoilsNoOther(t *testing.T) {
	dump := strings.Replace(readText("examples/cluster.yaml"), "phase: Failed", "phase: [Failed]", 1)
	run := shell{t: t, stdin: dump}.run(3, "-f - -o json --now 2026-03-31")
	expect.Contains(t, run.err, "stdin:", "item 2", "Pod retried-x7k2p")
	expect.Same(t, "its Job", run.reasons()["retried"], "unread")
	expect.Same(t, "another Job", run.reasons()["export"], "expired")
}

func TestADumpWithoutPodsGetsAWarning(t *testing.T) {
	expect.Contains(t, shell{t: t, stdin: `{"kind": "Job", "metadata": {"name": "a"}}`}.run(0, "-f -").err, "conditions alone")
}

func TestWhatIsNoDumpGetsAdviceAndStillAReport(t *testing.T) {
	for name, text := range map[string]string{"nothing": "", "a table": "NAME   STATUS     COMPLETIONS\nold    Complete   1/1\n"} {
		t.Run(name, func(t *testing.T) {
			run := shell{t: t, stdin: text}.run(1, "-f - -o json")
			expect.Contains(t, run.err, "kubectl get jobs,pods")
			expect.Same(t, "errors", len(run.report().Errors), 1)
		})
	}
}

func TestAFolderIsReadWithWhatIsBelowIt(t *testing.T) {
	reasons := shell{t: t}.run(0, "-f examples -o json --now 2026-03-31").reasons()
	expect.Same(t, "Jobs", reasons, shell{t: t}.run(0, "-o json"+example+" --now 2026-03-31").reasons())
}

func TestTextFromADumpCannotSteerTheTerminal(t *testing.T) {
	const evil = `\u001b[2J\nFORGED\r\u009b\u202e`
	dump := strings.ReplaceAll(`{"kind": "Job", "metadata": {"name": "a", "namespace": "nEVIL", "uid": "uEVIL", "labels": {"team": "EVIL"},
		"ownerReferences": [{"kind": "EVIL", "name": "EVIL"}], "annotations": {"jobsweep/EVIL": "EVIL"}},
		"status": {"succeeded": 1, "conditions": [{"type": "Failed", "status": "True", "reason": "EVIL", "message": "EVIL"}]}}
		{"kind": "Job", "metadata": {"name": "bEVIL"}, "spec": {"completions": "EVIL"}}`, "EVIL", evil)
	for _, line := range []string{"-o table", "-o wide", "explain a", "-o none --log-level debug", "--summary-by namespace", "--summary-by owner", "--summary-by label:team"} {
		t.Run(line, func(t *testing.T) {
			run := shell{t: t, stdin: dump}.run(3, line+" -f -")
			all := run.out + run.err
			expect.Contains(t, all, "FORGED")
			if strings.Contains(all, "\nFORGED") || strings.ContainsFunc(all, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
				t.Errorf("%q", all)
			}
		})
	}
}
