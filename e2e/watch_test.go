//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobsweep/jobsweep/e2e/harness"
	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

// studio is a namespace with a stand-in kubelet and an archive, in which a test plays the controller.
type studio struct {
	space
	logs    *harness.LogServer
	server  *httptest.Server
	archive string
	env     []string
	// streamed has the pods whose logs have been followed.
	streamed *sync.Map
}

func newStudio(t *testing.T) *studio {
	s := &studio{space: newSpace(t, "watch"), logs: new(harness.LogServer), archive: t.TempDir(), streamed: new(sync.Map)}
	s.server = must(plane.StartKubelet(t.Context(), s.name, func(w http.ResponseWriter, r harness.LogRequest) {
		if query := r.URL.Query(); query.Get("follow") == "true" && !query.Has("limitBytes") { // which only waits for a first line
			s.streamed.Store(r.Pod, true)
		}
		s.logs.Serve(w, r)
	}))
	t.Cleanup(func() {
		s.server.CloseClientConnections()
		s.server.Close()
	})
	return s
}

func (s *studio) watch(args ...string) *command {
	run := jobsweep(s.t, append([]string{"-n", s.name, "--watch", "--archive", s.archive}, args...)...).with(s.env...).start()
	logsText(run, "msg=watching")
	return run
}

func logsText(run *command, want string) {
	run.t.Helper()
	eventually(run.t, func() error {
		if !strings.Contains(run.err.String(), want) {
			return fmt.Errorf("no %q in:\n%s", want, &run.err)
		}
		return nil
	})
}

// take is a Job with one pod that runs.
type take struct {
	*studio
	job, pod string
	log      *harness.ContainerLog
}

func ttlOfZero(job *batchv1.Job) { job.Spec.TTLSecondsAfterFinished = new(int32(0)) }

func (s *studio) begin(name, output string, changes ...fixture.JobChange) take {
	job := s.job(name, changes...)
	k := take{studio: s, job: name, pod: name + "-a", log: s.logs.Start(s.name, name+"-a", "main").Print(output)}
	s.pod(job, "a", fixture.OnNode(s.name), fixture.Running("main", time.Now()), func(pod *corev1.Pod) {
		if job.Spec.ManualSelector != nil && *job.Spec.ManualSelector {
			pod.Labels = job.Spec.Template.Labels
		}
	})
	return k
}

func (k take) awaitStream() take {
	k.t.Helper()
	eventually(k.t, func() error {
		if _, followed := k.streamed.LoadAndDelete(k.pod); !followed {
			return fmt.Errorf("the log of %s is not followed", k.pod)
		}
		return nil
	})
	return k
}

// fail ends the pod with exit code 3, and then the Job.
func (k take) fail(output string) take {
	k.log.Print(output).End()
	k.setStatus(k.pod, fixture.Ended(3, time.Now()))
	jobs := plane.Admin.BatchV1().Jobs(k.name)
	job := must(jobs.Get(k.t.Context(), k.job, metav1.GetOptions{}))
	fixture.Failed(batchv1.JobReasonBackoffLimitExceeded, time.Now())(job)
	must(jobs.UpdateStatus(k.t.Context(), job, metav1.UpdateOptions{}))
	return k
}

// vanish does what a TTL of 0 does.
func (k take) vanish() take {
	k.logs.RemovePod(k.name, k.pod)
	_ = plane.Admin.CoreV1().Pods(k.name).Delete(k.t.Context(), k.pod, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}) // it may be gone
	k.deleteJob(k.job, metav1.DeletePropagationBackground)
	return k
}

// isSaved waits for the entry, and returns what logs says of it on stderr.
func (k take) isSaved(state, log string) (notes string) {
	k.t.Helper()
	eventually(k.t, func() error {
		time.Sleep(200 * time.Millisecond)
		run := jobsweep(k.t, "logs", k.job, "-f", k.archive).with(k.env...)
		if err := run.Run(); err != nil || run.out.String() != log {
			return fmt.Errorf("the log of %s is %q, want %q: %s", k.job, &run.out, log, &run.err)
		}
		notes = run.err.String()
		if got := jobsweep(k.t, "explain", k.job, "-o", "json", "-f", k.archive).with(k.env...).exits(0).report().Items[0].State; got != state {
			return fmt.Errorf("%s is saved as %s, want %s", k.job, got, state)
		}
		return nil
	})
	return notes
}

func TestAWatchRecordsJobsThatVanishAtOnce(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	check(plane.Grant(t.Context(), s.name, s.name, harness.Rule("jobs", "get", "list", "watch"), harness.Rule("pods", "get", "list", "watch"), harness.Rule("pods/log", "get")))
	run := s.watch("--as="+s.name, "--succeeded-after=0s", "--failed-after=0s", "--min-age=0s")
	manual := func(job *batchv1.Job) {
		job.Spec.ManualSelector, job.Spec.Template.Labels = new(true), map[string]string{"own": "label"}
		job.Spec.Selector = &metav1.LabelSelector{MatchLabels: job.Spec.Template.Labels}
	}
	rotated := s.begin("rotated", "first\n", ttlOfZero).awaitStream()
	rotated.log.Rotate()
	rotated.fail("last\n").vanish().isSaved("failed", "first\nlast\n")
	s.begin("unlabelled", "first\n", ttlOfZero, manual).awaitStream().fail("last\n").vanish().isSaved("failed", "first\nlast\n")
	expect.Same(t, "notes on a whole log", s.begin("plain", "first\n").fail("last\n").isSaved("failed", "first\nlast\n"), "")
	_, followed := s.streamed.Load("plain-a")
	expect.Same(t, "a log that is not at risk is followed", followed, false)

	evicted := s.begin("evicted", "first\n")
	check(plane.Admin.CoreV1().Pods(s.name).Delete(t.Context(), evicted.pod, metav1.DeleteOptions{}))
	evicted.awaitStream().log.Print("SIGTERM\n")
	expect.Contains(t, evicted.vanish().isSaved("active", "first\nSIGTERM\n"), "may lack its end")

	check(run.Process.Signal(syscall.SIGTERM))
	run.exits(0)
	s.hasJobs("plain")
}

func TestPastItsStreamsAWatchFetchesLogsAsTheyEnd(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	s.watch("--watch-streams=1")
	s.begin("first", "", ttlOfZero).awaitStream()
	s.begin("second", "one\n", ttlOfZero).fail("two\n").isSaved("failed", "one\ntwo\n")
	_, followed := s.streamed.Load("second-a")
	expect.Same(t, "the second is followed", followed, false)
}

func TestAWatchOutlivesAKubeletRestart(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	run := s.watch()
	followed, fetched := s.begin("followed", "before\n", ttlOfZero).awaitStream(), s.begin("fetched", "before\n")
	s.logs.SetStarting(true)
	s.server.CloseClientConnections()
	followed.log.Print("during\n")
	fetched.fail("during\n")
	logsText(run, "a log waits to be saved")
	s.logs.SetStarting(false)
	expect.Same(t, "notes", followed.fail("after\n").isSaved("failed", "before\nduring\nafter\n"), "")
	fetched.isSaved("failed", "before\nduring\n")
}

func TestAWatchCatchesUpAfterItHasExpired(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	var down atomic.Bool
	var expired sync.Map
	proxy := startProxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		_, expire := expired.LoadAndDelete(filepath.Base(r.URL.Path))
		switch {
		case down.Load():
			if expire {
				expired.Store(filepath.Base(r.URL.Path), true)
			}
			http.Error(w, "down", http.StatusServiceUnavailable)
		case expire:
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintln(w, `{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}}`)
		default:
			server.ServeHTTP(w, r)
		}
	})
	run := s.watch("--kubeconfig", proxy.Kubeconfig)
	vanishes := s.begin("vanishes", "seen\n", ttlOfZero).awaitStream()
	s.begin("marker", "").fail("so all before it has arrived\n").isSaved("failed", "so all before it has arrived\n")

	before := len(proxy.Requests())
	time.Sleep(5 * time.Second)
	expect.Same(t, "requests while nothing changes", proxy.Requests()[before:], []string{})

	down.Store(true)
	expired.Store("jobs", true)
	expired.Store("pods", true)
	proxy.CloseClientConnections()
	logsText(run, "the watch is interrupted")
	vanishes.fail("unseen\n").vanish()
	meanwhile := s.begin("meanwhile", "one\n").fail("two\n")
	down.Store(false)
	meanwhile.isSaved("failed", "one\ntwo\n")
	expect.Contains(t, vanishes.isSaved("active", "seen\n"), "may lack its end")
	logsText(run, "came and went during it was missed")
}

// This one runs alone, because it takes the API server away.
func TestAWatchOutlivesAnAPIServerRestart(t *testing.T) {
	shared := plane
	plane = must(harness.StartControlPlane(t.TempDir()))
	defer func() { plane.Stop(); plane = shared }()
	s := newStudio(t)
	run := s.watch()
	k := s.begin("job", "before\n", ttlOfZero).awaitStream()
	check(plane.RestartAPIServer())
	k.log.Print("during\n")
	logsText(run, "watching again")
	k.fail("after\n").isSaved("failed", "before\nduring\nafter\n")
}

func TestAWatchThatIsStoppedOrKilledIsContinuedByTheNext(t *testing.T) {
	t.Parallel()
	for signal, code := range map[syscall.Signal]int{syscall.SIGTERM: 0, syscall.SIGKILL: -1} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			s := newStudio(t)
			first := s.watch()
			long := s.begin("long", "before\n", ttlOfZero).awaitStream()
			s.begin("marker", "").fail("done\n").isSaved("failed", "done\n")
			check(first.Process.Signal(signal))
			first.exits(code)
			if signal == syscall.SIGTERM { // what it had read is saved, so the kubelet need not have it any more
				long.log.Rotate()
			}
			long.log.Print("between\n")
			between := s.begin("between", "one\n").fail("two\n")

			expect.Contains(t, s.watch().err.String(), "were missed unless they are already saved")
			between.isSaved("failed", "one\ntwo\n")
			long.awaitStream().fail("after\n").vanish().isSaved("failed", "before\nbetween\nafter\n")
		})
	}
}

func TestAWatchHoldsWhatItHasWhileS3IsDown(t *testing.T) {
	t.Parallel()
	s, s3 := newStudio(t), must(harness.StartS3(t.Context(), t.TempDir()))
	defer s3.Stop()
	var down atomic.Bool
	s.archive = "s3://" + harness.Bucket + "/watch"
	s.env = append(s3.Writer, "JOBSWEEP_ARCHIVE_ENDPOINT="+startS3Proxy(t, s3, func(*http.Request) bool { return down.Load() }))
	run := s.watch()
	down.Store(true)
	k := s.begin("job", "first\n", ttlOfZero).awaitStream().fail("last\n")
	logsText(run, "a log waits to be saved")
	k.vanish()
	down.Store(false)
	k.isSaved("failed", "first\nlast\n")
}

func TestAWatchAndPassesShareAnArchive(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	s.watch()
	var takes []take
	for i := range 8 {
		k := s.begin(fmt.Sprint("job-", i), "rotated away\n", ttlOfZero).awaitStream()
		k.log.Rotate()
		takes = append(takes, k)
	}
	ctx, stop := context.WithCancel(t.Context())
	var passes sync.WaitGroup
	passes.Go(func() {
		for ctx.Err() == nil {
			if run := s.sweep("--archive", s.archive, "--archive-when=finished", "--failed-after=0s", "--min-age=0s"); run.Run() != nil {
				t.Errorf("a pass failed: %s", &run.err)
			}
		}
	})
	defer passes.Wait()
	defer stop()
	for _, k := range takes {
		k.fail("last\n")
	}
	eventually(t, func() error {
		if left := s.jobs(); len(left) > 0 {
			return fmt.Errorf("no pass has deleted %v", left)
		}
		return nil
	})
	stop()
	for _, k := range takes {
		k.isSaved("failed", "rotated away\nlast\n")
	}
}

func TestAWatchInADryRunWritesNothing(t *testing.T) {
	t.Parallel()
	s := newStudio(t)
	s.archive = filepath.Join(s.archive, "new")
	run := s.watch("--dry-run")
	s.begin("job", "", ttlOfZero).fail("")
	logsText(run, `msg="would save"`)
	_, err := os.Stat(s.archive)
	expect.Same(t, "the archive does not exist", os.IsNotExist(err), true)
}

func TestALargeJobIsSavedOverSeveralShortPasses(t *testing.T) {
	t.Parallel()
	const pods = 60
	s, archive := newSpace(t, "resume"), t.TempDir()
	var downloads sync.Map
	s.kubelet(func(w http.ResponseWriter, r harness.LogRequest) {
		if !r.URL.Query().Has("tailLines") {
			count, _ := downloads.LoadOrStore(r.Pod, new(atomic.Int32))
			count.(*atomic.Int32).Add(1)
		}
		plainLogs(w, r)
	})
	job := s.job("large", fixture.Complete(longAgo))
	for i := range pods {
		s.pod(job, fmt.Sprint(i), fixture.OnNode(s.name), fixture.Ended(0, longAgo))
	}
	passes := 0
	for ; len(s.jobs()) > 0 && passes < pods; passes++ {
		_ = s.sweep("--archive", archive, "--timeout=4s", "--qps=20").Run() // all but the last run out of time
	}
	s.hasJobs()
	expect.Same(t, "it took several passes", passes > 1, true)
	first, _ := downloads.Load("large-0")
	expect.Same(t, "the first log is not downloaded in every pass", int(first.(*atomic.Int32).Load()) < passes, true)
}
