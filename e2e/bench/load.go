//go:build linux

package main

import (
	"crypto/sha256"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobsweep/jobsweep/e2e/harness"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

const namespaces = 20

var finished = time.Now().Add(-240 * time.Hour)

func namespace(i int) string { return fmt.Sprintf("team-%02d", i%namespaces) }

func each(n int, work func(i int) error) {
	var workers errgroup.Group
	workers.SetLimit(32)
	for i := range n {
		workers.Go(func() error { return work(i) })
	}
	check(workers.Wait())
}

// loadBystanders creates the namespaces, and running pods that belong to no Job.
func (b *bench) loadBystanders(plane *harness.ControlPlane, n int) {
	for i := range namespaces {
		must(plane.Admin.CoreV1().Namespaces().Create(b.ctx, fixture.Namespace(namespace(i)), metav1.CreateOptions{}))
	}
	each(n, func(i int) error {
		pod := fixture.Pod(realisticJob("web", i), "a", fixture.Orphaned, fixture.Running("main", finished), asAKubeletWrites)
		pod.Labels = labels("web", i)
		_, err := plane.CreatePod(b.ctx, pod)
		return err
	})
}

// loadJobs creates Jobs that finished ten days ago, each with one pod. One in ten failed.
func (b *bench) loadJobs(plane *harness.ControlPlane, n int, changes ...fixture.JobChange) {
	each(n, func(i int) error {
		outcome, code := fixture.Complete(finished), int32(0)
		if i/namespaces%10 == 9 {
			outcome, code = fixture.Failed(batchv1.JobReasonBackoffLimitExceeded, finished), 1
		}
		job, err := plane.CreateJob(b.ctx, realisticJob("report", i, append([]fixture.JobChange{outcome}, changes...)...))
		if err == nil {
			_, err = plane.CreatePod(b.ctx, fixture.Pod(job, "x7k2p", fixture.Ended(code, finished), asAKubeletWrites))
		}
		return err
	})
}

// digest gives each object some text of its own, so that compression is not flattered.
func digest(seed string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(seed))) }

func labels(app string, i int) map[string]string {
	return map[string]string{"app.kubernetes.io/name": app, "app.kubernetes.io/version": "1.42.0", "tenth": fmt.Sprint(i % 10)}
}

// realisticJob has a template of about 2 KB as JSON.
func realisticJob(app string, i int, changes ...fixture.JobChange) *batchv1.Job {
	job := fixture.Job(namespace(i), fmt.Sprintf("%s-%06d", app, i), changes...)
	size := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m"), corev1.ResourceMemory: resource.MustParse("256Mi")}
	template := &job.Spec.Template
	job.Labels, template.Labels, template.Annotations = labels(app, i), labels(app, i), map[string]string{"checksum/config": digest(job.Name)}
	template.Spec.Volumes = []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: app}}}}
	c := &template.Spec.Containers[0]
	c.Image, c.Args = "example/"+app+":1.42.0", []string{"run", "--config=/etc/app/config.yaml", fmt.Sprint("--shard=", i)}
	c.Resources, c.VolumeMounts = corev1.ResourceRequirements{Requests: size, Limits: size}, []corev1.VolumeMount{{Name: "config", MountPath: "/etc/app"}}
	c.SecurityContext = &corev1.SecurityContext{RunAsNonRoot: new(true), ReadOnlyRootFilesystem: new(true)}
	for k := range 12 {
		c.Env = append(c.Env, corev1.EnvVar{Name: fmt.Sprintf("APP_SETTING_%02d", k), Value: "value-" + digest(fmt.Sprint(job.Name, k))[:16]})
	}
	return job
}

func asAKubeletWrites(pod *corev1.Pod) {
	at, status := metav1.NewTime(finished), &pod.Status
	pod.Spec.NodeName, status.StartTime, status.HostIP, status.PodIP = "node-1", &at, "192.0.2.1", "192.0.2.2"
	status.ContainerStatuses[0].ImageID, status.ContainerStatuses[0].ContainerID = "sha256:"+digest("image"), "containerd://"+digest(pod.Name)
	for _, kind := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.PodReadyToStartContainers, corev1.ContainersReady, corev1.PodReady} {
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: at})
	}
}
