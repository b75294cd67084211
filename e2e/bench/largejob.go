//go:build linux

package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/jobsweep/jobsweep/e2e/harness"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

// largeJob counts the S3 requests with which a watch saves 30 more pods of a running Job, whose logs it follows.
func (b *bench) largeJob() {
	b.heading("Save 30 more pods of a Job to S3, which end at 3 a second")
	few, many := b.saveMorePods(10), b.saveMorePods(b.size(3000))
	row("the two compared", series{{}}, b.atMost(many/few, 2, "times the requests"))
}

func (b *bench) saveMorePods(saved int) (requests float64) {
	const more = 30
	plane, logs, s3 := b.newPlane(), new(harness.LogServer), startS3Server(map[string]s3Object{})
	defer plane.Stop()
	defer s3.Close()
	kubelet := must(plane.StartKubelet(b.ctx, "node-1", logs.Serve))
	defer kubelet.Close()
	defer kubelet.CloseClientConnections()
	running := b.specimens().running.copyAs("large", 0)
	running.job.Spec.ActiveDeadlineSeconds = new(int64(1e9))
	check(plane.Store(b.ctx, running.job))
	runPod := func(i int, runsFor time.Duration) {
		pod := running.pod.DeepCopy()
		pod.Name = fmt.Sprint(running.job.Name, "-", i)
		pod.UID = uid(pod.Name)
		log := logs.Start(pod.Namespace, pod.Name, "main").Print(archivedLog)
		if runsFor > 0 {
			fixture.Running("main", time.Now())(pod)
			check(plane.Store(b.ctx, pod))
			time.Sleep(runsFor)
		}
		log.End()
		fixture.Ended(0, time.Now())(pod)
		check(plane.Store(b.ctx, pod))
	}
	each(saved, 4, func(i int) { runPod(i, 0) })
	r := b.startRecorder(plane.Kubeconfig, s3Archive, append(s3.environment(), "JOBSWEEP_QPS=0")...)
	defer r.stop()
	awaitEntry := func(pods int) {
		check(harness.Eventually(10*time.Minute, func() error {
			if got := strings.Count(s3.content(running.entryFolder("")+"/entry.json"), `.log.gz",`+"\n"); got < pods {
				return fmt.Errorf("the entry has %d logs, want %d", got, pods)
			}
			return b.caughtUp(r)
		}))
	}
	awaitEntry(saved)
	before, start := s3.requests.Load(), time.Now()
	each(more, more, func(i int) {
		time.Sleep(time.Duration(i) * time.Second / 3)
		runPod(saved+i, time.Second)
	})
	awaitEntry(saved + more)
	requests = float64(s3.requests.Load() - before)
	errors := strings.Count(string(must(os.ReadFile(r.log))), "level=ERROR")
	row(fmt.Sprintf("beside %d saved pods", saved), series{{took: time.Since(start), mib: r.peakMiB()}},
		number(requests)+" requests", b.atMost(float64(errors), 0, "errors logged"))
	return requests
}
