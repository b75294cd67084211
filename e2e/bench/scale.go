//go:build linux

package main

import (
	"fmt"
	"net/http"
	"path"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/jobsweep/jobsweep/e2e/harness"
)

// generator answers lists of Jobs and pods with copies of a real pair, and leaves the rest to the API server.
type generator struct {
	job        *batchv1.Job
	pod        *corev1.Pod
	jobs, pods int
}

func (b *bench) scale(plane *harness.ControlPlane) {
	b.loadBystanders(plane, 0)
	b.loadJobs(plane, 1)
	job := &must(plane.Admin.BatchV1().Jobs("").List(b.ctx, metav1.ListOptions{})).Items[0]
	pod := &must(plane.Admin.CoreV1().Pods("").List(b.ctx, metav1.ListOptions{})).Items[0]
	dryRun := func(job *batchv1.Job, jobs, pods int) func() sample {
		return func() sample {
			proxy := must(plane.StartProxy(generator{job, pod, jobs, pods}.serve))
			defer proxy.Close()
			return b.sweep(kubeconfig(proxy.Kubeconfig), jobs, "--dry-run")
		}
	}
	indexed := func(pods int32) func() sample {
		job := job.DeepCopy()
		job.Spec.CompletionMode, job.Spec.Completions, job.Status.Succeeded = new(batchv1.IndexedCompletion), &pods, pods
		return dryRun(job, 1, int(pods))
	}
	heading("Dry run of generated pages")
	growth("10,000 Jobs and their pods", "100,000", dryRun(job, 10_000, 10_000), dryRun(job, 100_000, 100_000))
	growth("one Indexed Job with 5,000 pods", "50,000", indexed(5000), indexed(50_000))
}

func (g generator) serve(w http.ResponseWriter, r *http.Request, server http.Handler) {
	var list runtime.Object
	switch path.Base(r.URL.Path) {
	case "jobs":
		meta, items := page(r, g.jobs, g.nthJob)
		list = &batchv1.JobList{TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "JobList"}, ListMeta: meta, Items: items}
	case "pods":
		meta, items := page(r, g.pods, g.nthPod)
		list = &corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, ListMeta: meta, Items: items}
	default:
		server.ServeHTTP(w, r)
		return
	}
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	check(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(list, w))
}

func page[T any](r *http.Request, total int, nth func(int) T) (meta metav1.ListMeta, items []T) {
	from, _ := strconv.Atoi(r.FormValue("continue")) // the first page has none
	to := min(from+must(strconv.Atoi(r.FormValue("limit"))), total)
	for i := from; i < to; i++ {
		items = append(items, nth(i))
	}
	if to < total {
		meta.Continue = strconv.Itoa(to)
	}
	return meta, items
}

func uid(kind, i int) types.UID { return types.UID(fmt.Sprintf("%08d-0000-4000-8000-%012d", kind, i)) }

func (g generator) nthJob(i int) batchv1.Job {
	job := *g.job
	job.Namespace, job.Name, job.UID = namespace(i), fmt.Sprintf("report-%06d", i), uid(1, i)
	return job
}

func (g generator) nthPod(i int) corev1.Pod {
	pod, job := *g.pod, g.nthJob(i%g.jobs)
	pod.Namespace, pod.Name, pod.UID = job.Namespace, fmt.Sprintf("%s-%05d", job.Name, i/g.jobs), uid(2, i)
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(&job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	pod.Annotations = map[string]string{batchv1.JobCompletionIndexAnnotation: strconv.Itoa(i / g.jobs)}
	return pod
}
