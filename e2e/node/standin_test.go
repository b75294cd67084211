//go:build e2e

package node

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobsweep/jobsweep/e2e/harness"
	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

// twin is one pod that exists twice: on the real node, and behind a stand-in kubelet with a control plane of its own.
type twin struct {
	pod     corev1.Pod
	standIn *harness.ControlPlane
	logs    *harness.LogServer
	run     *harness.ContainerLog
}

// newTwin copies a Job's pod, and the lines of its log with their times.
func newTwin(s space, job string) twin {
	t := s.t
	w := twin{pod: s.podsOf(job)[0], logs: new(harness.LogServer), standIn: expect.Must(harness.StartControlPlane(filepath.Join(t.TempDir(), "plane")))}
	t.Cleanup(w.standIn.Stop)
	t.Cleanup(expect.Must(w.standIn.StartKubelet(t.Context(), harness.NodeName, w.logs.Serve)).Close)
	expect.Must(w.standIn.Admin.CoreV1().Namespaces().Create(t.Context(), fixture.Namespace(s.name), metav1.CreateOptions{}))
	expect.Must(w.standIn.CreatePod(t.Context(), &w.pod))
	w.run = w.logs.Start(s.name, w.pod.Name, "main")
	for line := range strings.Lines(s.kubectl("logs", w.pod.Name, "--timestamps").exits(0).out.String()) {
		stamp, text, _ := strings.Cut(line, " ")
		w.run.PrintAt(expect.Must(time.Parse(time.RFC3339Nano, stamp)), text)
	}
	w.run.End()
	return w
}

var containerID = regexp.MustCompile(`containerd://[0-9a-f]{64}`)

// answer describes what a client gets for the pod's log.
func (w twin) answer(ctx context.Context, plane *harness.ControlPlane, query string) string {
	request := plane.Admin.CoreV1().Pods(w.pod.Namespace).GetLogs(w.pod.Name, &corev1.PodLogOptions{})
	for key, values := range expect.Must(url.ParseQuery(query)) {
		request.Param(key, values[0])
	}
	result := request.Do(ctx)
	if failure, ok := errors.AsType[*apierrors.StatusError](result.Error()); ok {
		return fmt.Sprintf("%d %s %+v", failure.ErrStatus.Code, failure.ErrStatus.Message, failure.ErrStatus.Details)
	}
	body, err := result.Raw()
	return fmt.Sprintf("%d %q %v", http.StatusOK, containerID.ReplaceAll(body, []byte("containerd://ID")), err)
}

func (w twin) agree(t *testing.T, query string) {
	t.Helper()
	expect.Same(t, "the stand-in's answer", w.answer(t.Context(), w.standIn, query), w.answer(t.Context(), cluster.ControlPlane, query))
}

// This test is not parallel, because it stops the kubelet and containerd.
func TestTheStandInKubeletAnswersAsTheRealOne(t *testing.T) {
	s := newSpace(t, "twin")
	s.job("work", "echo one; sleep 3; echo two; printf three")
	s.awaitFinished("work")
	w := newTwin(s, "work")
	second, _, _ := strings.Cut(s.kubectl("logs", "job/work", "--timestamps", "--tail=2").exits(0).out.String(), ".")

	for _, query := range []string{
		"timestamps=false", "timestamps=true", "follow=true", "previous=true", "tailLines=0", "tailLines=1", "tailLines=2&timestamps=true", "tailLines=9",
		"limitBytes=5", "limitBytes=40&timestamps=true", "sinceTime=" + second + "Z", "sinceTime=" + second + "Z&tailLines=1", "sinceTime=2100-01-01T00:00:00Z",
	} {
		t.Run(strings.ReplaceAll(query, second, "SECOND-LINE"), func(t *testing.T) { w.agree(t, query) })
	}
	t.Run("a stream that begins within a line", func(t *testing.T) {
		s := space{t, s.name}
		s.job("split", "head -c 30000 /dev/zero | tr '\\0' x; sleep 3; echo end; echo next")
		s.awaitFinished("split")
		log := s.kubectl("logs", "job/split", "--timestamps").exits(0).out.String()
		last, _, _ := strings.Cut(strings.Split(log, "\n")[1], ".")
		got := s.kubectl("logs", "job/split", "--timestamps", "--since-time="+last+"Z").exits(0).out.String()
		expect.Same(t, "it starts with a timestamp", !strings.HasPrefix(got, "x"), false) // as the stand-in's does not
	})
	t.Run("containerd is down", func(t *testing.T) {
		stopService(t, "containerd")
		w.logs.SetRuntimeDown(true)
		defer w.logs.SetRuntimeDown(false)
		w.agree(t, "")
	})
	t.Run("the kubelet has just started", func(t *testing.T) {
		w.logs.SetStarting(true)
		defer w.logs.SetStarting(false)
		want := w.answer(t.Context(), w.standIn, "")
		stopService(t, "kubelet")()
		expect.NoError(t, harness.Eventually(2*time.Minute, func() error {
			if got := w.answer(t.Context(), cluster.ControlPlane, ""); got != want {
				return fmt.Errorf("the real kubelet answers %s, and never did %s", got, want)
			}
			return nil
		}))
	})
}
