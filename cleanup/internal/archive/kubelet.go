package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobsweep/jobsweep/cleanup/internal/kube"
	"github.com/jobsweep/jobsweep/internal/text"
)

// noLog is an answer in which Kubernetes says that it has no log to give. Any other failure says nothing of the log.
type noLog struct {
	// Answer is the kind of answer, by which a later one is known to be the same.
	Answer string `json:"answer"`
	Reason string `json:"reason"`
	// Gone is set where the log is known not to exist. Otherwise it is unavailable: a passing fault looks the same.
	Gone bool `json:"gone"`
}

func (n *noLog) Error() string { return n.Reason }

func unavailable(answer, reason string) *noLog {
	return &noLog{Answer: answer, Reason: text.Clean(text.Shorten(reason, 300))}
}

func gone(reason string) *noLog {
	n := unavailable("gone", reason)
	n.Gone = true
	return n
}

// classifyStatus returns nil for an error that is no statement about the log.
func classifyStatus(err error, pod *corev1.Pod, container string) *noLog {
	failure, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return nil
	}
	status, details := failure.ErrStatus, metav1.StatusDetails{}
	if status.Details != nil {
		details = *status.Details
	}
	subject := fmt.Sprintf("container %q in pod %q ", container, pod.Name)
	switch notFound := apierrors.IsNotFound(failure); {
	case notFound && details.Kind == "pods/log": // also for some seconds after the kubelet starts
		return unavailable("pod-unknown", "the kubelet does not know the pod")
	case notFound && details.Kind == "pods" && details.Name == pod.Name:
		return gone("the pod is gone")
	case notFound && (details.Kind == "pods" || details.Kind == "nodes") && details.Name == pod.Spec.NodeName:
		return gone("the pod's node is gone")
	case apierrors.IsBadRequest(failure) && strings.HasPrefix(strings.TrimPrefix(status.Message, "previous terminated "), subject):
		return unavailable("container-unknown", "the kubelet says: "+status.Message)
	}
	return nil
}

// The kubelet sends status 200 before it opens a log's file, so its later errors come as the body, or as the end of it.
var (
	// errorForLog matches the start of an answer that is one such error.
	errorForLog = regexp.MustCompile(`^(?:(unable to retrieve container logs) for \S+://\S+\n?$` +
		`|(failed to (?:open log file|try resolving symlinks in path|tail \d+ lines of log file|seek \d+ in log file)) "[^"\n]+": [^\n]+\n?$` +
		`|(failed to get parse function): [^\n]+\n?$)`)
	// errorAfterLog matches the end of an answer that broke off with one.
	errorAfterLog = regexp.MustCompile(`(failed to read log file) "[^"\n]+": [^\n]+\n?$`)
)

// classifyBody returns nil unless an answer, given by its first and last bytes, reads like an error of the kubelet's.
func classifyBody(first, last []byte) *noLog {
	match := errorForLog.FindSubmatch(first)
	if match == nil || bytes.Contains(bytes.TrimSuffix(last, []byte("\n")), []byte("\n")) {
		if match = errorAfterLog.FindSubmatch(last); match == nil {
			return nil
		}
	}
	words, kind := string(bytes.TrimSpace(match[0])), string(bytes.Join(match[1:], nil))
	opening := strings.HasPrefix(kind, "failed to open") || strings.HasPrefix(kind, "failed to try")
	if opening && strings.HasSuffix(words, ": no such file or directory") {
		return gone("the kubelet says: " + words)
	}
	return unavailable(kind, "the kubelet says: "+words)
}

// cutTimestamp splits off the time that the kubelet puts before each real line, if it is asked to.
func cutTimestamp(line []byte) (at time.Time, rest []byte, found bool) {
	stamp, rest, found := bytes.Cut(line, []byte(" "))
	if !found || len(stamp) > len(time.RFC3339Nano) {
		return time.Time{}, line, false
	}
	at, err := time.Parse(time.RFC3339Nano, string(stamp))
	if err != nil {
		return time.Time{}, line, false
	}
	return at, rest, true
}

// Cluster is where a Writer gets logs.
type Cluster struct {
	Client kube.Clientset
	// Calls returns the Caller to use for the next request.
	Calls func() *kube.Caller
}

// silentNodeRest is how long a node that let a request time out is not waited for again.
const silentNodeRest = 2 * time.Minute

// kubelets asks for logs, through the API server.
type kubelets struct {
	Cluster
	silentSince sync.Map // node name → time.Time
}

// get hands an answer to read, anew for each try. Its error is a *noLog if the status says that there is none.
func (k *kubelets) get(ctx context.Context, pod *corev1.Pod, options corev1.PodLogOptions, read func(io.Reader) error) error {
	node := pod.Spec.NodeName
	if since, silent := k.silentSince.Load(node); silent && time.Since(since.(time.Time)) < silentNodeRest {
		return fmt.Errorf("node %s does not answer", node)
	}
	var answer error
	err := k.Calls().DoThroughNode(ctx, func(ctx context.Context) error {
		answer = k.stream(ctx, pod, options, func(body io.Reader) error { return read(&progressReader{body, func() { kube.StillAlive(ctx) }}) })
		if _, definite := errors.AsType[*noLog](answer); definite || errors.Is(answer, errOtherRun) {
			return nil
		}
		return answer
	})
	if err == nil {
		k.silentSince.Delete(node)
		return answer
	}
	if errors.Is(err, kube.ErrTimeout) {
		k.silentSince.Store(node, time.Now())
	}
	return kube.Explain("get", "pods/log", pod.Namespace, err)
}

// stream makes one request, with no time limit of its own.
func (k *kubelets) stream(ctx context.Context, pod *corev1.Pod, options corev1.PodLogOptions, read func(io.Reader) error) error {
	body, err := k.Client.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &options).MaxRetries(0).Stream(ctx)
	if none := classifyStatus(err, pod, options.Container); none != nil {
		return none
	} else if err != nil {
		return err
	}
	defer body.Close()
	return read(body)
}

// firstLineTime returns when the first line of the current log file was written, or zero if the kubelet does not say.
func (k *kubelets) firstLineTime(ctx context.Context, pod *corev1.Pod, run Run) (at time.Time, err error) {
	const enough = 64
	options := run.options()
	options.Timestamps, options.LimitBytes = true, new(int64(enough))
	err = k.get(ctx, pod, options, func(body io.Reader) error {
		start, err := io.ReadAll(io.LimitReader(body, enough))
		at, _, _ = cutTimestamp(start)
		return err
	})
	return at, err
}

func (r Run) options() corev1.PodLogOptions {
	return corev1.PodLogOptions{Container: r.Container, Previous: r.previous}
}

// progressReader lets a log take as long as it needs, so long as data keeps coming.
type progressReader struct {
	io.Reader
	reading func()
}

func (p *progressReader) Read(buffer []byte) (int, error) {
	p.reading()
	return p.Reader.Read(buffer)
}
