package archive_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/jobsweep/jobsweep/cleanup/internal/archive"
	"github.com/jobsweep/jobsweep/cleanup/internal/store"
	"github.com/jobsweep/jobsweep/internal/expect"
	f "github.com/jobsweep/jobsweep/internal/fixture"
	"github.com/jobsweep/jobsweep/policy"
)

var finished = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)

// cluster has one Job with one pod, which a test may take away, and its log.
type cluster struct {
	job          *batchv1.Job
	pod          *corev1.Pod
	log, missing string
}

func newCluster(namespace, name, log string) *cluster {
	job := f.Job(namespace, name, f.Complete(finished))
	return &cluster{job: job, pod: f.Pod(job, "a", f.OnNode("node"), f.Ended(0, finished)), log: log}
}

func (c *cluster) Job(context.Context, policy.Ref) (*batchv1.Job, error)   { return c.job, nil }
func (c *cluster) Pod(context.Context, policy.Ref) (*corev1.Pod, error)    { return c.pod, nil }
func (c *cluster) Orphan(context.Context, policy.Ref) (*corev1.Pod, error) { return c.pod, nil }

func (c *cluster) Log(_ context.Context, _ *corev1.Pod, _ string, _ bool, save func(io.Reader) error) (string, error) {
	if c.missing != "" {
		return c.missing, nil
	}
	return "", save(strings.NewReader(c.log))
}

func (c *cluster) save(t *testing.T, s store.Store) error {
	inventory := policy.NewInventory(policy.Policy{}, nil)
	inventory.AddJob(c.job)
	if c.pod != nil {
		inventory.AddPod(c.pod)
	}
	writer, err := archive.NewWriter(t.Context(), s, c, 1<<20)
	if err != nil {
		return err
	}
	return writer.Save(t.Context(), inventory.Decide(time.Now())[0], time.Now())
}

func open(t *testing.T, folder string) store.Store {
	s := expect.Must(store.Create(t.Context(), store.Place{Location: folder}))
	t.Cleanup(func() { expect.NoError(t, s.Close()) })
	return s
}

func savedLog(t *testing.T, s store.Store, name string) string {
	var log strings.Builder
	saved := expect.Must(archive.List(t.Context(), s, name)).Entries[0]
	expect.NoError(t, saved.CopyLog(t.Context(), s, &log, saved.Pods[0].Logs[0]))
	expect.Same(t, "the recorded size", saved.Pods[0].Logs[0].Bytes, int64(log.Len()))
	return log.String()
}

// crashing takes a number of files and no more.
type crashing struct {
	store.Store
	left int
}

func (c *crashing) Put(ctx context.Context, key string, content io.ReadSeeker) error {
	if c.left--; c.left < 0 {
		return errors.New("crashed")
	}
	return c.Store.Put(ctx, key, content)
}

func TestACrashAtAnyFileLeavesNoWholeEntryAndTheNextPassMendsIt(t *testing.T) {
	for files := range 5 { // the marker, the Job, the pod, its log and the entry
		s, c := open(t, t.TempDir()), newCluster("ns", "job", "all of it")
		expect.Error(t, c.save(t, &crashing{s, files}), "crashed")
		if files > 0 {
			contents := expect.Must(archive.List(t.Context(), s, ""))
			expect.Same(t, "whole entries", len(contents.Entries), 0)
			expect.Same(t, "incomplete ones", len(contents.Incomplete), min(files-1, 1))
		}
		expect.NoError(t, c.save(t, s))
		expect.Same(t, "log", savedLog(t, s, "job"), "all of it")
	}
}

func TestALogIsReplacedOnlyByALongerOne(t *testing.T) {
	for want, changes := range map[string][]func(*cluster){
		"the first":          {func(c *cluster) { c.log = "less" }, func(c *cluster) { c.missing = "rotated" }, func(c *cluster) { c.pod = nil }},
		"the first and more": {func(c *cluster) { c.log += " and more" }},
	} {
		for _, change := range changes {
			s, c := open(t, t.TempDir()), newCluster("ns", "job", "the first")
			expect.Error(t, c.save(t, &crashing{s, 4}), "crashed")
			change(c)
			expect.NoError(t, c.save(t, s))
			expect.Same(t, "log", savedLog(t, s, "job"), want)
		}
	}
}

func TestNamesCannotLeaveTheArchive(t *testing.T) {
	parent := t.TempDir()
	s := open(t, filepath.Join(parent, "archive"))
	for _, name := range []string{"..", "../../../escape", "/absolute", `..\windows`, strings.Repeat("x", 300)} {
		expect.NoError(t, newCluster(name, name, "log of "+name).save(t, s))
		expect.Same(t, "log", savedLog(t, s, name), "log of "+name)
	}
	expect.NoError(t, os.Symlink(parent, filepath.Join(parent, "archive", "link")))
	expect.Error(t, newCluster("link", "job", "").save(t, s), "cannot write")
	expect.Same(t, "files beside the archive", len(expect.Must(os.ReadDir(parent))), 1)
}

func TestAnArchiveOfALaterFormatIsNotWrittenTo(t *testing.T) {
	s := open(t, t.TempDir())
	expect.NoError(t, s.Put(t.Context(), "jobsweep-archive.json", strings.NewReader(`{"kind": "Archive", "formatVersion": 2}`)))
	expect.Error(t, newCluster("ns", "job", "").save(t, s), "upgrade jobsweep")
}
