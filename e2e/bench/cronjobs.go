//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobsweep/jobsweep/e2e/harness"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

// cronJobHealth judges the CronJobs of the huge archive. The cluster has one run of each.
func (b *bench) cronJobHealth() {
	const readOfEach = 10
	archive, plane := b.hugeArchive(), b.newPlane()
	defer plane.Stop()
	run := func(i int) pair {
		p := b.specimens().succeeded.copyAs("hourly", i)
		p.job.Name, _ = hourlyRun(i)
		p.job.UID = uid(p.job.Name)
		p.pod.OwnerReferences[0].Name, p.pod.OwnerReferences[0].UID = p.job.Name, p.job.UID
		fixture.OwnedBy("batch/v1", "CronJob", hourlyCronJob(i), uid(hourlyCronJob(i)))(p.job)
		return p
	}
	b.load(plane, cronJobs, func(i int) []harness.Object {
		p := run(i)
		return []harness.Object{p.job, p.pod}
	})
	each(cronJobs, 4, func(i int) {
		check(plane.Store(b.ctx, &batchv1.CronJob{
			TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "CronJob"},
			ObjectMeta: metav1.ObjectMeta{
				Namespace: namespace(i), Name: hourlyCronJob(i), UID: uid(hourlyCronJob(i)),
				CreationTimestamp: metav1.NewTime(finished.Add(-2000 * time.Hour)),
			},
			Spec: batchv1.CronJobSpec{Schedule: "@hourly", JobTemplate: batchv1.JobTemplateSpec{Spec: run(i).job.Spec}},
		}))
	})
	first := run(0)
	entry := readSavedEntry(b.saveWithJobsweep(first), first).files["entry.json"]
	each(readOfEach*cronJobs, 4, func(i int) {
		p := run(i)
		content := strings.ReplaceAll(first.renameTo(p, entry), "CronJob/"+hourlyCronJob(0), "CronJob/"+hourlyCronJob(i))
		check(os.WriteFile(filepath.Join(p.entryFolder(archive), "entry.json"), []byte(content), 0o600))
	})
	ask := func(runs int, args ...string) func() sample {
		return func() sample {
			s := b.run(kubeconfig(plane.Kubeconfig), append([]string{b.jobsweep, "cronjobs", "-A", "-o", "json"}, args...)...)
			strip := fmt.Sprintf(`"recent": %q`, strings.Repeat(".", runs))
			if found := strings.Count(string(must(os.ReadFile(b.output()))), strip); found != cronJobs {
				panic(fmt.Sprintf("%d CronJobs have %s, want %d", found, strip, cronJobs))
			}
			return s
		}
	}
	runs := b.alternate(5, ask(readOfEach, "--archive", archive), ask(1))
	b.heading("`jobsweep cronjobs -A` over %d CronJobs", cronJobs)
	row(fmt.Sprintf("with an archive of %d entries", b.size(hugeArchiveEntries)), runs[0],
		b.atMost(runs[0].median()-runs[1].median(), 3, "s more"), b.fits(runs[0], 128))
	row("with no archive", runs[1])
}
