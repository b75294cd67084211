package cleanup

import (
	"context"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobsweep/jobsweep/cleanup/internal/kube"
	"github.com/jobsweep/jobsweep/policy"
)

// archiveSource reads whole objects and logs for the archive.
type archiveSource struct {
	*pass
	silentNodes sync.Map // names of nodes that let a request time out, and are not waited for again
}

func (a *archiveSource) Job(ctx context.Context, ref policy.Ref) (*batchv1.Job, error) {
	job, err := kube.Get(ctx, a.calls, a.client.BatchV1().Jobs(ref.Namespace).Get, ref.Name)
	return asJudged(ref, job, err)
}

func (a *archiveSource) Orphan(ctx context.Context, ref policy.Ref) (*corev1.Pod, error) {
	pod, err := kube.Get(ctx, a.calls, a.client.CoreV1().Pods(ref.Namespace).Get, ref.Name)
	return asJudged(ref, pod, err)
}

func asJudged[T metav1.Object](ref policy.Ref, object T, err error) (T, error) {
	switch {
	case apierrors.IsNotFound(err):
		return object, errGone
	case err != nil:
		return object, kube.Explain("get", resourceOf(ref), ref.Namespace, err)
	case object.GetUID() != ref.UID || object.GetResourceVersion() != ref.ResourceVersion:
		return object, errChanged
	}
	return object, nil
}

func (a *archiveSource) Pod(ctx context.Context, ref policy.Ref) (*corev1.Pod, error) {
	pod, err := kube.Get(ctx, a.calls, a.client.CoreV1().Pods(ref.Namespace).Get, ref.Name)
	switch {
	case apierrors.IsNotFound(err) || err == nil && pod.UID != ref.UID:
		return nil, nil
	case err != nil:
		return nil, kube.Explain("get", "pods", ref.Namespace, err)
	}
	return pod, nil
}
