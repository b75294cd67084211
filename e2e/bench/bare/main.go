// Bare does the least that any cleaner could: it lists Jobs and their pods in
// protobuf pages, with no rate limit. With the argument "delete" it then
// deletes them all, so it works only on a server on loopback.
package main

import (
	"context"
	"log"
	"net/url"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
)

type record struct {
	namespace, name, version string
	uid, owner               types.UID
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func list[T any, P interface {
	*T
	metav1.Object
}](selector string, page func(metav1.ListOptions) ([]T, string)) (records []record) {
	for options := (metav1.ListOptions{LabelSelector: selector, Limit: 500}); ; {
		items, next := page(options)
		for i := range items {
			o := P(&items[i])
			r := record{namespace: o.GetNamespace(), name: o.GetName(), version: o.GetResourceVersion(), uid: o.GetUID()}
			if owner := metav1.GetControllerOfNoCopy(o); owner != nil {
				r.owner = owner.UID
			}
			records = append(records, r)
		}
		if options.Continue = next; next == "" {
			return records
		}
	}
}

func main() {
	config := must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))
	if must(url.Parse(config.Host)).Hostname() != "127.0.0.1" {
		log.Fatalf("refusing %s: it is not on 127.0.0.1", config.Host)
	}
	config.QPS, config.DisableCompression, config.ContentType = -1, true, runtime.ContentTypeProtobuf
	ctx, batch, core := context.Background(), must(batchclient.NewForConfig(config)), must(coreclient.NewForConfig(config))

	jobs := list("", func(o metav1.ListOptions) ([]batchv1.Job, string) {
		page := must(batch.Jobs("").List(ctx, o))
		return page.Items, page.Continue
	})
	pods := map[types.UID][]record{}
	for _, pod := range list("job-name", func(o metav1.ListOptions) ([]corev1.Pod, string) {
		page := must(core.Pods("").List(ctx, o))
		return page.Items, page.Continue
	}) {
		pods[pod.owner] = append(pods[pod.owner], pod)
	}
	if !slices.Contains(os.Args, "delete") {
		return
	}
	var workers errgroup.Group
	workers.SetLimit(16)
	for _, job := range jobs {
		workers.Go(func() error {
			err := batch.Jobs(job.namespace).Delete(ctx, job.name, metav1.DeleteOptions{
				PropagationPolicy: new(metav1.DeletePropagationBackground),
				Preconditions:     &metav1.Preconditions{UID: &job.uid, ResourceVersion: &job.version},
			})
			for _, pod := range pods[job.uid] {
				if err == nil || apierrors.IsNotFound(err) { // the garbage collector may get there first
					err = core.Pods(pod.namespace).Delete(ctx, pod.name, *metav1.NewPreconditionDeleteOptions(string(pod.uid)))
				}
			}
			if apierrors.IsNotFound(err) {
				return nil
			}
			return err
		})
	}
	must(0, workers.Wait())
}
