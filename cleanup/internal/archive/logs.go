package archive

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// fetchLog is Cluster.Log.
type fetchLog func(context.Context, *corev1.Pod, string, bool, func(io.Reader) error) (string, error)

func (d *draft) saveLogs(ctx context.Context, pod *corev1.Pod, fetch fetchLog) error {
	saved := Pod{Name: pod.Name, File: path.Join(podFolder(pod.Name), podFile), Logs: expectedLogs(pod)}
	for i := range saved.Logs {
		if log := &saved.Logs[i]; log.Missing == "" {
			if err := d.saveLog(ctx, pod, log, fetch); err != nil {
				return fmt.Errorf("log of container %s in pod %s: %w", log.Container, pod.Name, err)
			}
		}
	}
	d.entry.Pods = append(d.entry.Pods, saved)
	return nil
}

// expectedLogs has a Log for each container, and a second for one that has restarted.
func expectedLogs(pod *corev1.Pod) []Log {
	var names []string
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		names = append(names, c.Name)
	}
	for _, c := range pod.Spec.EphemeralContainers {
		names = append(names, c.Name)
	}
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses)
	var logs []Log
	for _, name := range names {
		// A container with no status may have run all the same, on a virtual node.
		var status corev1.ContainerStatus
		if i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == name }); i >= 0 {
			status = statuses[i]
		}
		switch restarted := status.RestartCount > 0 || status.LastTerminationState.Terminated != nil; {
		case pod.Spec.NodeName == "":
			logs = append(logs, Log{Container: name, Missing: "the pod was never on a node"})
		case restarted:
			logs = append(logs, Log{Container: name}, Log{Container: name, Previous: true})
		case status.State.Waiting != nil:
			logs = append(logs, Log{Container: name, Missing: "the container never started"})
		default:
			logs = append(logs, Log{Container: name})
		}
	}
	return logs
}

func (d *draft) saveLog(ctx context.Context, pod *corev1.Pod, log *Log, fetch fetchLog) error {
	tail := &spool{limit: d.logLimit}
	defer tail.reset()
	missing, err := fetch(ctx, pod, log.Container, log.Previous, func(stream io.Reader) error {
		tail.reset()
		_, err := io.Copy(tail, stream)
		return err
	})
	if err != nil {
		return err
	}
	file := logFile(pod.Name, log.Container, log.Previous)
	found, err := d.readSizes(ctx, file, log)
	kept, cut := tail.kept(), tail.written-tail.kept()
	switch {
	case err != nil:
		return stored(err)
	case found && (missing != "" || kept < log.Bytes || kept == log.Bytes && cut <= log.CutBytes):
		log.File = file
		return nil
	case missing != "":
		log.Missing = missing
		return nil
	}
	log.File, log.Bytes, log.CutBytes = file, kept, cut
	return stored(d.putLog(ctx, log, tail.reader()))
}

// readSizes fills in the sizes of a log that is already saved.
func (d *draft) readSizes(ctx context.Context, file string, log *Log) (found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	saved, err := d.store.Get(ctx, d.key(file))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer saved.Close()
	unzipped, err := gzip.NewReader(saved)
	if err == nil {
		_, err = fmt.Sscanf(unzipped.Comment, sizeComment, &log.Bytes, &log.CutBytes)
	}
	if err != nil {
		return false, fmt.Errorf("%s is not as jobsweep wrote it, so move it away: %w", d.key(file), err)
	}
	return true, nil
}

func (d *draft) putLog(ctx context.Context, log *Log, content io.Reader) error {
	packed := &spool{limit: math.MaxInt64}
	defer packed.reset()
	if err := compress(packed, content, fmt.Sprintf(sizeComment, log.Bytes, log.CutBytes)); err != nil {
		return err
	}
	return d.store.Put(ctx, d.key(log.File), packed.section(0, packed.kept()))
}

func compress(to io.Writer, from io.Reader, comment string) error {
	buffered := bufio.NewWriterSize(to, 64<<10) // gzip writes a few hundred bytes at a time
	zipper, err := gzip.NewWriterLevel(buffered, gzip.BestSpeed)
	if err != nil {
		return err
	}
	zipper.Comment = comment
	if _, err := io.Copy(zipper, from); err != nil {
		return err
	}
	if err := zipper.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}
