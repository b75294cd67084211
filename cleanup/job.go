package cleanup

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// terminalCondition returns when a Job was marked Complete or Failed.
func terminalCondition(job *batchv1.Job) (at time.Time, found bool) {
	for _, c := range job.Status.Conditions {
		if (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue {
			return c.LastTransitionTime.Time, true
		}
	}
	return at, false
}

// countedPods is how many pods a Job has counted as ended.
func countedPods(job *batchv1.Job) int32 { return job.Status.Succeeded + job.Status.Failed }

// hasManualSelector reports whether a Job's pods may lack the label job-name.
func hasManualSelector(job *batchv1.Job) bool {
	return job.Spec.ManualSelector != nil && *job.Spec.ManualSelector
}
