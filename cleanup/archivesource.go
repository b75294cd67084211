package cleanup

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobsweep/jobsweep/internal/kube"
	"github.com/jobsweep/jobsweep/internal/text"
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

var (
	// logIsGone matches the errors in which the API server and the kubelet say that a log no longer exists.
	logIsGone = regexp.MustCompile(`previous terminated container .* not found|container .* is (terminated|not available|waiting to start)` +
		`|does not have a host assigned|failed to try resolving symlinks in path .* no such file or directory`)
	// noticeForLog matches what a kubelet sends, with status 200, in place of a log that it has cleaned up.
	noticeForLog = regexp.MustCompile(`^(unable to retrieve container logs for \S+://\S+|failed to try resolving symlinks in path .* no such file or directory)\n?$`)
)

const longestNotice = 2048

func (a *archiveSource) Log(ctx context.Context, pod *corev1.Pod, container string, previous bool, save func(io.Reader) error) (string, error) {
	if _, silent := a.silentNodes.Load(pod.Spec.NodeName); silent {
		return "", fmt.Errorf("node %s does not answer", pod.Spec.NodeName)
	}
	var notice string
	err := a.calls.DoAside(ctx, func(ctx context.Context) error {
		options := &corev1.PodLogOptions{Container: container, Previous: previous}
		stream, err := a.client.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).MaxRetries(0).Stream(ctx)
		if err != nil {
			return err
		}
		defer stream.Close()
		log := bufio.NewReaderSize(&download{ctx, stream}, longestNotice)
		start, err := log.Peek(longestNotice)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err != nil && noticeForLog.Match(start) {
			notice = string(start)
			return nil
		}
		return save(log)
	})
	switch {
	case err == nil:
		return text.Clean(notice), nil
	case apierrors.IsNotFound(err): // also what the API server says of a node that has left the cluster
		return text.Clean("the pod or its node is gone: " + err.Error()), nil
	case (apierrors.IsBadRequest(err) || apierrors.IsInternalError(err)) && logIsGone.MatchString(err.Error()):
		return text.Clean(err.Error()), nil
	case errors.Is(err, kube.ErrTimeout):
		a.silentNodes.Store(pod.Spec.NodeName, true)
	}
	return "", kube.Explain("get", "pods/log", pod.Namespace, err)
}

// download lets a log take as long as it needs, so long as data keeps coming.
type download struct {
	ctx context.Context
	io.Reader
}

func (d *download) Read(p []byte) (int, error) {
	kube.StillAlive(d.ctx)
	return d.Reader.Read(p)
}
