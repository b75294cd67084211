//go:build linux

package main

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobsweep/jobsweep/e2e/harness"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

const (
	jobsPerSecond = 20
	jobRunsFor    = 2 * time.Second
	// A Job that has no entry this long after it ended is no longer timed.
	entryPatience = 30 * time.Second
)

// churn plays the controllers and the kubelet for Jobs that come and go. It deletes each Job and its pod the
// moment that the TTL is up. Kubernetes' own controllers are too slow for this rate, and would give the recorder longer.
type churn struct {
	*bench
	plane   *harness.ControlPlane
	logs    *harness.LogServer
	archive string
	ttl     int32
}

func (b *bench) record() {
	jobs, plane, logs := b.size(2000), b.newPlane(), new(harness.LogServer)
	defer plane.Stop()
	kubelet := must(plane.StartKubelet(b.ctx, "node-1", logs.Serve))
	defer kubelet.Close()
	defer kubelet.CloseClientConnections()
	b.specimens()
	b.heading("Record %d Jobs that end at %d a second; the time is the 99th percentile from ending to entry.json", jobs, jobsPerSecond)
	for _, ttl := range []int32{5, 0} {
		churn{b, plane, logs, b.newFolder(), ttl}.measure(jobs)
	}
}

func (c churn) measure(jobs int) {
	r := c.startRecorder(c.plane.Kubeconfig, c.archive)
	defer r.stop()
	ends, delays, start := make([]time.Time, jobs), make([]time.Duration, jobs), time.Now()
	each(jobs, jobs, func(i int) {
		time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / jobsPerSecond)))
		ends[i], delays[i] = c.runJob(c.nth(i))
	})
	_ = harness.Eventually(entryPatience, func() error { return c.caughtUp(r) }) // if it has not, the counts show it
	var records, logs float64
	for i := range jobs {
		p := c.nth(i)
		if entry := readEntry(p.entryFolder(c.archive)); entry.succeeded() {
			records++
			if entry.log() == firstLines(p)+lastLine {
				logs++
			}
		}
	}
	slices.Sort(delays)
	run := series{{took: delays[(jobs*99+99)/100-1], mib: r.peakMiB()}}
	records, logs = 100*records/float64(jobs), 100*logs/float64(jobs)
	notes := []string{number(records) + " % of records", number(logs) + " % of logs whole"}
	if c.ttl > 0 {
		notes = []string{c.atLeast(records, 100, "% of records"), c.atLeast(logs, 100, "% of logs whole"), c.atMost(run.median(), 2, "s")}
	}
	rate := float64(jobs-1) / slices.MaxFunc(ends, time.Time.Compare).Sub(slices.MinFunc(ends, time.Time.Compare)).Seconds()
	row(fmt.Sprintf("a TTL of %d s", c.ttl), run, append(notes, fmt.Sprintf("median %.2f s", delays[jobs/2].Seconds()), fmt.Sprintf("%.1f Jobs ended a second", rate))...)
}

func (c churn) nth(i int) pair {
	p := c.specimens().running.copyAs(fmt.Sprint("ttl", c.ttl), i)
	p.job.Spec.TTLSecondsAfterFinished = &c.ttl
	return p
}

func firstLines(p pair) string { return strings.Repeat(p.job.Name+" is at work\n", 100) }

const lastLine = "done\n"

// runJob returns when the Job ended, and how long its entry then took.
func (c churn) runJob(p pair) (ended time.Time, delay time.Duration) {
	now := metav1.Now()
	p.job.CreationTimestamp, p.pod.CreationTimestamp, p.job.Status.StartTime, p.job.Status.Active = now, now, &now, 1
	fixture.Running("main", now.Time)(p.pod)
	log := c.logs.Start(p.pod.Namespace, p.pod.Name, "main").Print(firstLines(p))
	check(c.plane.Store(c.ctx, p.job, p.pod))
	time.Sleep(jobRunsFor)

	ended = time.Now()
	log.Print(lastLine).End()
	p.end(ended)
	check(c.plane.Store(c.ctx, p.pod))
	check(c.plane.Store(c.ctx, p.job))
	recorded := make(chan time.Duration, 1)
	go func() {
		for !readEntry(p.entryFolder(c.archive)).succeeded() && time.Since(ended) < entryPatience {
			time.Sleep(max(20*time.Millisecond, time.Since(ended)/20))
		}
		recorded <- time.Since(ended)
	}()

	time.Sleep(time.Duration(c.ttl) * time.Second)
	check(c.plane.Admin.BatchV1().Jobs(p.job.Namespace).Delete(c.ctx, p.job.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
	check(c.plane.Admin.CoreV1().Pods(p.pod.Namespace).Delete(c.ctx, p.pod.Name, metav1.DeleteOptions{}))
	c.logs.RemovePod(p.pod.Namespace, p.pod.Name)
	return ended, <-recorded
}

// entry is an entry.json as another program would read it.
type entry struct {
	folder   string
	Decision struct{ State string }
	Pods     []struct{ Logs []struct{ File string } }
}

// readEntry returns an empty entry if there is none yet.
func readEntry(folder string) entry {
	e := entry{folder: folder}
	if data, err := os.ReadFile(filepath.Join(folder, "entry.json")); err == nil {
		check(json.Unmarshal(data, &e))
	}
	return e
}

func (e entry) succeeded() bool { return e.Decision.State == "succeeded" }

func (e entry) log() string {
	if len(e.Pods) == 0 || len(e.Pods[0].Logs) == 0 || e.Pods[0].Logs[0].File == "" {
		return ""
	}
	file := must(os.Open(filepath.Join(e.folder, e.Pods[0].Logs[0].File)))
	defer file.Close()
	return string(must(io.ReadAll(must(gzip.NewReader(file)))))
}
