package kube

import (
	"context"
	"errors"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

const (
	pageSize     = 500
	smallestPage = 50
	// mostExpiries bounds how often a list starts over, or resumes without getting further.
	mostExpiries = 5
)

// List reads a collection page by page, and holds one page at a time. After
// an expired continue token it resumes, or starts over if the server gives no
// new token, so take must bear an object that comes twice.
func List[L metav1.ListInterface](
	ctx context.Context, c *Caller, selector string,
	list func(context.Context, metav1.ListOptions) (L, error), take func(L),
) error {
	return eachPage(ctx, c, selector, func(ctx context.Context, options metav1.ListOptions) (string, error) {
		page, err := list(ctx, options)
		if err != nil {
			return "", err
		}
		take(page)
		return page.GetContinue(), nil
	})
}

// Clientset is a Client, or any other clientset.
type Clientset interface {
	BatchV1() batchclient.BatchV1Interface
	CoreV1() coreclient.CoreV1Interface
}

// EachJob is List for Jobs. With a Client, it holds only one of them at a
// time, so those before the break in a page come again when the page is retried.
func EachJob(ctx context.Context, c *Caller, client Clientset, namespace, selector string, take func(*batchv1.Job)) error {
	if own, ok := client.(*Client); ok {
		return eachPage(ctx, c, selector, streamed(own.batch.RESTClient(), "jobs", "JobList", namespace, take))
	}
	return List(ctx, c, selector, client.BatchV1().Jobs(namespace).List, func(page *batchv1.JobList) { takeAll(page.Items, take) })
}

// EachPod is EachJob for pods.
func EachPod(ctx context.Context, c *Caller, client Clientset, namespace, selector string, take func(*corev1.Pod)) error {
	if own, ok := client.(*Client); ok {
		return eachPage(ctx, c, selector, streamed(own.core.RESTClient(), "pods", "PodList", namespace, take))
	}
	return List(ctx, c, selector, client.CoreV1().Pods(namespace).List, func(page *corev1.PodList) { takeAll(page.Items, take) })
}

func takeAll[T any](items []T, take func(*T)) {
	for i := range items {
		take(&items[i])
	}
}

// pageReader reads one page, and returns its continue token.
type pageReader func(context.Context, metav1.ListOptions) (next string, err error)

func streamed[T any, P object[T]](client rest.Interface, resource, kind, namespace string, take func(*T)) pageReader {
	return func(ctx context.Context, options metav1.ListOptions) (string, error) {
		body, err := client.Get().UseProtobufAsDefault().NamespaceIfScoped(namespace, namespace != "").Resource(resource).
			VersionedParams(&options, scheme.ParameterCodec).Stream(ctx)
		if err != nil {
			return "", err
		}
		defer body.Close()
		return decodePage[T, P](body, kind, take)
	}
}

func eachPage(ctx context.Context, c *Caller, selector string, read pageReader) error {
	options := metav1.ListOptions{LabelSelector: selector, Limit: pageSize}
	for expiries, restarts := 0, 0; ; {
		var next string
		err := c.Do(ctx, func(ctx context.Context) (err error) {
			next, err = read(ctx, options)
			if errors.Is(context.Cause(ctx), ErrTimeout) {
				options.Limit = max(options.Limit/2, smallestPage)
			}
			return err
		})
		token, expired := resumeToken(err)
		switch {
		case err == nil && next == "":
			return nil
		case err == nil:
			options.Continue, expiries = next, 0
		case !expired || max(expiries, restarts) == mostExpiries:
			return err
		case token == "":
			options.Continue, restarts = "", restarts+1
		default:
			options.Continue, expiries = token, expiries+1
		}
	}
}

func resumeToken(err error) (token string, expired bool) {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Code != 410 {
		return "", false
	}
	return status.ErrStatus.Continue, true
}

// Get reads one object.
func Get[T any](ctx context.Context, c *Caller, get func(context.Context, string, metav1.GetOptions) (T, error), name string) (object T, err error) {
	err = c.Do(ctx, func(ctx context.Context) (err error) {
		object, err = get(ctx, name, metav1.GetOptions{})
		return err
	})
	return object, err
}
