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

func copyOf(t *testing.T, job *batchv1.Job) (copied *batchv1.Job, stderr string) {
	run := withCluster(t, job).run(0, "manifest "+job.Name+" -n "+job.Namespace)
	expect.NoError(t, yaml.UnmarshalStrict([]byte(run.out), &copied))
	return copied, run.err
}

func TestACopyBelongsToNobody(t *testing.T) {
	set := func(keys ...string) map[string]string {
		all := map[string]string{}
		for _, key := range keys {
			all[key] = "x"
		}
		return all
	}
	job := fixture.Job("home", "j", func(job *batchv1.Job) {
		job.Labels = set("team", "app.kubernetes.io/name", "kueue.x-k8s.io/queue-name", "kueue.x-k8s.io/priority-class",
			"app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "kustomize.toolkit.fluxcd.io/namespace",
			"helm.toolkit.fluxcd.io/name", "kapp.k14s.io/association", "kueue.x-k8s.io/prebuilt-workload-name")
		job.Annotations = set("note", "helm.sh/hook-delete-policy", "meta.helm.sh/release-namespace",
			"argocd.argoproj.io/sync-wave", "kapp.k14s.io/identity")
		job.Spec.ManagedBy = new("kueue.x-k8s.io/multikueue")
		pods := &job.Spec.Template
		pods.Labels = set("app.kubernetes.io/instance", "kapp.k14s.io/app", "kueue.x-k8s.io/podset", "kueue.x-k8s.io/local-queue-name")
		pods.Annotations = set("kueue.x-k8s.io/podset-required-topology", "kueue.x-k8s.io/workload")
		pods.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "kueue.x-k8s.io/topology"}, {Name: "ours"}}
	})
	got, stderr := copyOf(t, job)
	pods := got.Spec.Template
	expect.Same(t, "labels", got.Labels, set("team", "app.kubernetes.io/name", "kueue.x-k8s.io/queue-name", "kueue.x-k8s.io/priority-class"))
	expect.Same(t, "annotations", got.Annotations, set("note"))
	expect.Same(t, "managedBy", got.Spec.ManagedBy, nil)
	expect.Same(t, "the pods' labels", pods.Labels, set("app.kubernetes.io/instance"))
	expect.Same(t, "the pods' annotations", pods.Annotations, set("kueue.x-k8s.io/podset-required-topology"))
	expect.Same(t, "gates", pods.Spec.SchedulingGates, []corev1.PodSchedulingGate{{Name: "ours"}})
	expect.Contains(t, stderr, "it lacks app.kubernetes.io/instance, app.kubernetes.io/managed-by")

	t.Run("but keeps its manual selector whole", func(t *testing.T) {
		got, _ := copyOf(t, fixture.Job("home", "j", func(job *batchv1.Job) {
			job.Spec.ManualSelector, job.Spec.Selector = new(true), &metav1.LabelSelector{MatchLabels: set("kapp.k14s.io/app")}
			job.Labels, job.Spec.Template.Labels = set("kapp.k14s.io/app"), set("kapp.k14s.io/app")
		}))
		expect.Same(t, "the pods' labels", got.Spec.Template.Labels, set("kapp.k14s.io/app"))
		expect.Same(t, "labels, which must not be empty", got.Labels, map[string]string{"job-name": "j"})
	})
}

func TestACopyOfAJobThatCouldRunAgainIsCleanedUp(t *testing.T) {
	for _, object := range readObjects(t, "testdata/cases/rerun/would-run-again.yaml") {
		if job, isJob := object.(*batchv1.Job); isJob {
			t.Run(job.Name, func(t *testing.T) {
				copied, _ := copyOf(t, job)
				copied.UID = "copy"
				fixture.Complete(daysAgo(100))(copied)
				expect.Contains(t, withCluster(t, copied).run(0, "--dry-run -A -o json").out, `"expired"`)
			})
		}
	}
}
