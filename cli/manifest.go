package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/jobsweep/jobsweep/cli/internal/ask"
)

var (
	// generatedLabels are those that the API server adds to a Job's pod template, unless it has a manualSelector.
	generatedLabels = []string{"controller-uid", "job-name", batchv1.ControllerUidLabel, batchv1.JobNameLabel}
	// historyAnnotations tell how the original came to be, which is not true of a copy.
	historyAnnotations = []string{
		corev1.LastAppliedConfigAnnotation, batchv1.CronJobScheduledTimestampAnnotation,
		"cronjob.kubernetes.io/instantiate", "batch.kubernetes.io/job-tracking",
	}
)

// jobManifest is a Job with no status, not even an empty one.
type jobManifest struct {
	document
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     batchv1.JobSpec   `json:"spec"`
}

func (a *app) manifestCommand(flags flagGroups) *cobra.Command {
	var name option[string]
	output := newGroup("Output")
	bind(output, &name, "name", "", "NAME", parseNewName, "the copy's name (default the original's)")
	format := formatFlag(output, outputYAML)
	command := &cobra.Command{
		Use:               "manifest NAME",
		Short:             "Print a clean copy of a Job, for kubectl create -f -. Creates nothing",
		Args:              oneArgument("the name of a Job"),
		ValidArgsFunction: a.completeNames(oneJob),
		RunE: a.action(func(ctx context.Context, args []string) error {
			return a.withJob(ctx, args[0], func(job *ask.Job) error { return a.printManifest(ctx, &job.Records[0], name.value, format.value) })
		}),
	}
	withFlags(command, a.namesakeFlags(), placeFlags(flags, "read this archive, and no cluster"), output, flags.connection)
	return command
}

// parseNewName applies both of the API server's rules: a Job's name also becomes a label's value.
func parseNewName(s string) (string, error) {
	if len(validation.IsDNS1123Subdomain(s)) > 0 || len(validation.IsValidLabelValue(s)) > 0 {
		return "", errors.New("a Job's name has at most 63 lower-case letters, digits, dots and hyphens, and starts and ends with a letter or digit")
	}
	return s, nil
}

func (a *app) printManifest(ctx context.Context, from *ask.Record, name string, format outputFormat) error {
	job, err := from.Manifest(ctx)
	if err != nil {
		return err
	}
	manifest := newManifest(job, cmp.Or(name, job.Name))
	if !from.Archived() && manifest.Metadata.Name == job.Name {
		a.note("%s still exists: give the copy another name with --name, or delete the original first.", job.Name)
	}
	if manifest.Spec.Selector != nil {
		a.note("The copy keeps the manual selector %s, which no other Job in the namespace should have.", metav1.FormatLabelSelector(manifest.Spec.Selector))
	}
	if owner, _, _ := strings.Cut(from.Owner, "/"); owner != "" {
		a.note("The copy has no owner, so its %s will neither count it nor remove it.", owner)
	}
	if format == outputJSON {
		return a.printJSON(manifest)
	}
	data, err := yaml.Marshal(manifest)
	if err != nil {
		return err
	}
	return a.printRaw(func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// newManifest takes over the Job's maps.
func newManifest(job *batchv1.Job, name string) jobManifest {
	m := jobManifest{
		document: document{batchv1.SchemeGroupVersion.String(), "Job"},
		Metadata: metav1.ObjectMeta{Namespace: job.Namespace, Name: name, Labels: job.Labels, Annotations: job.Annotations},
		Spec:     job.Spec,
	}
	deleteKeys(m.Metadata.Annotations, historyAnnotations)
	if manual := m.Spec.ManualSelector; manual == nil || !*manual {
		m.Spec.Selector, m.Spec.ManualSelector = nil, nil
		deleteKeys(m.Spec.Template.Labels, generatedLabels)
		deleteKeys(m.Metadata.Labels, generatedLabels) // a Job with no labels of its own gets its template's
	}
	return m
}

func deleteKeys(from map[string]string, keys []string) {
	maps.DeleteFunc(from, func(key, _ string) bool { return slices.Contains(keys, key) })
}
