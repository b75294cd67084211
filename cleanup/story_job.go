package cleanup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/jobsweep/jobsweep/cleanup/internal/kube"
	"github.com/jobsweep/jobsweep/policy"
)

// ClusterJob is a Job that exists, in the shape of an ArchiveEntry, so that a caller can treat both alike.
type ClusterJob struct {
	// Item judges the Job apart from its siblings, so only its Ref, Verdict and Owner are those of a pass.
	Item
	// Pods list the logs that the kubelet may still have. A log's File only names it for CopyLog.
	Pods []ArchivedPod

	object *batchv1.Job
	client Client
	calls  *kube.Caller
}

// FindJobs returns the Jobs that have a name, in the namespaces of the Options.
func FindJobs(ctx context.Context, client Client, options Options, name string) ([]*ClusterJob, error) {
	if err := options.prepare(); err != nil {
		return nil, err
	}
	client = kube.Checked(client)
	calls := kube.NewCaller(options.qps(), options.RequestTimeout)
	var found []*ClusterJob
	for _, scope := range options.scopes() {
		err := kube.List(ctx, calls, "", func(ctx context.Context, list metav1.ListOptions) (*batchv1.JobList, error) {
			list.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
			return client.BatchV1().Jobs(scope).List(ctx, list)
		}, func(page *batchv1.JobList) {
			for i := range page.Items {
				if job := &page.Items[i]; job.Name == name && options.covers(job.Namespace) {
					found = append(found, &ClusterJob{object: job, client: client, calls: calls})
				}
			}
		})
		if err != nil {
			return nil, kube.Explain("list", "jobs", scope, err)
		}
	}
	for _, job := range found {
		if err := job.readPods(ctx, options.Policy); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (j *ClusterJob) readPods(ctx context.Context, p policy.Policy) error {
	inventory, namespace, selector := policy.NewInventory(p, nil), j.object.Namespace, "job-name="+j.object.Name
	if hasManualSelector(j.object) {
		selector = ""
	}
	inventory.AddJob(j.object)
	err := kube.EachPod(ctx, j.calls, j.client, namespace, selector, func(pod *corev1.Pod) {
		if slices.ContainsFunc(pod.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == j.object.UID }) {
			inventory.AddPod(pod)
			j.Pods = append(j.Pods, ArchivedPod{Name: pod.Name, Logs: logsOnNode(pod)})
		}
	})
	if err != nil {
		return kube.Explain("list", "pods", namespace, err)
	}
	inventory.MarkPodsRead(namespace)
	j.Decision = inventory.Decide(time.Now())[0].Decision()
	return nil
}

// logsOnNode lists each container's last run, and the one before it, which is all that a kubelet keeps.
func logsOnNode(pod *corev1.Pod) []ArchivedLog {
	var logs []ArchivedLog
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses)
	for _, s := range statuses {
		last := ArchivedLog{Container: s.Name, RestartCount: s.RestartCount, File: pod.Name + "/" + s.Name}
		switch {
		case s.State.Running != nil:
			last.MayLackEnd = "the container is still running"
		case s.State.Waiting != nil && s.LastTerminationState.Terminated == nil:
			last.File, last.Missing = "", "the container has not started"
		}
		logs = append(logs, last)
		// While a container waits to restart, its previous run and its last are the same one.
		if s.RestartCount > 0 && s.State.Waiting == nil {
			logs = append(logs, ArchivedLog{Container: s.Name, Previous: true, RestartCount: s.RestartCount - 1, File: last.File})
		}
	}
	for _, c := range pod.Spec.Containers {
		if !slices.ContainsFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == c.Name }) {
			logs = append(logs, ArchivedLog{Container: c.Name, Missing: "the container has not started"})
		}
	}
	return logs
}

// Job returns the Job as it was read.
func (j *ClusterJob) Job(context.Context) (*batchv1.Job, error) { return j.object.DeepCopy(), nil }

// CopyLog writes one of the logs of the Job's Pods, as far as the kubelet has it.
func (j *ClusterJob) CopyLog(ctx context.Context, to io.Writer, log ArchivedLog) error {
	pod, _, _ := strings.Cut(log.File, "/")
	var final error // one after which a second try would get the same answer, or write lines twice
	err := j.calls.DoThroughNode(ctx, func(ctx context.Context) error {
		started := false
		err := readLog(ctx, j.client, j.object.Namespace, pod, corev1.PodLogOptions{Container: log.Container, Previous: log.Previous}, func(part logPart) error {
			started = true
			_, err := to.Write(part.text)
			return err
		})
		if started || errors.Is(err, errKubeletNotice) {
			final, err = err, nil
		}
		return err
	})
	switch {
	case err != nil:
		return kube.Explain("get", "pods/log", j.object.Namespace, err)
	case final != nil:
		return fmt.Errorf("log of container %s in pod %s: %w", log.Container, pod, final)
	}
	return nil
}
