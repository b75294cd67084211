package cli_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/internal/fixture"
	"github.com/jobsweep/jobsweep/internal/text"
)

// Every record that the verdict is tested on must read the same from an archive of outcomes as from a full one.
func TestAnOutcomeAnswersAsAFullEntryDoes(t *testing.T) {
	times := regexp.MustCompile(`(?m)^\s*"(archivedAt|now|content|terminationMessage|removal)": .*\n|,$`)
	for _, file := range expect.Must(filepath.Glob("testdata/cases/[vc][ea]*/*.yaml")) {
		if strings.HasSuffix(file, "expected.yaml") || strings.HasSuffix(file, ".policy.yaml") {
			continue
		}
		t.Run(filepath.Base(file), func(t *testing.T) {
			objects, answers := readObjects(t, file), map[string]string{}
			for _, content := range []string{"full", "outcome"} {
				synctest.Test(t, func(t *testing.T) {
					time.Sleep(30 * 365 * 24 * time.Hour) // to after the records' times
					archive := t.TempDir()
					withRecords(t, objects).run(0, "-A --archive-when finished --succeeded-after never --failed-after never --archive-content", content, "--archive", archive)
					history := shell{t: t}.run(0, "history -o json -f", archive)
					answers[content] = history.out
					for _, item := range history.report().Items {
						answers[content] += shell{t: t}.run(0, "explain -o json -f", archive, item.Name).out
					}
				})
			}
			expect.Same(t, "answers", times.ReplaceAllString(answers["outcome"], ""), times.ReplaceAllString(answers["full"], ""))
		})
	}
}

// withRecords has the objects in a cluster, with their Namespaces.
func withRecords(t *testing.T, objects []runtime.Object) shell {
	s := withCluster(t, objects...)
	for _, object := range objects {
		_ = s.cluster.Tracker().Add(fixture.Namespace(object.(metav1.Object).GetNamespace())) // it may be there already
	}
	return s
}

func TestEachNamespaceGetsTheContentOfItsRule(t *testing.T) {
	var objects []runtime.Object
	for _, namespace := range []string{"full", "outcome", "none"} {
		job := fixture.Job(namespace, namespace, fixture.Complete(daysAgo(9)))
		objects = append(objects, job, fixture.Pod(job, "a", fixture.OnNode("node"), fixture.Ended(0, daysAgo(9))))
	}
	policy, archive := writeFile(t, "policy.yaml", `
apiVersion: jobsweep/v1
kind: Policy
defaults: {archiveContent: outcome}
rules:
  - {name: debugged, match: {namespaces: [full]}, archiveContent: full}
  - {name: secret, match: {namespaces: [none]}, archiveContent: none}
`), t.TempDir()
	s := withRecords(t, objects)
	expect.Contains(t, s.run(0, "-A --policy", policy, "--archive", archive).out, "3 deleted", "2 saved")
	expect.Same(t, "the folder of none", expect.Must(filepath.Glob(filepath.Join(archive, "none"))), nil)
	s.run(0, "logs full -A --archive", archive)
	for _, command := range []string{"logs", "manifest"} {
		expect.Contains(t, s.run(1, command+" outcome -A --archive", archive).err, "only its outcome is archived")
	}
	expect.Contains(t, s.run(0, "explain outcome -A --archive", archive).out, "only its outcome")
}

func TestExplainSaysFirstThatAJobIsGone(t *testing.T) {
	ended := time.Now().Add(-48 * time.Hour).Truncate(time.Second)
	ttl := func(job *batchv1.Job) { job.Spec.TTLSecondsAfterFinished = new(int32(60)) }
	deletedAfter := func(d time.Duration) fixture.JobChange {
		return func(job *batchv1.Job) { job.DeletionTimestamp = new(metav1.NewTime(ended.Add(d))) }
	}
	for name, c := range map[string]struct {
		changes []fixture.JobChange
		flags   string
		want    string
	}{
		"by its TTL":            {[]fixture.JobChange{ttl, deletedAfter(time.Minute)}, "", "when its ttlSecondsAfterFinished had run out"},
		"by somebody before it": {[]fixture.JobChange{ttl, deletedAfter(time.Second)}, "", "does not show by whom"},
		"unseen, with a TTL":    {[]fixture.JobChange{ttl}, "", "ran out at " + text.Time(ended.Add(time.Minute))},
		"unseen":                {nil, "", "does not show when it went or by what"},
		"by jobsweep":           {nil, " --failed-after 1d", "jobsweep probably deleted it"},
	} {
		t.Run(name, func(t *testing.T) {
			job, archive := fixture.Job("home", "j", append(c.changes, fixture.Failed("BackoffLimitExceeded", ended))...), t.TempDir()
			pod := fixture.Pod(job, "a", fixture.Ended(1, ended))
			pod.Status.ContainerStatuses[0].State.Terminated.Message = "migration 0042: column exists"
			withRecords(t, []runtime.Object{job, pod}).run(0, "--archive-when finished"+c.flags+" --archive", archive)

			empty := withCluster(t, fixture.Namespace("home"))
			out := empty.run(0, "explain j --archive", archive).out
			first, _, _ := strings.Cut(strings.Join(strings.Fields(out), " "), "Timeline:")
			expect.Contains(t, first, "Gone: the cluster no longer has it", c.want)
			expect.Contains(t, out, "column exists")
			expect.Same(t, "it blames a finalizer", strings.Contains(out, "finalizer"), false)
			expect.Contains(t, empty.run(0, "explain j -o json --archive", archive).out, `"inCluster": false`, `"removal"`, `"terminationMessage"`)
			expect.Contains(t, shell{t: t}.run(0, "explain j -f", archive).out, "no cluster said whether it still exists")
		})
	}
}
