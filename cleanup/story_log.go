package cleanup

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/jobsweep/jobsweep/cleanup/internal/kube"
	"github.com/jobsweep/jobsweep/internal/text"
)

// errKubeletNotice marks the text that a kubelet sends, with status 200, in place of a log or of its end.
var errKubeletNotice = errors.New("the node cannot read the log")

// logPart is a line of a log, or a part of a long one.
type logPart struct {
	at   time.Time // zero for all parts of a line but the first
	text []byte    // valid only until the next part
}

// readLog downloads a log in bounded memory. It asks for timestamps, because the kubelet's own error text has none.
func readLog(ctx context.Context, client Client, namespace, pod string, options corev1.PodLogOptions, take func(logPart) error) error {
	options.Timestamps = true
	stream, err := client.CoreV1().Pods(namespace).GetLogs(pod, &options).MaxRetries(0).Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	reader := bufio.NewReaderSize(stream, 32<<10)
	for lineStart := true; ; {
		raw, readErr := reader.ReadSlice('\n')
		kube.StillAlive(ctx)
		long := errors.Is(readErr, bufio.ErrBufferFull)
		if readErr != nil && !long && !errors.Is(readErr, io.EOF) {
			return readErr
		}
		if len(raw) == 0 {
			return nil
		}
		part, err := parseLogPart(raw, lineStart)
		if err == nil {
			err = take(part)
		}
		if err != nil {
			return err
		}
		lineStart = !long
	}
}

func parseLogPart(raw []byte, lineStart bool) (logPart, error) {
	if !lineStart {
		return logPart{text: raw}, nil
	}
	stamp, rest, _ := bytes.Cut(raw, []byte(" "))
	at, err := time.Parse(time.RFC3339Nano, string(stamp))
	if err != nil || at.IsZero() {
		return logPart{}, fmt.Errorf("%w: %s", errKubeletNotice, text.Shorten(text.Clean(string(bytes.TrimSpace(raw))), 300))
	}
	return logPart{at, rest}, nil
}
