//go:build linux

package main

import (
	"net/http"
	"path"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
)

// generator answers lists of Jobs and pods with more than a small API server
// could hold, and watches of them with silence. It leaves the rest to the API server.
type generator struct {
	jobs, pods     int
	nthJob, nthPod func(int) pair
}

// backlog generates finished Jobs, which are those of the big archive.
func (b *bench) backlog(n int) generator {
	b.specimens() // now, because a request cannot wait for them
	nth := func(i int) pair { return b.finishedJob("report", i) }
	return generator{n, n, nth, nth}
}

func (g generator) serve(w http.ResponseWriter, r *http.Request, server http.Handler) {
	var list runtime.Object
	switch resource := path.Base(r.URL.Path); {
	case resource != "jobs" && resource != "pods":
		server.ServeHTTP(w, r)
		return
	case r.URL.Query().Has("watch"):
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf+";stream=watch")
		_ = http.NewResponseController(w).Flush() // the client may have gone
		<-r.Context().Done()
		return
	case resource == "jobs":
		meta, items := page(r, g.jobs, func(i int) batchv1.Job { return *g.nthJob(i).job })
		list = &batchv1.JobList{TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "JobList"}, ListMeta: meta, Items: items}
	default:
		meta, items := page(r, g.pods, func(i int) corev1.Pod { return *g.nthPod(i).pod })
		list = &corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, ListMeta: meta, Items: items}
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
	if meta.ResourceVersion = "1000000"; to < total {
		meta.Continue = strconv.Itoa(to)
	}
	return meta, items
}
