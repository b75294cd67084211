package cleanup

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobsweep/jobsweep/cleanup/internal/kube"
	"github.com/jobsweep/jobsweep/policy"
)

func resourceOf(ref policy.Ref) string {
	if ref.Kind == policy.KindPod {
		return "pods"
	}
	return "jobs"
}

// deleteRequest deletes exactly the version that was judged.
func (p *pass) deleteRequest(ref policy.Ref) kube.Request {
	options := metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &ref.UID, ResourceVersion: &ref.ResourceVersion},
		PropagationPolicy: new(metav1.DeletePropagationBackground), // a Job's default is to orphan its pods
	}
	return func(ctx context.Context) error {
		if ref.Kind == policy.KindPod {
			return p.client.CoreV1().Pods(ref.Namespace).Delete(ctx, ref.Name, options)
		}
		return p.client.BatchV1().Jobs(ref.Namespace).Delete(ctx, ref.Name, options)
	}
}

// confirmOrphan asks for the pod's Job by name, which no selector can hide it from.
func (p *pass) confirmOrphan(ctx context.Context, subject *policy.Subject) error {
	ref := subject.Ref()
	if ref.Kind != policy.KindPod {
		return nil
	}
	job, err := kube.Get(ctx, p.calls, p.client.BatchV1().Jobs(ref.Namespace).Get, subject.JobName())
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return kube.Explain("get", "jobs", ref.Namespace, err)
	case subject.CameFrom(job):
		return errChanged
	}
	return nil
}

// recheckPods reads again the pods of a Job that still has live ones. A
// container can start without the Job, and so its preconditions, changing.
func (p *pass) recheckPods(ctx context.Context, subject *policy.Subject) error {
	recheck, namespace := subject.Recheck(), subject.Ref().Namespace
	if recheck == nil {
		return nil
	}
	if err := kube.EachPod(ctx, p.calls, p.client, namespace, recheck.Selector, recheck.AddPod); err != nil {
		return kube.Explain("list", "pods", namespace, err)
	}
	if !recheck.Doomed() {
		return errChanged
	}
	return nil
}

// deletePods spares the cluster's garbage collector, which is slow and shared. It takes any pod that we leave.
func (s *sweeper) deletePods(job *policy.Subject) {
	for _, pod := range job.PodsToDelete() {
		if s.collector.takesPodsOf(pod.Namespace) {
			return
		}
		switch err := s.calls.Do(s.finishing, s.deleteRequest(pod)); {
		case err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err):
			s.collector.note(pod.Namespace, true)
		case kube.LacksPermission(err):
			s.collector.note(pod.Namespace, false)
		case s.finishing.Err() != nil || errors.Is(err, kube.ErrDown):
			return
		default:
			s.report.problem(pod.Namespace, job.Ref().Name, fmt.Errorf("deleted, but its pod %s and any others are left to the garbage collector: %w",
				pod.Name, kube.Explain("delete", "pods", pod.Namespace, err)))
			return
		}
	}
}
