//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/jobsweep/jobsweep/e2e/harness"
)

func (b *bench) read(plane *harness.ControlPlane) {
	const jobs = 10_000
	b.loadBystanders(plane, jobs)
	b.loadJobs(plane, jobs)
	admin, kubectl := kubeconfig(plane.Kubeconfig), must(harness.Program("kubectl"))

	runs := alternate(5,
		func() sample { return b.sweep(admin, jobs, "--dry-run") },
		func() sample { return b.run(admin, b.bare) },
		func() sample { return b.run(admin, kubectl, "get", "jobs", "-A", "-o", "json") })
	proxy := must(plane.StartProxy(nil))
	defer proxy.Close()
	b.sweep(kubeconfig(proxy.Kubeconfig), jobs, "--dry-run")
	heading("Read 10,000 Jobs among 20,000 pods")
	row("`jobsweep -A --dry-run -o json`", runs[0], ratio(runs[0], runs[1], "the bare client"), fmt.Sprint(len(proxy.Requests()), " requests"))
	row("bare client", runs[1])
	row("`kubectl get jobs -A -o json`", runs[2], "no pods")

	heading("Dry run of a dump")
	for _, format := range []string{"json", "yaml"} {
		dump := func(selector string, n int) func() sample {
			path := filepath.Join(b.folder, fmt.Sprint(n, ".", format))
			b.run(admin, kubectl, "get", "jobs,pods", "-A", "-o", format, "-l", "app.kubernetes.io/name=report"+selector)
			check(os.Rename(b.output(), path))
			return func() sample { return b.sweep(nil, n, "-f", path) }
		}
		growth("1,000 Jobs and their pods as "+format, "10,000", dump(",tenth=0", jobs/10), dump("", jobs))
	}
}

// growth compares some work with ten times as much.
func growth(small, large string, once, tenfold func() sample) {
	runs := alternate(3, once, tenfold)
	row(small, runs[0])
	row("the same with "+large, runs[1], ratio(runs[1], runs[0], "as long"))
}
