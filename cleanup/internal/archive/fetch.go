package archive

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// edgeBytes is how much of an answer's start and end is held for checking it. A record of a log file has up to 16 KiB.
	edgeBytes = 32 << 10
	// checkedLines is how many last lines are asked for. One alone may also stand earlier in the log.
	checkedLines = 8
)

var (
	errBrokenOff = errors.New("the download broke off before the log's last line")
	errOtherRun  = errors.New("the container restarted while its log was read")
)

// edges holds the first and last bytes that are written to it, and counts them all.
type edges struct {
	first, last []byte
	size        int64
}

func (e *edges) Write(p []byte) (int, error) {
	e.first = append(e.first, p[:min(len(p), edgeBytes-len(e.first))]...)
	e.last = append(e.last, p[max(len(p)-edgeBytes, 0):]...)
	e.last = append(e.last[:0], e.last[max(len(e.last)-edgeBytes, 0):]...)
	e.size += int64(len(p))
	return len(p), nil
}

// download is one run's log while it is fetched and checked.
type download struct {
	*kubelets
	pod *corev1.Pod
	run Run
	got edges
}

// fetch reads a run's log into a capture. If it returns an error and the capture
// has content, that is real output which may lack its end, and is marked so.
func (k *kubelets) fetch(ctx context.Context, pod *corev1.Pod, run Run, c *Capture) error {
	d := &download{kubelets: k, pod: pod, run: run}
	err := k.get(ctx, pod, run.options(), func(body io.Reader) error {
		d.got = edges{}
		c.content.reset()
		_, err := io.Copy(io.MultiWriter(&c.content, &d.got), body)
		return err
	})
	if err == nil {
		err = d.refuseKubeletError(ctx)
	}
	if err == nil {
		c.header.Start, err = d.checkStart(ctx)
	}
	if err != nil {
		c.content.reset()
		return err
	}
	if run.Running {
		c.header.End = doubtStillRunning
		return nil
	}
	if err := d.checkEnd(ctx); err != nil {
		c.header.End = doubtUnconfirmed
		return err
	}
	c.header.Final = true
	return nil
}

func (d *download) ask(ctx context.Context, options corev1.PodLogOptions) (answer edges, err error) {
	err = d.get(ctx, d.pod, options, func(body io.Reader) error {
		answer = edges{}
		_, err := io.Copy(&answer, body)
		return err
	})
	return answer, err
}

// refuseKubeletError tells the kubelet's error text from a program that printed the same
// words: asked for timestamps, the kubelet puts one before each real line and none before its own.
func (d *download) refuseKubeletError(ctx context.Context) error {
	none := classifyBody(d.got.first, d.got.last)
	if none == nil {
		return nil
	}
	options := d.run.options()
	options.Timestamps, options.TailLines = true, new(int64(1))
	answer, err := d.ask(ctx, options)
	if _, definite := errors.AsType[*noLog](err); err != nil && !definite {
		return err
	}
	_, line, stamped := cutTimestamp(answer.first)
	// An error that follows an unfinished line shares that line's timestamp. A real line ends in a newline, and the kubelet's text does not.
	whole := bytes.HasSuffix(line, []byte("\n")) || errorForLog.Match(line)
	switch {
	case stamped && whole && len(line) > 0 && bytes.HasSuffix(d.got.last, line):
		return nil
	case none.Gone && (stamped || d.run.Running): // the file was missing only for the moment of a rotation
		return unavailable("file-missing", none.Reason)
	}
	return none
}

// checkStart says why the log may lack its start: the kubelet serves only the file since the last rotation.
func (d *download) checkStart(ctx context.Context) (doubt, error) {
	end := d.run.finished
	if d.run.Running {
		end = time.Now()
	}
	switch {
	case d.got.size == 0:
		return doubtEmpty, nil
	case !d.run.wellAfterStart(end) && !d.run.mayBeReplaced:
		return "", nil // so short a run's first line would tell nothing
	}
	switch at, err := d.firstLineTime(ctx, d.pod, d.run); {
	case err != nil:
		return doubtStartUnchecked, nil
	case d.run.belongsToLaterRun(at):
		return "", errOtherRun
	case d.run.wellAfterStart(at):
		return doubtLateFirstLine, nil
	}
	return "", nil
}

// checkEnd asks for the log's last lines. When the API server loses the kubelet
// midway, it ends the download as if the log had ended, and nothing else shows that.
func (d *download) checkEnd(ctx context.Context) error {
	options := d.run.options()
	options.TailLines = new(int64(checkedLines))
	tail, err := d.ask(ctx, options)
	switch {
	case err != nil:
		return err
	case tail.size == 0 && d.got.size > 0:
		return unavailable("no-last-line", "the kubelet sent the log, and then nothing when it was asked for the last lines")
	case bytes.HasSuffix(d.got.last, tail.last):
		return nil
	}
	if none := classifyBody(tail.first, tail.last); none != nil {
		return none
	}
	return d.checkCutLine(ctx, tail.last)
}

// checkCutLine accepts a file that ends in the middle of a line, which the kubelet leaves out
// of the last lines. A download that broke off can look alike, but not twice at the same byte.
func (d *download) checkCutLine(ctx context.Context, lastLines []byte) error {
	compared := lastLines[max(len(lastLines)-edgeBytes/4, 0):]
	at := bytes.LastIndex(d.got.last, compared)
	if at < 0 || bytes.Contains(d.got.last[at+len(compared):], []byte("\n")) {
		return errBrokenOff
	}
	again, err := d.ask(ctx, d.run.options())
	if err == nil && (again.size != d.got.size || !bytes.Equal(again.last, d.got.last)) {
		return errBrokenOff
	}
	return err
}
