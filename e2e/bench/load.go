//go:build linux

package main

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobsweep/jobsweep/e2e/harness"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

const namespaces = 20

var finished = time.Now().Add(-240 * time.Hour)

func namespace(i int) string { return fmt.Sprintf("team-%02d", i%namespaces) }

// each does some work n times, a few at once. It passes a panic on to its caller.
func each(n, atOnce int, work func(i int)) {
	var workers errgroup.Group
	workers.SetLimit(atOnce)
	for i := range n {
		workers.Go(func() (err error) {
			defer func() {
				if failure := recover(); failure != nil {
					err = fmt.Errorf("%v", failure)
				}
			}()
			work(i)
			return nil
		})
	}
	check(workers.Wait())
}

// newPlane starts a control plane that has only our namespaces. The caller stops it.
func (b *bench) newPlane() *harness.ControlPlane {
	plane := must(harness.StartControlPlane(b.newFolder()))
	for i := range namespaces {
		must(plane.Admin.CoreV1().Namespaces().Create(b.ctx, fixture.Namespace(namespace(i)), metav1.CreateOptions{}))
	}
	return plane
}

// pair is a Job and its one pod.
type pair struct {
	job *batchv1.Job
	pod *corev1.Pod
}

// specimens went through a real API server, so they have its defaults and managed fields. All other objects are copies of them.
type specimens struct{ succeeded, failed, running pair }

func (b *bench) newSpecimens() *specimens {
	plane := b.newPlane()
	defer plane.Stop()
	create := func(i int, outcome fixture.JobChange, state fixture.PodChange) pair {
		job := must(plane.CreateJob(b.ctx, realisticJob("specimen", i, outcome)))
		pod := must(plane.CreatePod(b.ctx, fixture.Pod(job, "x7k2p", state, asAKubeletWrites)))
		job.TypeMeta, pod.TypeMeta = metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"}, metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}
		return pair{job, pod}
	}
	return &specimens{
		succeeded: create(0, fixture.Complete(finished), fixture.Ended(0, finished)),
		failed:    create(1, fixture.Failed(batchv1.JobReasonBackoffLimitExceeded, finished), fixture.Ended(1, finished)),
		running:   create(2, fixture.Started(finished), fixture.Running("main", finished)),
	}
}

func uid(seed string) types.UID {
	d := digest(seed)
	return types.UID(d[:8] + "-" + d[8:12] + "-" + d[12:16] + "-" + d[16:20] + "-" + d[20:32])
}

// copyAs gives the nth copy its own namespace, names, UIDs, environment and status.
// It shares the rest, because deep copies would cost more than the dry run that reads them.
func (p pair) copyAs(app string, i int) pair {
	job, pod, name := *p.job, *p.pod, fmt.Sprintf("%s-%06d", app, i)
	job.Namespace, job.Name, job.UID, job.Status = namespace(i), name, uid(name), *job.Status.DeepCopy()
	pod.Namespace, pod.Name, pod.UID, pod.Status = job.Namespace, name+"-x7k2p", uid(name+"-x7k2p"), *pod.Status.DeepCopy()
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(&job, job.GroupVersionKind())}

	replacements := map[string]string{p.job.Name: name, string(p.job.UID): string(job.UID), "specimen": app}
	job.Spec.Selector = new(*job.Spec.Selector)
	for _, labels := range []*map[string]string{&job.Labels, &job.Spec.Selector.MatchLabels, &job.Spec.Template.Labels, &pod.Labels} {
		*labels = maps.Clone(*labels)
		for key, value := range *labels {
			(*labels)[key] = cmp.Or(replacements[value], value)
		}
	}
	container, values := pod.Spec.Containers[0], digest(name+"a")+digest(name+"b")+digest(name+"c")
	container.Env = slices.Clone(container.Env)
	for k := range container.Env {
		container.Env[k].Value = "value-" + values[16*k:16*k+16]
	}
	pod.Spec.Containers = []corev1.Container{container}
	job.Spec.Template.Spec.Containers = pod.Spec.Containers
	return pair{&job, &pod}
}

// finishedJob ended ten days ago. One in ten failed.
func (b *bench) finishedJob(app string, i int) pair {
	if hasFailed(i) {
		return b.specimens().failed.copyAs(app, i)
	}
	return b.specimens().succeeded.copyAs(app, i)
}

func hasFailed(i int) bool { return i/namespaces%10 == 9 }

// loadBystanders stores running pods that belong to no Job.
func (b *bench) loadBystanders(plane *harness.ControlPlane, n int) {
	b.load(plane, n, func(i int) []harness.Object {
		pod := b.specimens().running.copyAs("web", i).pod
		pod.OwnerReferences, pod.Labels = nil, labels("web")
		return []harness.Object{pod}
	})
}

// loadJobs stores finished Jobs and their pods. Each load has new names, and so new UIDs.
func (b *bench) loadJobs(plane *harness.ControlPlane, n int, changes ...fixture.JobChange) {
	b.loads++
	b.load(plane, n, func(i int) []harness.Object {
		p := b.finishedJob(fmt.Sprint("report", b.loads), i)
		for _, change := range changes {
			change(p.job)
		}
		return []harness.Object{p.job, p.pod}
	})
}

// load returns once the API server's cache has caught up.
func (b *bench) load(plane *harness.ControlPlane, n int, nth func(int) []harness.Object) {
	const batch = 50
	each((n+batch-1)/batch, 2, func(k int) {
		var objects []harness.Object
		for i := k * batch; i < min((k+1)*batch, n); i++ {
			objects = append(objects, nth(i)...)
		}
		check(plane.Store(b.ctx, objects...))
	})
	last := nth(n - 1)
	pod := last[len(last)-1]
	check(harness.Eventually(2*time.Minute, func() error {
		_, err := plane.Admin.CoreV1().Pods(pod.GetNamespace()).Get(b.ctx, pod.GetName(), metav1.GetOptions{ResourceVersion: "0"})
		return err
	}))
}

// digest gives each object some text of its own, so that compression is not flattered.
func digest(seed string) string {
	sum := sha256.Sum256([]byte(seed))
	return hex.EncodeToString(sum[:])
}

func labels(app string) map[string]string {
	return map[string]string{"app.kubernetes.io/name": app, "app.kubernetes.io/version": "1.42.0"}
}

// realisticJob has a template of about 2 KB as JSON.
func realisticJob(app string, i int, changes ...fixture.JobChange) *batchv1.Job {
	job := fixture.Job(namespace(i), fmt.Sprintf("%s-%06d", app, i), changes...)
	size := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m"), corev1.ResourceMemory: resource.MustParse("256Mi")}
	template := &job.Spec.Template
	job.Labels, template.Labels, template.Annotations = labels(app), labels(app), map[string]string{"checksum/config": digest(job.Name)}
	template.Spec.Volumes = []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: app}}}}
	c := &template.Spec.Containers[0]
	c.Image, c.Args = "example/"+app+":1.42.0", []string{"run", "--config=/etc/app/config.yaml", fmt.Sprint("--shard=", i)}
	c.Resources, c.VolumeMounts = corev1.ResourceRequirements{Requests: size, Limits: size}, []corev1.VolumeMount{{Name: "config", MountPath: "/etc/app"}}
	c.SecurityContext = &corev1.SecurityContext{RunAsNonRoot: new(true), ReadOnlyRootFilesystem: new(true)}
	for k := range 12 {
		c.Env = append(c.Env, corev1.EnvVar{Name: fmt.Sprintf("APP_SETTING_%02d", k), Value: "set in each copy"})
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
