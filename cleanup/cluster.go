package cleanup

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobsweep/jobsweep/cleanup/internal/kube"
	"github.com/jobsweep/jobsweep/policy"
)

// cluster reads single objects. Its methods return errGone only if Kubernetes
// says that the object does not exist, or that another one has its name now.
type cluster struct {
	client Client
	// calls returns the Caller for the next request.
	calls func() *kube.Caller
}

func (c cluster) getJob(ctx context.Context, ref policy.Ref) (*batchv1.Job, error) {
	job, err := kube.Get(ctx, c.calls(), c.client.BatchV1().Jobs(ref.Namespace).Get, ref.Name)
	return job, sameObject(ref, "jobs", job, err)
}

func (c cluster) getPod(ctx context.Context, ref policy.Ref) (*corev1.Pod, error) {
	pod, err := kube.Get(ctx, c.calls(), c.client.CoreV1().Pods(ref.Namespace).Get, ref.Name)
	return pod, sameObject(ref, "pods", pod, err)
}

func (c cluster) checkExists(ctx context.Context, ref policy.Ref) (err error) {
	if ref.Kind == policy.KindPod {
		_, err = c.getPod(ctx, ref)
	} else {
		_, err = c.getJob(ctx, ref)
	}
	return err
}

func sameObject[T metav1.Object](ref policy.Ref, resource string, object T, err error) error {
	switch {
	case apierrors.IsNotFound(err):
		return errGone
	case err != nil:
		return kube.Explain("get", resource, ref.Namespace, err)
	case object.GetUID() != ref.UID:
		return errReplaced
	}
	return nil
}
