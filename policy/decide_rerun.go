package policy

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// rerunCause says what could create the Job again once it is deleted, and so
// run it again, or "" if nothing would. The order of the checks matters.
func rerunCause(job *metav1.ObjectMeta) string {
	if len(job.OwnerReferences) > 0 {
		// Owners settle it, because a Job inherits the marks below from them.
		return ownerThatRecreates(job.OwnerReferences)
	}
	if cause := reconciler(job); cause != "" {
		return cause
	}
	if has(job.Annotations, "helm.sh/hook") || has(job.Annotations, "argocd.argoproj.io/hook") {
		return "" // a hook runs on the next release whether or not the old Job is there
	}
	return release(job)
}

func ownerThatRecreates(owners []metav1.OwnerReference) string {
	cause := ""
	for _, o := range owners {
		if !isKind(o, "batch", "CronJob") && !isKind(o, "keda.sh", "ScaledJob") {
			cause = max(cause, fmt.Sprintf("its owner %s/%s", o.Kind, o.Name))
		}
	}
	return cause
}

func isKind(owner metav1.OwnerReference, group, kind string) bool {
	return owner.Kind == kind && strings.HasPrefix(owner.APIVersion, group+"/")
}

// reconciler finds the tools that recreate even a hook.
func reconciler(job *metav1.ObjectMeta) string {
	switch {
	case has(job.Labels, "kustomize.toolkit.fluxcd.io/name"):
		return "Flux (label kustomize.toolkit.fluxcd.io/name)"
	case has(job.Labels, "kueue.x-k8s.io/multikueue-origin"):
		return "MultiKueue (label kueue.x-k8s.io/multikueue-origin)"
	case managedBy(job, "HashiCorp", "Terraform"):
		return "Terraform (its field manager)"
	case slices.Contains(job.Finalizers, "argocd.argoproj.io/hook-finalizer"):
		return "an Argo CD sync in progress (finalizer argocd.argoproj.io/hook-finalizer)"
	}
	return ""
}

// release finds the tools that apply the Job as part of an application.
func release(job *metav1.ObjectMeta) string {
	applied := has(job.Annotations, corev1.LastAppliedConfigAnnotation) || managedBy(job, "argocd")
	switch {
	case has(job.Annotations, "meta.helm.sh/release-name"):
		return "Helm (annotation meta.helm.sh/release-name)"
	case has(job.Labels, "helm.toolkit.fluxcd.io/name"):
		return "Flux (label helm.toolkit.fluxcd.io/name)"
	case tracksJob(job.Annotations["argocd.argoproj.io/tracking-id"], job):
		return "Argo CD (annotation argocd.argoproj.io/tracking-id)"
	case applied && has(job.Labels, "argocd.argoproj.io/instance"):
		return "Argo CD (label argocd.argoproj.io/instance on an applied Job)"
	case applied && has(job.Labels, "app.kubernetes.io/instance"):
		return "Argo CD or another tool (label app.kubernetes.io/instance on an applied Job)"
	}
	return ""
}

// tracksJob reads APP:GROUP/KIND:NAMESPACE/NAME. An id that names another object was only copied onto this Job.
func tracksJob(id string, job *metav1.ObjectMeta) bool {
	_, target, found := strings.Cut(strings.TrimSpace(id), ":batch/Job:")
	namespace, name, _ := strings.Cut(target, "/")
	return found && name == job.Name && (namespace == job.Namespace || namespace == "")
}

// managedBy matches by prefix: managers carry versions and suffixes, as in argocd-controller.
func managedBy(job *metav1.ObjectMeta, prefixes ...string) bool {
	return slices.ContainsFunc(job.ManagedFields, func(field metav1.ManagedFieldsEntry) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool {
			return len(field.Manager) >= len(prefix) && strings.EqualFold(field.Manager[:len(prefix)], prefix)
		})
	})
}

func has(m map[string]string, key string) bool {
	_, found := m[key]
	return found
}
