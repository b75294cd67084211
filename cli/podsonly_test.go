package cli_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	k8stesting "k8s.io/client-go/testing"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

const podsOnly = " --delete-rerunnable-pods"

// helmJob is due, could run again, and succeeded in pod NAME-a after a failure in NAME-b.
func helmJob(name string) []runtime.Object {
	job, ended := dueJob("home", name, fixture.Annotated("meta.helm.sh/release-name", "shop")), time.Now().Add(-50*time.Hour)
	return []runtime.Object{job, fixture.Pod(job, "a", fixture.Ended(0, ended)), fixture.Pod(job, "b", fixture.Ended(1, ended.Add(-time.Hour)))}
}

func (s shell) deletes() (names []string) {
	for _, action := range s.cluster.Actions() {
		if deletion, ok := action.(k8stesting.DeleteAction); ok {
			names = append(names, deletion.GetName())
		}
	}
	return names
}

func (s shell) failDeletes(errs map[string]error) {
	s.cluster.PrependReactor("delete", "*", func(action k8stesting.Action) (bool, runtime.Object, error) {
		err := errs[action.(k8stesting.DeleteAction).GetName()]
		return err != nil, nil, err
	})
}

var errWebhook = apierrors.NewBadRequest("admission webhook denied the request")

func TestAJobThatCouldRunAgainLosesOnlyItsPods(t *testing.T) {
	s := clusterOf(t, helmJob("j")...)
	expect.Contains(t, s.run(0, "--dry-run").out, "--delete-rerunnable-pods would delete the ended pods of 1 Job")
	expect.Contains(t, s.run(0, "--dry-run"+podsOnly).out, "delete pods", "Would delete the pods of 1 kept Job.")
	expect.Same(t, "names", s.run(0, "--dry-run -o name"+podsOnly).out, "pod/j-a\npod/j-b\n")
	expect.Contains(t, s.run(0, "-o json"+podsOnly).out, `"action":"keep","reason":"may-rerun"`, `"deletePods":true`, `"podsResult":"deleted"`)
	expect.Same(t, "deletes, the deciding pod's last", s.deletes(), []string{"j-b", "j-a"})
}

func TestPodsStayIfTheirJobHasChangedOrCannotBeRead(t *testing.T) {
	for want, answer := range map[string]error{"changed": nil, "error": errWebhook} {
		objects := helmJob("j")
		s := clusterOf(t, objects...)
		s.cluster.PrependReactor("get", "jobs", func(k8stesting.Action) (bool, runtime.Object, error) {
			return true, changed(objects[0].(*batchv1.Job), func(job *batchv1.Job) { job.ResourceVersion += "1" }), answer
		})
		code := map[string]int{"error": 3}[want]
		expect.Contains(t, s.run(code, "-o json"+podsOnly).out, `"podsResult":"`+want+`"`)
		expect.Same(t, "deletes", s.deletes(), nil)
	}
}

func TestAPlanTellsPodsFromTheirJob(t *testing.T) {
	review := func(flags string) string {
		return " --plan " + writeFile(t, "plan.json", clusterOf(t, helmJob("j")...).run(0, "--dry-run --show deletions -o json"+flags).out)
	}
	for _, c := range []struct {
		reviewed, run string
		want          []string
	}{
		{podsOnly, podsOnly, []string{"j-b", "j-a"}}, {podsOnly, " --include-rerunnable", nil}, {"", podsOnly, nil},
	} {
		s := clusterOf(t, helmJob("j")...)
		s.run(0, review(c.reviewed)+c.run)
		expect.Same(t, "reviewed with"+c.reviewed+", run with"+c.run, s.deletes(), c.want)
	}
}

func TestADeletionThatCertainlyFailedPassesItsPlaceOn(t *testing.T) {
	var jobs []runtime.Object
	for i := range 6 {
		jobs = append(jobs, fixture.Job("home", fmt.Sprint(i), fixture.Complete(daysAgo(10-i))))
	}
	gone := apierrors.NewNotFound(batchv1.Resource("jobs"), "1")
	jobs = slices.Clip(jobs)
	for name, c := range map[string]struct {
		errs  map[string]error
		flags string
		want  string
	}{
		"refused":                   {map[string]error{"0": errWebhook, "1": errWebhook, "2": errWebhook}, "", "01234"},
		"gone, maybe by our delete": {map[string]error{"0": errWebhook, "1": gone}, "", "012"},
		"within a plan":             {map[string]error{"0": errWebhook, "1": errWebhook}, reviewOf(t, jobs[:3:3]...), "012"},
	} {
		s := clusterOf(t, jobs...)
		s.failDeletes(c.errs)
		s.run(3, "--max-deletions 2"+c.flags)
		expect.Same(t, name, strings.Join(slices.Sorted(slices.Values(s.deletes())), ""), c.want)
	}

	s := clusterOf(t, jobs...)
	s.failDeletes(map[string]error{"0": errWebhook})
	options := cleanup.Options{Delete: true, Confirm: func(context.Context, *cleanup.Report) bool { return true }}
	options.Policy.MaxDeletions = new(1)
	expect.Must(cleanup.Run(t.Context(), s.cluster, options))
	expect.Same(t, "after a prompt", s.deletes(), []string{"0"})

	s = clusterOf(t, append(helmJob("half"), dueJob("home", "next"))...)
	s.failDeletes(map[string]error{"half-a": errWebhook})
	expect.Contains(t, s.run(3, "--max-deletions 1"+podsOnly).err, "after 1 pod had been deleted")
	expect.Same(t, "after some pods went", s.deletes(), []string{"half-b", "half-a"})
}

func TestShowDeletionsLeavesOutOnlyRows(t *testing.T) {
	s := clusterOf(t, append(helmJob("helm"), dueJob("home", "due"), fixture.Job("home", "running"))...)
	const line = "--dry-run --show deletions"
	expect.Same(t, "items", s.run(0, line+podsOnly+" -o json").reasons(), map[string]string{"due": "expired", "helm": "may-rerun"})
	expect.Contains(t, s.run(0, line+" -o json").out, `"total":3`)
	table := s.run(0, line).out
	expect.Contains(t, table, "\ndue ", "would delete 1 and keep 2")
	expect.Same(t, "a kept Job has a row", strings.Contains(table, "\nrunning "), false)
}
