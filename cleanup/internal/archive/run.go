package archive

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// RunID names one run of a container, from a start to the exit that follows it.
type RunID struct {
	Container    string
	RestartCount int32
}

// Run is a run whose log the kubelet can be asked for, as a pod's status shows it.
type Run struct {
	RunID
	Running bool
	// previous is set on the run before the container's last.
	previous bool
	// mayBeReplaced is set while a restart can still make the kubelet serve another run's log for the same request.
	mayBeReplaced     bool
	started, finished time.Time
}

// Runs returns the last run of each container that has started, and the one before it.
func Runs(pod *corev1.Pod) []Run {
	var runs []Run
	for _, c := range containersOf(pod) {
		runs = append(runs, c.runs...)
	}
	return runs
}

func findRun(pod *corev1.Pod, id RunID) (Run, bool) {
	runs := Runs(pod)
	if i := slices.IndexFunc(runs, func(run Run) bool { return run.RunID == id }); i >= 0 {
		return runs[i], true
	}
	return Run{}, false
}

// PodEnded reports whether a pod's phase is Succeeded or Failed.
func PodEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// containerRuns has a container's runs, the last first. It has none if the container never started.
type containerRuns struct {
	name string
	runs []Run
}

func containersOf(pod *corev1.Pod) []containerRuns {
	var all []containerRuns
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		restarts := pod.Spec.RestartPolicy != corev1.RestartPolicyNever || c.RestartPolicy != nil
		all = append(all, containerRuns{c.Name, runsOf(pod, c.Name, restarts && !PodEnded(pod))})
	}
	for _, c := range pod.Spec.EphemeralContainers {
		all = append(all, containerRuns{c.Name, runsOf(pod, c.Name, false)})
	}
	return all
}

func runsOf(pod *corev1.Pod, container string, mayRestart bool) []Run {
	status := statusOf(pod, container)
	last := Run{RunID: RunID{container, status.RestartCount}, mayBeReplaced: mayRestart}
	earlier := status.LastTerminationState.Terminated
	switch state := status.State; {
	case pod.Spec.NodeName == "":
		return nil
	case state.Running != nil:
		last.Running, last.started = true, state.Running.StartedAt.Time
	case state.Terminated != nil:
		last.setTimes(state.Terminated)
	case state.Waiting != nil && (earlier != nil || status.RestartCount > 0):
		// Between two runs, the kubelet serves the one that has ended whether or not it is asked for the previous one.
		last.setTimes(earlier)
		return []Run{last}
	case state.Waiting != nil || !PodEnded(pod):
		return nil
	default: // a virtual node may report no status for a container that ran
	}
	if status.RestartCount == 0 {
		return []Run{last}
	}
	previous := Run{RunID: RunID{container, status.RestartCount - 1}, previous: true, mayBeReplaced: mayRestart}
	previous.setTimes(earlier)
	return []Run{last, previous}
}

func statusOf(pod *corev1.Pod, container string) corev1.ContainerStatus {
	for _, statuses := range [][]corev1.ContainerStatus{
		pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses, pod.Status.EphemeralContainerStatuses,
	} {
		if i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == container }); i >= 0 {
			return statuses[i]
		}
	}
	return corev1.ContainerStatus{}
}

func (r *Run) setTimes(exit *corev1.ContainerStateTerminated) {
	if exit != nil {
		r.started, r.finished = exit.StartedAt.Time, exit.FinishedAt.Time
	}
}

// statusPrecision allows for a status's whole seconds when its times are compared with those of log lines.
const statusPrecision = 2 * time.Second

// knownTime is false for the zero time, and for the epoch that a runtime writes when it does not know.
func knownTime(t time.Time) bool { return t.Year() > 1970 }

// StartedWithin reports whether the run began less than so long ago.
func (r Run) StartedWithin(d time.Duration) bool { return time.Since(r.started) < d }

// wellAfterStart reports whether a first line of this time leaves room for earlier ones.
func (r Run) wellAfterStart(line time.Time) bool {
	return knownTime(r.started) && line.Sub(r.started) > statusPrecision
}

// belongsToLaterRun reports whether a line was written after the container had restarted.
func (r Run) belongsToLaterRun(line time.Time) bool {
	return r.mayBeReplaced && knownTime(r.finished) && line.Sub(r.finished) > statusPrecision
}

// The endings of the names of a run's files. Each way of getting a log has its own, so
// that a pass and a watch which save at the same moment cannot overwrite each other's.
const (
	fetchedSuffix  = ".log.gz"
	followedSuffix = ".followed.log.gz"
	// laterSuffix is for a copy that is shorter than the one saved before it, as after a rotation.
	laterSuffix   = ".later.log.gz"
	missingSuffix = ".missing.json"
)

func (id RunID) file(suffix string) string {
	return fmt.Sprintf("%s.run-%d%s", segment(id.Container), id.RestartCount, suffix)
}

// plainFile leaves out the restart count, as kubectl logs and kubectl logs --previous do.
func (r Run) plainFile() string {
	if r.previous {
		return segment(r.Container) + ".previous" + fetchedSuffix
	}
	return segment(r.Container) + fetchedSuffix
}

// fetchedFile is the plain name, once no restart can change which run that stands for.
func (r Run) fetchedFile() string {
	if r.mayBeReplaced {
		return r.file(fetchedSuffix)
	}
	return r.plainFile()
}
