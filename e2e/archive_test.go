//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobsweep/jobsweep/e2e/harness"
	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

// kubelet serves logs for the node that is named after the namespace.
func (s space) kubelet(logs func(http.ResponseWriter, harness.LogRequest)) {
	server := must(plane.StartKubelet(s.t.Context(), s.name, logs))
	s.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
}

func plainLogs(w http.ResponseWriter, r harness.LogRequest) {
	fmt.Fprintf(w, "%s/%s previous=%v\n", r.Pod, r.Container, r.Previous)
}

// loggedJob is an oldJob whose pod ran on the namespace's node.
func (s space) loggedJob(name string, changes ...fixture.PodChange) *batchv1.Job {
	job := s.job(name, fixture.Complete(longAgo))
	s.pod(job, "a", append([]fixture.PodChange{fixture.OnNode(s.name), fixture.Ended(0, longAgo)}, changes...)...)
	return job
}

func TestArchiveToADirectory(t *testing.T) {
	t.Parallel()
	archive := filepath.Join(t.TempDir(), "new", "archive")
	s := archiveAndReadBack(t, archive, nil)

	entry := must(filepath.Glob(filepath.Join(archive, s.name, "broken", "*")))[0]
	expect.Contains(t, program(t, "zcat", filepath.Join(entry, "pods/broken-a/main.log.gz")).exits(0).out.String(), "broken-a/main")
	expect.Contains(t, tool(t, "kubectl", "label", "--local", "-f", filepath.Join(entry, "job.json"), "a=b", "-o", "name").exits(0).out.String(), "job.batch/broken")
	check(filepath.WalkDir(archive, func(path string, file fs.DirEntry, err error) error {
		if mode := must(file.Info()).Mode(); mode.Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, mode)
		}
		return err
	}))
}

func TestArchiveToS3(t *testing.T) {
	t.Parallel()
	s3 := must(harness.StartS3(t.Context(), t.TempDir()))
	defer s3.Stop()
	endpoint := "JOBSWEEP_ARCHIVE_ENDPOINT=" + s3.Endpoint
	s := archiveAndReadBack(t, "s3://"+harness.Bucket+"/cluster/a", append(s3.Writer, endpoint))

	s.loggedJob("unsaved")
	for location, env := range map[string][]string{
		"s3://" + harness.Bucket + "/read-only": s3.Reader,
		"s3://" + harness.Bucket + "/bad-key":   harness.AWSEnvironment("writer", "not-the-secret"),
	} {
		run := s.sweep("--archive", location).with(env...).with(endpoint).exits(1)
		expect.Contains(t, run.err.String(), "nothing was deleted")
		s.hasJobs("unsaved")
	}

	t.Run("a refused upload keeps that Job", func(t *testing.T) {
		s.loggedJob("saved")
		refusing := startS3Proxy(t, s3, func(r *http.Request) bool {
			return r.Method == http.MethodPut && strings.Contains(r.URL.Path, "unsaved-a/main")
		})
		r := s.sweep("--archive", "s3://"+harness.Bucket+"/refusing", "--archive-endpoint", refusing).with(s3.Writer...).exits(3).report()
		expect.Same(t, "fates", r.fates(), map[string]string{"saved": "deleted", "unsaved": "error"})
	})
}

// startS3Proxy passes requests on with their signed Host header, except those that it refuses.
func startS3Proxy(t *testing.T, s3 *harness.S3, refuse func(*http.Request) bool) string {
	server := httputil.NewSingleHostReverseProxy(must(url.Parse(s3.Endpoint)))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if refuse(r) {
			http.Error(w, "<Error><Code>QuotaExceeded</Code></Error>", http.StatusForbidden)
		} else {
			server.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func archiveAndReadBack(t *testing.T, location string, env []string) space {
	s := newSpace(t, "archive")
	s.kubelet(func(w http.ResponseWriter, r harness.LogRequest) {
		switch r.Pod {
		case "cleaned-up-a":
			fmt.Fprint(w, `failed to try resolving symlinks in path "/var/log/pods/a/0.log": lstat /var/log/pods/a/0.log: no such file or directory`)
		case "talkative-a":
			fmt.Fprint(w, strings.Repeat("the beginning\n", 200_000), "the end\n")
		default:
			plainLogs(w, r)
		}
	})
	broken := s.job("broken", fixture.Failed(batchv1.JobReasonBackoffLimitExceeded, longAgo))
	s.pod(broken, "a", fixture.OnNode(s.name), fixture.Exited("a-proxy", 0, longAgo), fixture.Ended(3, longAgo), fixture.Waiting("late", "ImagePullBackOff"),
		func(pod *corev1.Pod) {
			pod.Spec.InitContainers = []corev1.Container{{Name: "setup", Image: "example"}}
			pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "setup", State: fixture.Exit(0, longAgo)}}
			pod.Status.ContainerStatuses[1].RestartCount, pod.Status.ContainerStatuses[1].LastTerminationState = 1, fixture.Exit(1, longAgo)
		})
	for _, name := range []string{"cleaned-up", "talkative", "orphaned"} {
		s.loggedJob(name)
	}
	s.orphan("orphaned")
	s.loggedJob("node-gone", fixture.OnNode("no-such-node"))
	older := s.loggedJob("reused")
	sweep := func() report {
		return s.sweep("--archive", location, "--archive-log-limit=1Mi", "--orphan-pods-after=1d").with(env...).exits(0).report()
	}
	first := sweep()
	expect.Contains(t, fmt.Sprint(first.warnings("log-lost")), "2 Jobs", "/cleaned-up", "/node-gone")
	expect.Same(t, "results", first.Summary.Results, map[string]int{"deleted": 6})
	s.pod(s.job("reused", fixture.Complete(ago(2*day))), "newer", fixture.OnNode(s.name), fixture.Ended(0, ago(2*day)))
	sweep()
	s.hasJobs()

	read := func(args ...string) *command {
		return jobsweep(t, append(args, "-f", location)...).with("KUBECONFIG=" + os.DevNull).with(env...)
	}
	expect.Same(t, "archived", len(read("-o", "json").exits(0).report().Items), 7)
	expect.Contains(t, read("explain", "broken").exits(0).out.String(), "container main exited 3", "Archived:")
	for args, want := range map[string]string{
		"broken": "broken-a/main previous=false\n", "broken -p": "broken-a/main previous=true\n",
		"broken -c setup": "broken-a/setup previous=false\n", "broken -c a-proxy": "broken-a/a-proxy previous=false\n",
		"orphaned-a": "orphaned-a/main previous=false\n", "reused": "reused-newer/main previous=false\n",
		"reused --uid " + string(older.UID): "reused-a/main previous=false\n",
	} {
		expect.Same(t, "logs "+args, read(strings.Fields("logs "+args)...).exits(0).out.String(), want)
	}
	expect.Contains(t, read("logs", "reused").exits(0).err.String(), string(older.UID))
	for args, why := range map[string]string{"broken -c late": "never started", "cleaned-up": "no such file", "node-gone": "node is gone"} {
		expect.Contains(t, read(strings.Fields("logs "+args)...).exits(1).err.String(), why)
	}
	cut := read("logs", "talkative").exits(0)
	expect.Same(t, "length of the cut log", len(cut.out.String()), 1<<20)
	expect.Same(t, "its end is kept", strings.HasSuffix(cut.out.String(), "the beginning\nthe end\n"), true)
	expect.Contains(t, cut.err.String(), fmt.Sprintf("first %d bytes were cut", 200_000*14+8-1<<20))
	return s
}

func TestALogThatCannotBeReadForNowKeepsItsJob(t *testing.T) {
	t.Parallel()
	s, archive := newSpace(t, "logs"), t.TempDir()
	var mended atomic.Bool
	s.kubelet(func(w http.ResponseWriter, r harness.LogRequest) {
		switch {
		case mended.Load() || r.Pod == "fine-a":
			plainLogs(w, r)
		case r.Pod == "no-runtime-a":
			fmt.Fprint(w, "unable to retrieve container logs for containerd://1234")
		case r.Pod == "starting-a":
			http.Error(w, `pod "starting-a" does not exist`, http.StatusNotFound)
		case r.Pod == "terminated-a":
			http.Error(w, `container "main" in pod "terminated-a" is terminated`, http.StatusBadRequest)
		case r.Pod == "erring-a":
			http.Error(w, "the runtime is restarting", http.StatusInternalServerError)
		case r.Pod == "torn-a" && r.URL.Query().Has("tailLines"):
			fmt.Fprintln(w, "the second half")
		case r.Pod == "torn-a": // the API server passes this on as a log that has ended
			fmt.Fprintln(w, "the first half")
			check(http.NewResponseController(w).Flush())
			panic(http.ErrAbortHandler)
		default:
			<-r.Context().Done()
		}
	})
	for _, name := range []string{"erring", "fine", "hanging", "no-runtime", "starting", "terminated", "torn"} {
		s.loggedJob(name)
	}
	r := s.sweep("--archive", archive, "--request-timeout=2s").exits(3).report()
	expect.Same(t, "fates", r.fates(), map[string]string{
		"erring": "error", "fine": "deleted", "hanging": "error", "torn": "error",
		"no-runtime": "not-attempted", "starting": "not-attempted", "terminated": "not-attempted",
	})
	expect.Contains(t, fmt.Sprint(r.warnings("log-unavailable")), "3 Jobs")
	expect.Same(t, "warnings of incomplete entries", len(jobsweep(t, "-f", archive, "-o", "json").exits(0).report().warnings("archive-incomplete")), 1)

	mended.Store(true)
	expect.Contains(t, s.sweep("--archive", archive, s.user("list get delete", "list get")).exits(3).err.String(), "missing permission to get pods/log")
	s.sweep("--archive", archive).exits(0)
	s.hasJobs()
	expect.Same(t, "warnings", len(jobsweep(t, "-f", archive, "-o", "json").exits(0).report().Warnings), 0)
}

func TestAnArchiveThatCannotTakeAFileKeepsThatJob(t *testing.T) {
	t.Parallel()
	s, archive, incompressible := newSpace(t, "full"), t.TempDir(), make([]byte, 200<<10)
	must(rand.Read(incompressible))
	s.kubelet(func(w http.ResponseWriter, r harness.LogRequest) {
		if r.Pod == "big-a" {
			must(w.Write(incompressible))
		}
	})
	s.loggedJob("big")
	s.loggedJob("small")
	blocked := filepath.Join(archive, "file")
	check(os.WriteFile(blocked, nil, 0o600))
	s.sweep("--archive", filepath.Join(blocked, "archive")).exits(1)
	s.hasJobs("big", "small")

	// A limit on file size fails a write halfway, as a full disk does, and needs no privileges.
	limited := program(t, "sh", "-c", `ulimit -f 100; trap "" XFSZ; exec "$@"`, "sh", binary, "-n", s.name, "-o", "json", "--archive", archive).exits(3)
	expect.Same(t, "fates", limited.report().fates(), map[string]string{"big": "error", "small": "deleted"})
	s.hasJobs("big")
}

func TestAJobThatChangesWhileItIsArchivedIsSavedAgain(t *testing.T) {
	t.Parallel()
	s, archive := newSpace(t, "version"), t.TempDir()
	var requests atomic.Int32
	s.kubelet(func(w http.ResponseWriter, r harness.LogRequest) {
		if n := requests.Add(1); n == 1 {
			s.patchJob("old", `{"metadata": {"labels": {"added": "meanwhile"}}}`)
		} else if n > 2 {
			t.Error("the log was fetched again")
		}
		plainLogs(w, r)
	})
	job := s.loggedJob("old")
	expect.Same(t, "first pass", s.sweep("--archive", archive).exits(0).report().fates(), map[string]string{"old": "changed"})
	version := must(plane.Admin.BatchV1().Jobs(s.name).Get(t.Context(), "old", metav1.GetOptions{})).ResourceVersion
	s.sweep("--archive", archive).exits(0)
	saved := must(os.ReadFile(filepath.Join(archive, s.name, "old", string(job.UID), "job.json")))
	expect.Contains(t, string(saved), "meanwhile", fmt.Sprintf(`"resourceVersion": %q`, version))
	expect.Same(t, "the log", jobsweep(t, "logs", "old", "-f", archive).exits(0).out.String(), "old-a/main previous=false\n")
}

func TestKilledMidArchiveEveryDeletedJobHasAWholeEntry(t *testing.T) {
	t.Parallel()
	const jobs = 40
	s, archive := newSpace(t, "crash"), t.TempDir()
	var victim atomic.Pointer[os.Process]
	var requests atomic.Int32
	s.kubelet(func(w http.ResponseWriter, r harness.LogRequest) {
		plainLogs(w, r)
		if process := victim.Load(); process != nil && requests.Add(1)%24 == 0 {
			_ = process.Signal(syscall.SIGKILL) // it may be dead already
		}
	})
	for i := range jobs {
		s.loggedJob(fmt.Sprint("old-", i))
	}
	everyDeletedJobIsWhole := func() {
		left := s.jobs()
		for i := range jobs {
			if name := fmt.Sprint("old-", i); !slices.Contains(left, name) {
				expect.Same(t, "log of "+name, jobsweep(t, "logs", name, "-f", archive).exits(0).out.String(), name+"-a/main previous=false\n")
			}
		}
	}
	for range 3 {
		run := s.sweep("--archive", archive, "--concurrency=4").start()
		victim.Store(run.Process)
		run.exits(-1)
		everyDeletedJobIsWhole()
	}
	if left := len(s.jobs()); left == 0 || left == jobs {
		t.Fatalf("%d Jobs are left, so it was not killed midway", left)
	}
	expect.Same(t, "warnings of incomplete entries", len(jobsweep(t, "-f", archive, "-o", "json").exits(0).report().warnings("archive-incomplete")), 1)

	victim.Store(nil)
	one, two := s.sweep("--archive", archive).start(), s.sweep("--archive", archive).start()
	one.exits(0)
	two.exits(0)
	s.hasJobs()
	everyDeletedJobIsWhole()
	expect.Same(t, "warnings", len(jobsweep(t, "-f", archive, "-o", "json").exits(0).report().Warnings), 0)
}
