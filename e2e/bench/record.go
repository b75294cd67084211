//go:build linux

package main

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	corev1 "k8s.io/api/core/v1"

	"github.com/jobsweep/jobsweep/e2e/harness"
	"github.com/jobsweep/jobsweep/e2e/model"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

const (
	jobRunsFor = 2 * time.Second
	// A Job that has no entry this long after it ended is no longer timed.
	entryPatience = 30 * time.Second
)

// churn plays the controllers and the kubelet for Jobs that come and go. It deletes each Job and its pod the
// moment that the TTL is up. Kubernetes' own controllers are too slow for this rate, and would give the recorder longer.
type churn struct {
	*bench
	api       churnServer
	config    string
	logs      *harness.LogServer
	archive   string
	ttl       int32
	perSecond int
	// nodes is how many nodes the pods are spread over.
	nodes int
}

// churnServer is an API server that objects are written straight into.
type churnServer struct {
	create, update, remove func(model.Object)
}

func (b *bench) record() {
	jobs, plane, logs := b.size(2000), b.newPlane(), new(harness.LogServer)
	defer plane.Stop()
	const nodes, perSecond = 5, 20
	for i := range nodes {
		kubelet := must(plane.StartKubelet(b.ctx, nodeName(i), logs.Serve))
		defer kubelet.Close()
		defer kubelet.CloseClientConnections()
	}
	store := func(object model.Object) { check(plane.Store(b.ctx, object)) }
	api := churnServer{store, store, func(object model.Object) {
		options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
		remove := plane.Admin.BatchV1().Jobs(object.GetNamespace()).Delete
		if _, isPod := object.(*corev1.Pod); isPod {
			remove = plane.Admin.CoreV1().Pods(object.GetNamespace()).Delete
		}
		check(remove(b.ctx, object.GetName(), options))
	}}
	b.specimens()
	b.heading("Record %d Jobs that end at %d a second; the time is the 99th percentile from ending to entry.json", jobs, perSecond)
	for _, ttl := range []int32{5, 0} {
		churn{b, api, plane.Kubeconfig, logs, b.newFolder(), ttl, perSecond, nodes}.measure(jobs)
	}
}

// flood is record at rates that need the API server in memory.
func (b *bench) flood() {
	b.specimens()
	b.heading("Record Jobs for 50 s, from a model server; the time is the 99th percentile from ending to entry.json")
	for _, perSecond := range floodRates {
		logs := new(harness.LogServer)
		api := &model.APIServer{Kubelet: func(_ string, w http.ResponseWriter, r harness.LogRequest) { logs.Serve(w, r) }}
		for i := range namespaces {
			object := fixture.Namespace(namespace(i))
			object.APIVersion, object.Kind = "v1", "Namespace"
			api.Create(object)
		}
		server := httptest.NewUnstartedServer(api)
		server.EnableHTTP2 = true
		server.StartTLS()
		config := filepath.Join(b.newFolder(), "kubeconfig")
		check(os.WriteFile(config, fmt.Appendf(nil, `{clusters: [{name: a, cluster: {server: %q, insecure-skip-tls-verify: true}}],
  users: [{name: a, user: {token: a}}], contexts: [{name: a, context: {cluster: a, user: a}}], current-context: a}`, server.URL), 0o600))
		churn{b, churnServer{api.Create, api.Update, api.Delete}, config, logs, b.newFolder(), 0, perSecond, 50}.
			measure(b.size(50*perSecond), "JOBSWEEP_QPS=0", "JOBSWEEP_WATCH_STREAMS=1000")
		server.CloseClientConnections()
		server.Close()
	}
}

var floodRates = []int{100, 200}

func nodeName(i int) string { return fmt.Sprint("node-", i+1) }

func (c churn) measure(jobs int, env ...string) {
	r := c.startRecorder(c.config, c.archive, env...)
	defer r.stop()
	ends, delays, start := make([]time.Time, jobs), make([]time.Duration, jobs), time.Now()
	var running sync.WaitGroup
	for i := range jobs {
		time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / time.Duration(c.perSecond))))
		running.Go(func() { ends[i] = c.runJob(c.nth(i)) })
	}
	running.Wait()
	_ = harness.Eventually(entryPatience, func() error { return c.caughtUp(r) }) // if it has not, the counts show it
	var records, logs float64
	for i := range jobs {
		p := c.nth(i)
		delays[i] = entryPatience
		if entry := readEntry(p.entryFolder(c.archive)); entry.succeeded() {
			records, delays[i] = records+1, entry.written.Sub(ends[i])
			if entry.log() == firstLines(p)+lastLine {
				logs++
			}
		}
	}
	slices.Sort(delays)
	run := series{{took: delays[(jobs*99+99)/100-1], mib: r.peakMiB()}}
	records, logs = 100*records/float64(jobs), 100*logs/float64(jobs)
	notes := []string{
		c.atLeast(records, 100, "% of records"), c.atLeast(logs, 100, "% of logs"), c.atMost(run.median(), 2, "s"), c.fits(run, 128),
		fmt.Sprintf("%.1f ms of processor time for each pod", r.processorTime().Seconds()*1000/float64(jobs)),
	}
	rate := float64(jobs-1) / slices.MaxFunc(ends, time.Time.Compare).Sub(slices.MinFunc(ends, time.Time.Compare)).Seconds()
	row(fmt.Sprintf("%d at %d a second, with a TTL of %d s", jobs, c.perSecond, c.ttl), run, append(notes, fmt.Sprintf("median %.2f s", delays[jobs/2].Seconds()), fmt.Sprintf("%.1f Jobs ended a second", rate))...)
}

func (c churn) nth(i int) pair {
	p := c.specimens().running.copyAs(fmt.Sprint("ttl", c.ttl), i)
	p.job.Spec.TTLSecondsAfterFinished, p.pod.Spec.NodeName = &c.ttl, nodeName(i%c.nodes)
	return p
}

func firstLines(p pair) string { return strings.Repeat(p.job.Name+" is at work\n", 100) }

const lastLine = "done\n"

// runJob returns when the Job ended.
func (c churn) runJob(p pair) (ended time.Time) {
	now := metav1.Now()
	p.job.CreationTimestamp, p.pod.CreationTimestamp, p.job.Status.StartTime, p.job.Status.Active = now, now, &now, 1
	fixture.Running("main", now.Time)(p.pod)
	log := c.logs.Start(p.pod.Namespace, p.pod.Name, "main").Print(firstLines(p))
	c.api.create(p.job)
	c.api.create(p.pod)
	time.Sleep(jobRunsFor)

	ended = time.Now()
	log.Print(lastLine).End()
	p.end(ended)
	c.api.update(p.pod)
	c.api.update(p.job)

	time.Sleep(time.Duration(c.ttl) * time.Second)
	c.api.remove(p.job)
	c.api.remove(p.pod)
	c.logs.RemovePod(p.pod.Namespace, p.pod.Name)
	return ended
}

// entry is an entry.json as another program would read it.
type entry struct {
	folder string
	// written is when it was last replaced.
	written  time.Time
	Decision struct{ State string }
	Pods     []struct{ Logs []struct{ File string } }
}

// readEntry returns an empty entry if there is none yet.
func readEntry(folder string) entry {
	e := entry{folder: folder}
	if data, err := os.ReadFile(filepath.Join(folder, "entry.json")); err == nil {
		check(json.Unmarshal(data, &e))
		e.written = must(os.Stat(filepath.Join(folder, "entry.json"))).ModTime()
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
