package cli_test

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/internal/fixture"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

func TestManifestIsWhatItsAuthorWrote(t *testing.T) {
	generated := func(job *batchv1.Job) {
		job.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{batchv1.ControllerUidLabel: "uid-j"}}
		for _, key := range []string{"job-name", "controller-uid", batchv1.JobNameLabel, batchv1.ControllerUidLabel} {
			job.Labels[key], job.Spec.Template.Labels[key] = "x", "x"
		}
	}
	manual := func(job *batchv1.Job) {
		job.Spec.ManualSelector, job.Spec.Template.Labels["job-name"] = new(true), "chosen"
		job.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"job-name": "chosen"}}
	}
	nothing := func(*batchv1.Job) {}
	for name, c := range map[string]struct{ author, server fixture.JobChange }{"generated selector": {nothing, generated}, "manual selector": {manual, nothing}} {
		written := fixture.Job("home", "j", fixture.Labelled("team", "a"), fixture.Annotated("note", "kept"), func(job *batchv1.Job) {
			job.UID, job.ResourceVersion, job.Spec.Template.Labels = "", "", map[string]string{"app": "a"}
		}, c.author)
		stored := changed(written, c.server, ofNightly, fixture.Complete(daysAgo(1)), fixture.Annotated(corev1.LastAppliedConfigAnnotation, "{}"), func(job *batchv1.Job) {
			job.UID, job.ResourceVersion, job.Generation, job.GenerateName, job.Finalizers = "uid-j", "7", 1, "j-", []string{"orphan"}
			job.CreationTimestamp, job.DeletionTimestamp = metav1.Now(), new(metav1.Now())
		})
		archive := newArchive(t)
		save(t, archive, stored, verdict.Succeeded, daysAgo(1))
		for place, args := range map[string][]string{"archive": {"-f", archive}, "cluster": {}, "JSON": {"-o", "json", "--archive", archive}} {
			t.Run(name+", "+place, func(t *testing.T) {
				out := withCluster(t, stored.DeepCopy()).run(0, "manifest job/j", args...).out
				var got batchv1.Job
				expect.NoError(t, yaml.UnmarshalStrict([]byte(out), &got))
				expect.Same(t, "copy", &got, written)
				expect.Same(t, "has a status", strings.Contains(out, "status"), false)
			})
		}
	}
}

func TestManifestOfAJobThatExists(t *testing.T) {
	s := withCluster(t, fixture.Job("home", "j"))
	expect.Contains(t, s.run(0, "manifest j").err, "still exists", "--name")
	renamed := s.run(0, "manifest j --name again")
	expect.Contains(t, renamed.out, "name: again")
	expect.Same(t, "stderr", renamed.err, "")
	expect.Contains(t, s.run(2, "manifest j --name Again").err, "lower-case")
}

func TestAnOrphanPodHasNoManifest(t *testing.T) {
	expect.Contains(t, shell{t: t}.run(1, "manifest stray-a"+sample).err, "orphan pod")
}
