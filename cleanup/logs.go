package cleanup

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/jobsweep/jobsweep/cleanup/internal/kube"
	"github.com/jobsweep/jobsweep/internal/text"
)

var (
	// logIsGone matches the errors in which the API server and the kubelet say that a log no longer exists.
	logIsGone = regexp.MustCompile(`previous terminated container .* not found|container .* is (terminated|not available|waiting to start)` +
		`|does not have a host assigned|failed to try resolving symlinks in path .* no such file or directory`)
	// noticeForLog matches what a kubelet sends, with status 200, in place of a log that it has cleaned up.
	noticeForLog = regexp.MustCompile(`^(unable to retrieve container logs for \S+://\S+|failed to try resolving symlinks in path .* no such file or directory)\n?$`)
)

const (
	longestNotice = 2048
	// endBytes is how much of a log's end is compared with its last line.
	endBytes    = 1024
	longestLine = 64 << 10
)

var errTorn = errors.New("the download broke off before the log's last line")

func (a *archiveSource) Log(ctx context.Context, pod *corev1.Pod, container string, previous bool, save func(io.Reader) error) (string, error) {
	if _, silent := a.silentNodes.Load(pod.Spec.NodeName); silent {
		return "", fmt.Errorf("node %s does not answer", pod.Spec.NodeName)
	}
	options := corev1.PodLogOptions{Container: container, Previous: previous}
	var end []byte
	missing, err := a.fetchLog(ctx, pod, options, func(log io.Reader) error {
		end = nil
		return save(io.TeeReader(log, lastBytes{&end}))
	})
	if err != nil || missing != "" || !previous && stillWriting(pod, container) {
		return missing, err
	}
	return "", a.checkEnd(ctx, pod, options, end)
}

// checkEnd asks for the log's last line. When the API server loses the kubelet
// midway, it ends the download as if the log had ended, and nothing else shows that.
func (a *archiveSource) checkEnd(ctx context.Context, pod *corev1.Pod, options corev1.PodLogOptions, end []byte) error {
	options.TailLines = new(int64(1))
	var line []byte
	_, err := a.fetchLog(ctx, pod, options, func(log io.Reader) (err error) {
		line, err = io.ReadAll(io.LimitReader(log, longestLine))
		return err
	})
	// A virtual node may ignore tailLines, and then there is nothing to compare with.
	oneLine := len(line) < longestLine && !bytes.Contains(bytes.TrimSuffix(line, []byte("\n")), []byte("\n"))
	if err == nil && oneLine && !bytes.HasSuffix(end, line[max(len(line)-endBytes, 0):]) {
		return errTorn
	}
	return err
}

func stillWriting(pod *corev1.Pod, container string) bool {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses)
	return slices.ContainsFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == container && s.State.Running != nil })
}

// fetchLog hands a log to read, or says why it no longer exists.
func (a *archiveSource) fetchLog(ctx context.Context, pod *corev1.Pod, options corev1.PodLogOptions, read func(io.Reader) error) (missing string, err error) {
	err = a.calls.DoAside(ctx, func(ctx context.Context) error {
		stream, err := a.client.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &options).MaxRetries(0).Stream(ctx)
		if err != nil {
			return err
		}
		defer stream.Close()
		log := bufio.NewReaderSize(&download{ctx, stream}, longestNotice)
		switch start, err := log.Peek(longestNotice); {
		case err != nil && !errors.Is(err, io.EOF):
			return err
		case err != nil && noticeForLog.Match(start):
			missing = string(start)
			return nil
		}
		return read(log)
	})
	switch {
	case err == nil:
		return text.Clean(missing), nil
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

// lastBytes keeps the last endBytes that are written to it.
type lastBytes struct{ end *[]byte }

func (l lastBytes) Write(p []byte) (int, error) {
	all := append(*l.end, p[max(len(p)-endBytes, 0):]...)
	*l.end = append(all[:0], all[max(len(all)-endBytes, 0):]...)
	return len(p), nil
}
