// Package marks lists the labels and annotations by which other tools claim a Job. The may-rerun
// guard reads them and a manifest leaves them out, so that a copy is never taken for a tool's.
package marks

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Meaning is what a mark shows about whether its tool would create the Job again.
type Meaning uint8

// The meanings.
const (
	// Bookkeeping shows nothing of that, but the tool adopts, prunes or skips a Job by it. Its Key may be a glob.
	Bookkeeping Meaning = iota
	// Reconciled is for a tool that keeps every object that it manages in being.
	Reconciled
	// Hook is for a Job that runs at each release, whether or not the last one is there.
	Hook
	// Released is for a part of an application.
	Released
	// ReleasedIfNamed is Released if the mark's value names the Job.
	ReleasedIfNamed
	// ReleasedIfApplied is Released if the Job was applied.
	ReleasedIfApplied
)

// Place is where on a Job a mark has its Meaning.
type Place uint8

// The places.
const (
	Either Place = iota
	Label
	Annotation
)

// Mark is the key of a tool's label or annotation.
type Mark struct {
	Tool, Key string
	Place     Place
	Meaning   Meaning
}

// The keys whose values are read too.
const (
	HelmHook = "helm.sh/hook"
	ArgoHook = "argocd.argoproj.io/hook"
)

// All has the marks with a Meaning in the order in which the guard names them.
var All = []Mark{
	{"Flux", "kustomize.toolkit.fluxcd.io/name", Either, Reconciled},
	{"MultiKueue", "kueue.x-k8s.io/multikueue-origin", Either, Reconciled},
	{"Karmada", "karmada.io/managed", Either, Reconciled},
	{"Config Sync", "configmanagement.gke.io/managed", Either, Reconciled},
	{"Config Sync or kpt", "config.k8s.io/owning-inventory", Either, Reconciled},
	{"kapp", "kapp.k14s.io/app", Either, Reconciled},
	{"Helm", HelmHook, Annotation, Hook},
	{"Argo CD", ArgoHook, Annotation, Hook},
	{"Helm", "meta.helm.sh/release-name", Annotation, Released},
	{"Flux", "helm.toolkit.fluxcd.io/name", Label, Released},
	{"Argo CD", "argocd.argoproj.io/tracking-id", Annotation, ReleasedIfNamed},
	{"Argo CD", "argocd.argoproj.io/instance", Label, ReleasedIfApplied},
	{"Argo CD or another tool", "app.kubernetes.io/instance", Label, ReleasedIfApplied},

	{Tool: "Helm", Key: "helm.sh/*"},
	{Tool: "Helm", Key: "meta.helm.sh/*"},
	{Tool: "Helm or another tool", Key: "app.kubernetes.io/managed-by"},
	{Tool: "Argo CD", Key: "argocd.argoproj.io/*"},
	{Tool: "Flux", Key: "*.toolkit.fluxcd.io/*"},
	{Tool: "kapp", Key: "kapp.k14s.io/*"},
	{Tool: "Karmada", Key: "karmada.io/*"},
	{Tool: "Karmada", Key: "*.karmada.io/*"},
	{Tool: "Config Sync", Key: "configmanagement.gke.io/*"},
	{Tool: "Config Sync", Key: "configsync.gke.io/*"},
	{Tool: "KEDA", Key: "scaledjob.keda.sh/*"},
	{Tool: "kubectl", Key: corev1.LastAppliedConfigAnnotation},
	{Tool: "kubectl", Key: "applyset.kubernetes.io/part-of"},
	// Kueue's other keys, such as queue-name, are what a Job's author asks of it.
	{Tool: "Kueue", Key: "kueue.x-k8s.io/prebuilt-workload-name"},
	{Tool: "Kueue", Key: "kueue.x-k8s.io/parent-workload"},
	{Tool: "Kueue", Key: "kueue.x-k8s.io/workload"},
	{Tool: "Kueue", Key: "kueue.x-k8s.io/workload-slice-*"},
	{Tool: "Kueue", Key: "kueue.x-k8s.io/podset"},
	{Tool: "Kueue", Key: "kueue.x-k8s.io/*-queue-name"},
	{Tool: "Kueue", Key: "kueue.x-k8s.io/tas"},
	{Tool: "Kueue", Key: "*/consume-provisioning-request"},
	{Tool: "Kueue", Key: "*/provisioning-class-name"},
}

// Find returns a mark's value on an object, and "label" or "annotation". The place is empty if the object lacks the mark.
func (m Mark) Find(object *metav1.ObjectMeta) (value, place string) {
	if value, found := object.Labels[m.Key]; found && m.Place != Annotation {
		return value, "label"
	}
	if value, found := object.Annotations[m.Key]; found && m.Place != Label {
		return value, "annotation"
	}
	return "", ""
}

// IsMark reports whether the key of a label or annotation is among All.
func IsMark(key string) bool {
	return slices.ContainsFunc(All, func(m Mark) bool {
		matched, _ := path.Match(m.Key, key) // the patterns are ours
		return matched
	})
}
