package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	helmHook = "helm.sh/hook"
	argoHook = "argocd.argoproj.io/hook"
)

// recreator names what could create the Job again once it is deleted, and so
// run it again. It is empty if nothing would. The first check that applies settles it.
func recreator(job *metav1.ObjectMeta) string {
	if len(job.OwnerReferences) > 0 {
		// A Job inherits labels and annotations from its owner, so they say nothing about the Job itself.
		return ownerThatRecreates(job.OwnerReferences)
	}
	if tool := toolThatRecreatesHooks(job); tool != "" {
		return tool
	}
	if has(job.Annotations, helmHook) || has(job.Annotations, argoHook) {
		return "" // a hook runs on the next release whether or not the old Job is there
	}
	return cmp.Or(releaseTool(job), otherApplier(job))
}

func ownerThatRecreates(owners []metav1.OwnerReference) string {
	owner := ""
	for _, o := range owners {
		if !isKind(o, "batch", "CronJob") && !isKind(o, "keda.sh", "ScaledJob") {
			owner = max(owner, fmt.Sprintf("its owner %s/%s", o.Kind, o.Name)) // max, so that their order makes no difference
		}
	}
	return owner
}

func isKind(owner metav1.OwnerReference, group, kind string) bool {
	return owner.Kind == kind && strings.HasPrefix(owner.APIVersion, group+"/")
}

// reconcilerKeys are the labels and annotations of tools that keep every object that they manage in being.
var reconcilerKeys = []struct{ key, tool string }{
	{"kustomize.toolkit.fluxcd.io/name", "Flux"},
	{"kueue.x-k8s.io/multikueue-origin", "MultiKueue"},
	{"karmada.io/managed", "Karmada"},
	{"configmanagement.gke.io/managed", "Config Sync"},
	{"config.k8s.io/owning-inventory", "Config Sync or kpt"},
	{"kapp.k14s.io/app", "kapp"},
}

// reconcilerManagers are how the field managers of such tools begin.
var reconcilerManagers = []struct{ prefix, tool string }{
	{"hashicorp", "Terraform"},
	{"terraform", "Terraform"},
	{"pulumi", "Pulumi"},
	{"provider-kubernetes", "Crossplane"},
	{"crossplane", "Crossplane"},
	{"apiextensions.crossplane.io", "Crossplane"},
}

func toolThatRecreatesHooks(job *metav1.ObjectMeta) string {
	for _, r := range reconcilerKeys {
		switch {
		case has(job.Labels, r.key):
			return r.tool + " (label " + r.key + ")"
		case has(job.Annotations, r.key):
			return r.tool + " (annotation " + r.key + ")"
		}
	}
	for _, r := range reconcilerManagers {
		if managedBy(job, r.prefix) {
			return r.tool + " (its field manager)"
		}
	}
	switch {
	case slices.Contains(job.Finalizers, "argocd.argoproj.io/hook-finalizer"):
		return "an Argo CD sync in progress (finalizer argocd.argoproj.io/hook-finalizer)"
	case isArgoDeleteHook(job):
		return "Argo CD (a hook that it creates for as long as its Application is being deleted)"
	}
	return ""
}

// isArgoDeleteHook includes Helm's delete hooks where Argo CD runs them as its own.
func isArgoDeleteHook(job *metav1.ObjectMeta) bool {
	lists := func(annotation string, hooks ...string) bool {
		return slices.ContainsFunc(strings.Split(job.Annotations[annotation], ","), func(hook string) bool { return among(hooks, hook) })
	}
	return lists(argoHook, "PreDelete", "PostDelete") || managedBy(job, "argocd") && lists(helmHook, "pre-delete", "post-delete")
}

// releaseTool finds the tools that apply the Job as part of an application.
func releaseTool(job *metav1.ObjectMeta) string {
	applied := has(job.Annotations, corev1.LastAppliedConfigAnnotation) || manager(job, isApply) != "" || managedBy(job, "argocd")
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
	case managedBy(job, "argocd"):
		return "Argo CD (its field manager)"
	}
	return ""
}

// otherApplier is the general rule, for the tools that no list names. A person runs
// kubectl apply once, but a program that applies a Job is likely to apply it again.
func otherApplier(job *metav1.ObjectMeta) string {
	name := manager(job, func(field metav1.ManagedFieldsEntry) bool {
		return isApply(field) && !hasPrefixFold(field.Manager, "kubectl")
	})
	if name == "" && has(job.Annotations, corev1.LastAppliedConfigAnnotation) && !managedBy(job, "kubectl") {
		name = cmp.Or(
			manager(job, func(field metav1.ManagedFieldsEntry) bool { return field.Manager != "kube-controller-manager" }),
			manager(job, func(metav1.ManagedFieldsEntry) bool { return true }))
	}
	if name == "" {
		return ""
	}
	return "the tool that applied it (field manager " + name + ")"
}

// tracksJob reads APP:GROUP/KIND:NAMESPACE/NAME. An id that names another object was only copied onto this Job.
func tracksJob(id string, job *metav1.ObjectMeta) bool {
	_, target, found := strings.Cut(strings.TrimSpace(id), ":batch/Job:")
	namespace, name, _ := strings.Cut(target, "/")
	return found && name == job.Name && (namespace == job.Namespace || namespace == "")
}

// manager names a field manager that passes a test, or is empty. Those that
// wrote only a subresource, such as status, did not create the Job and never count.
func manager(job *metav1.ObjectMeta, test func(metav1.ManagedFieldsEntry) bool) (name string) {
	for _, field := range job.ManagedFields {
		if field.Subresource == "" && test(field) {
			name = max(name, cmp.Or(field.Manager, "unknown"))
		}
	}
	return name
}

// managedBy matches by prefix, because managers carry versions and suffixes, as in argocd-controller.
func managedBy(job *metav1.ObjectMeta, prefix string) bool {
	return manager(job, func(field metav1.ManagedFieldsEntry) bool { return hasPrefixFold(field.Manager, prefix) }) != ""
}

func isApply(field metav1.ManagedFieldsEntry) bool {
	return field.Operation == metav1.ManagedFieldsOperationApply
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

func has(m map[string]string, key string) bool {
	_, found := m[key]
	return found
}
