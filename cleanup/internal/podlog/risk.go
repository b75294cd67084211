package podlog

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// shortTTL is the ttlSecondsAfterFinished below which a log is at risk.
const shortTTL = 600

// AtRisk reports whether Kubernetes may remove a Job's logs within moments of their end, so that they must be
// followed as they are written. mayDeleteAtOnce says that of an owner, such as a CronJob with a history limit of 0.
func AtRisk(job *batchv1.Job, mayDeleteAtOnce func(metav1.OwnerReference) bool) bool {
	spec := &job.Spec
	return spec.ActiveDeadlineSeconds != nil || spec.Template.Spec.RestartPolicy == corev1.RestartPolicyOnFailure ||
		spec.TTLSecondsAfterFinished != nil && *spec.TTLSecondsAfterFinished < shortTTL ||
		slices.ContainsFunc(job.OwnerReferences, mayDeleteAtOnce)
}
