package cleanup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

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
			return p.cluster.Client.CoreV1().Pods(ref.Namespace).Delete(ctx, ref.Name, options)
		}
		return p.cluster.Client.BatchV1().Jobs(ref.Namespace).Delete(ctx, ref.Name, options)
	}
}

// errAnswerLost marks a delete that may have taken effect.
var errAnswerLost = errors.New("the delete was sent and its answer was lost, so it may or may not be gone")

// delete sends a delete that has been admitted, and then deletes the Job's pods.
func (a *applier) delete(subject *policy.Subject) error {
	ref := subject.Ref()
	switch err := a.cluster.Caller().Send(a.finishing, a.deleteRequest(ref)); {
	case errors.Is(err, kube.ErrUnanswered):
		return fmt.Errorf("%w: %w", errAnswerLost, err)
	case apierrors.IsNotFound(err):
		return kube.ErrGone // and somebody may have orphaned its pods on purpose
	case apierrors.IsConflict(err):
		return kube.ErrChanged
	case err != nil:
		return kube.Explain("delete", resourceOf(ref), ref.Namespace, err)
	}
	item := Item{Decision: subject.Decision()}
	a.Log.LogAttrs(a.finishing, slog.LevelInfo, "deleted", item.LogAttrs(a.report.Now)...)
	a.events.JobDeleted(a.finishing, item.Decision, subject.Owner(), a.archiveOf(subject))
	a.deletePods(subject)
	return nil
}

// deletePods deletes a Job's ended pods, because the garbage collector is slow and the
// whole cluster shares it. The collector still deletes any pod that is left here.
func (a *applier) deletePods(job *policy.Subject) {
	for _, pod := range job.PodsToDelete() {
		if a.pace.mustLeavePodsIn(pod.Namespace) {
			return
		}
		switch err := a.cluster.Caller().Do(a.finishing, a.deleteRequest(pod)); {
		case err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err):
			a.pace.notePodDelete(pod.Namespace, true)
		case kube.LacksPermission(err):
			a.pace.notePodDelete(pod.Namespace, false)
		case a.finishing.Err() != nil || errors.Is(err, kube.ErrDown):
			return
		default:
			a.report.problem(pod.Namespace, job.Ref().Name, fmt.Errorf("deleted, but its pod %s and any others are left to the garbage collector: %w",
				pod.Name, kube.Explain("delete", "pods", pod.Namespace, err)))
			return
		}
	}
}
