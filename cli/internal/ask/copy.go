package ask

import (
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobsweep/jobsweep/internal/marks"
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

// kueuePrefix starts the scheduling gates and the spec.managedBy that Kueue gives a Job that it takes on.
const kueuePrefix = "kueue.x-k8s.io/"

// Copy is a Job as its author would write it, and belongs to nobody.
type Copy struct {
	Metadata metav1.ObjectMeta
	Spec     batchv1.JobSpec
	// LostMarks are the keys of other tools that the original has.
	LostMarks []string
}

// CopyJob takes over the Job's maps.
func CopyJob(job *batchv1.Job, name string) *Copy {
	c := &Copy{
		Metadata: metav1.ObjectMeta{Namespace: job.Namespace, Name: name, Labels: job.Labels, Annotations: job.Annotations},
		Spec:     job.Spec,
	}
	deleteKeys(c.Metadata.Annotations, historyAnnotations)
	if manual := c.Spec.ManualSelector; manual == nil || !*manual {
		c.Spec.Selector, c.Spec.ManualSelector = nil, nil
		deleteKeys(c.Spec.Template.Labels, generatedLabels)
		deleteKeys(c.Metadata.Labels, generatedLabels) // a Job with no labels of its own gets its template's
	}
	c.dropMarks()
	c.dropKueueFields()
	c.LostMarks = slices.Compact(slices.Sorted(slices.Values(c.LostMarks)))
	return c
}

func deleteKeys(from map[string]string, keys []string) {
	maps.DeleteFunc(from, func(key, _ string) bool { return slices.Contains(keys, key) })
}

func (c *Copy) dropMarks() {
	pods := &c.Spec.Template
	for _, keys := range []map[string]string{c.Metadata.Labels, c.Metadata.Annotations, pods.Annotations} {
		maps.DeleteFunc(keys, func(key, _ string) bool { return c.loses(key, marks.IsMark(key)) })
	}
	maps.DeleteFunc(pods.Labels, func(key, _ string) bool { return c.loses(key, marks.IsMark(key) && !c.selectsPodsBy(key)) })
	if len(c.Metadata.Labels) == 0 && slices.ContainsFunc(slices.Collect(maps.Keys(pods.Labels)), marks.IsMark) {
		// Otherwise the API server would give the Job its template's labels, and the marks among them.
		c.Metadata.Labels = map[string]string{"job-name": c.Metadata.Name}
	}
}

// selectsPodsBy reports a label that the pods need: one in the Job's own selector,
// or one of the recommended labels, by which NetworkPolicies and Services select.
func (c *Copy) selectsPodsBy(key string) bool {
	if strings.HasPrefix(key, "app.kubernetes.io/") {
		return true
	}
	selector := c.Spec.Selector
	if selector == nil {
		return false
	}
	_, matched := selector.MatchLabels[key]
	return matched ||
		slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return r.Key == key })
}

// dropKueueFields leaves it to Kueue to set them again. Nobody else would lift the gate, or run the Job.
func (c *Copy) dropKueueFields() {
	pod := &c.Spec.Template.Spec
	pod.SchedulingGates = slices.DeleteFunc(pod.SchedulingGates, func(gate corev1.PodSchedulingGate) bool {
		return c.loses("the scheduling gate "+gate.Name, strings.HasPrefix(gate.Name, kueuePrefix))
	})
	if manager := c.Spec.ManagedBy; manager != nil && c.loses("spec.managedBy", strings.HasPrefix(*manager, kueuePrefix)) {
		c.Spec.ManagedBy = nil
	}
}

// loses notes a mark if it is lost, and passes that on.
func (c *Copy) loses(mark string, lost bool) bool {
	if lost {
		c.LostMarks = append(c.LostMarks, mark)
	}
	return lost
}
