//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jobsweep/jobsweep/internal/expect"
)

// signalAt sends a signal while the nth delete of a Job is in flight.
func signalAt(t *testing.T, run *command, n int32, signal os.Signal) *atomic.Int32 {
	var deletes atomic.Int32
	started := make(chan struct{})
	run.through(startProxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if isJobDelete(r) && deletes.Add(1) == n {
			<-started
			check(run.Process.Signal(signal))
			time.Sleep(time.Second)
		}
		server.ServeHTTP(w, r)
	})).start()
	close(started)
	return &deletes
}

func TestASignalFinishesWhatIsInFlightAndStartsNothing(t *testing.T) {
	t.Parallel()
	for signal, code := range map[syscall.Signal]int{syscall.SIGTERM: 143, syscall.SIGINT: 130} {
		t.Run(signal.String(), func(t *testing.T) {
			s := newSpace(t, "signal")
			s.oldJobs(6)
			run := s.sweep("--concurrency=1")
			deletes := signalAt(t, run, 3, signal)
			r := run.exits(code).report()
			expect.Same(t, "interrupted", r.Interrupted, true)
			expect.Same(t, "results", r.Summary.Results, map[string]int{"deleted": 3, "not-attempted": 3})
			expect.Same(t, "deletes sent", deletes.Load(), 3)
			s.hasJobs("old-003", "old-004", "old-005")
			expect.Same(t, "pods", s.pods(), []string{"old-003-a", "old-004-a", "old-005-a"})
		})
	}
}

func TestATimeoutGivesATruePartialReport(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "timeout")
	s.oldJobs(30)
	run := s.sweep("--timeout=6s", "--qps=4", "--concurrency=2").exits(3)
	expect.Contains(t, run.err.String(), "--timeout")
	s.agreesWith(run.report())
	if results := run.report().Summary.Results; results["deleted"] == 0 || results["not-attempted"] == 0 {
		t.Errorf("it did not stop mid-sweep: %v", results)
	}
	s.sweep().exits(0)
	s.hasJobs()
}

func TestAfterSIGKILLTheCollectorAndTheNextPassFinish(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "killed")
	s.oldJobs(20)
	run := s.sweep("--concurrency=4")
	signalAt(t, run, 8, syscall.SIGKILL)
	run.exits(-1)
	if n := len(s.jobs()); n == 0 || n == 20 {
		t.Fatalf("%d Jobs are left, so it was not killed mid-sweep", n)
	}
	s.sweep().exits(0)
	s.hasJobs()
	s.comesToHavePods()
}

func TestTwoCopiesAtOnceDoNoHarm(t *testing.T) {
	t.Parallel()
	s := newSpace(t, "twice")
	s.oldJobs(40)
	s.job("running")
	// Hold every delete until both copies have made their plans.
	var plans atomic.Int32
	planned := make(chan struct{})
	proxy := startProxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodDelete {
			<-planned
		}
		server.ServeHTTP(w, r)
		if r.URL.Path == "/apis/batch/v1/namespaces/"+s.name+"/cronjobs" && plans.Add(1) == 2 {
			close(planned)
		}
	})
	one, two := s.sweep().through(proxy).start(), s.sweep().through(proxy).start()
	a, b := one.exits(0).report().Summary.Results, two.exits(0).report().Summary.Results
	expect.Same(t, "deleted, and found gone, between them", []int{a["deleted"] + b["deleted"], a["gone"] + b["gone"]}, []int{40, 40})
	s.hasJobs("running")
	s.comesToHavePods()
}
