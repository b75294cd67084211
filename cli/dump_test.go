package cli_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobsweep/jobsweep/cli"
	"github.com/jobsweep/jobsweep/internal/expect"
)

const (
	judgeDump = "-o json --now 2026-03-31 -f"
	dumpedJob = `{"kind": "Job", "metadata": {"name": "old", "namespace": "ci", "uid": "u"}, "status": {"succeeded": 1,
		"completionTime": "2026-01-01T00:00:00Z", "conditions": [{"type": "Complete", "status": "True"}]}}` + "\n"
	dumpedPod = `{"kind": "Pod", "metadata": {"name": "old-a", "namespace": "ci", "ownerReferences": [{"kind": "Job", "uid": "u"}]},
		"status": {"phase": "Succeeded"}}` + "\n"
)

func dumpFolder(t *testing.T, files map[string]string) string {
	folder := t.TempDir()
	for name, content := range files {
		expect.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	return folder
}

func TestDumpKeepsTheJobsThatLostTextMayConcern(t *testing.T) {
	for name, c := range map[string]struct {
		text, reason string
		code         int
	}{
		"a sound pod":                   {dumpedPod, "expired", 0},
		"JSON syntax in a pod":          {strings.Replace(dumpedPod, `"Succeeded"`, "Succeeded", 1), "unread", 3},
		"a cut in a JSON pod":           {dumpedPod[:50], "unread", 3},
		"YAML syntax in a Namespace":    {"kind: Namespace\nmetadata:\n  name: [ci\n", "unread", 3},
		"a cut in a YAML list":          {"apiVersion: v1\nitems:\n- kind: Pod\n  metadata:\n    name: old-a\n", "unread", 0},
		"a pod with unreadable owners":  {`{"kind": "Pod", "metadata": {"name": "old-a", "ownerReferences": 1}}`, "unread", 3},
		"a Namespace with no name":      {`{"kind": "Namespace", "metadata": {}}`, "unread", 3},
		"a pod in a list with no kinds": {"[" + strings.Replace(dumpedPod, `"kind": "Pod", `, "", 1) + "]", "unread", 0},
		"a Namespace in such a list":    {`[{"metadata": {"name": "ci"}}]`, "unread", 0},
		"a pod past a limit":            {strings.Repeat("--- ", 600_000), "unread", 3},
		"a bad field in another's pod":  {`{"kind": "Pod", "metadata": {"name": "web", "namespace": "ci"}, "status": 1}`, "expired", 3},
		"a bad field in another Job":    {`{"kind": "Job", "metadata": {"name": "new", "namespace": "ci"}, "status": 1}`, "expired", 3},
		"a raw list of another kind":    {`{"metadata": {}, "items": [{"metadata": {"name": "web", "namespace": "ci"}}]}`, "expired", 0},
		"a warning from kubectl":        {"Warning: v1 is deprecated\n" + dumpedPod, "expired", 0},
	} {
		t.Run(name, func(t *testing.T) {
			// The Job comes from a later file.
			run := shell{t: t}.run(c.code, judgeDump, dumpFolder(t, map[string]string{"a.json": c.text, "b.json": dumpedJob}))
			expect.Same(t, "reasons", run.reasons(), map[string]string{"old": c.reason})
		})
	}
	t.Run("a file that is missing", func(t *testing.T) {
		run := shell{t: t, stdin: dumpedJob}.run(3, judgeDump+" - -f no-such-pods.json")
		expect.Same(t, "reasons", run.reasons(), map[string]string{"old": "unread"})
		expect.Contains(t, run.err, "no-such-pods.json: ")
	})
}

func TestDumpShowsAFewErrorsForEachFileAndACount(t *testing.T) {
	bad := dumpedJob + strings.Repeat("{oops}\n", 1000)
	errors := shell{t: t}.run(3, judgeDump, dumpFolder(t, map[string]string{"a.json": bad, "b.json": bad})).report().Errors
	expect.Same(t, "errors", len(errors), 12)
	expect.Contains(t, errors[len(errors)-1].Message, "b.json: 995 more records", "1000 in all")
}

func TestDumpShowsAWarningThatKubectlPrintedIntoIt(t *testing.T) {
	run := shell{t: t, stdin: "Warning: v1 is deprecated\n" + dumpedJob + dumpedPod}.run(0, "-f -")
	expect.Contains(t, run.err, "stdin:1", "Warning: v1 is deprecated")
}

func TestDumpWithNoJobsGetsOneSentence(t *testing.T) {
	const logs = "==== START logs for container c of pod ci/web ====\nlistening\n==== END logs for container c of pod ci/web ====\n"
	const pods = `{"kind": "PodList", "items": [{"metadata": {"name": "web"}}]}` + "\n"
	ownReport := shell{t: t, stdin: dumpedJob}.run(0, judgeDump+" -").out
	for name, c := range map[string]struct {
		path string
		code int
	}{
		"a cluster-info dump":   {writeFile(t, "dump.txt", pods+logs), 0},
		"a cluster-info folder": {dumpFolder(t, map[string]string{"pods.json": pods, "version.json": `{"major": "1"}`}), 0},
		"a report":              {writeFile(t, "report.json", ownReport), 1},
		"a folder of reports":   {dumpFolder(t, map[string]string{"a.json": ownReport, "b.json": ownReport}), 1},
		"an empty folder":       {t.TempDir(), 1},
	} {
		t.Run(name, func(t *testing.T) {
			run := shell{t: t}.run(c.code, judgeDump, c.path)
			expect.Same(t, "errors and warnings", len(run.report().Errors)+len(run.report().Warnings), 1)
			expect.Contains(t, run.err, "no Jobs", "kubectl get jobs,pods")
		})
	}
}

// stalledInput never gives a byte. It says when it is first read.
type stalledInput struct {
	t       *testing.T
	reached func()
}

func (s stalledInput) Read([]byte) (int, error) {
	s.reached()
	<-s.t.Context().Done()
	return 0, io.EOF
}

func TestDumpOnAStalledStdinEnds(t *testing.T) {
	t.Run("at the time-out", func(t *testing.T) {
		var stderr strings.Builder
		code := cli.Execute(t.Context(), strings.Fields("-f - --timeout 1s"), cli.Process{In: stalledInput{t, func() {}}, Out: io.Discard, Err: &stderr})
		expect.Same(t, "exit code", code, 1)
		expect.Contains(t, stderr.String(), "timeout")
	})
	t.Run("at SIGTERM", func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		in := stalledInput{t, stop}
		expect.Same(t, "exit code", cli.Execute(ctx, strings.Fields("-f -"), cli.Process{In: in, Out: io.Discard, Err: io.Discard}), 143)
	})
}
