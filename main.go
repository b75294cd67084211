// Jobsweep deletes finished Kubernetes Jobs by age, once it has worked out what really happened to each.
package main

import (
	"cmp"
	_ "embed"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	_ "time/tzdata" // for schedules, wherever the binary runs

	_ "k8s.io/client-go/plugin/pkg/client/auth" // OIDC, and advice for the providers that are gone
	"sigs.k8s.io/yaml"

	"github.com/jobsweep/jobsweep/cli"
)

// version replaces the chart's, if it is set with -ldflags "-X main.version=...".
var version string

// chartFile holds the one version of the chart, the binary and the image.
//
//go:embed charts/jobsweep/Chart.yaml
var chartFile []byte

func main() {
	if os.Getenv("GOGC") == "" {
		paceCollector()
	}
	var chart struct{ Version string }
	if err := yaml.Unmarshal(chartFile, &chart); err != nil {
		panic(err)
	}
	os.Exit(cli.Run(cmp.Or(version, chart.Version)))
}

// paceCollector sets GOGC anew after each collection, because no one value suits every cluster. A small heap
// may double, or collecting would slow the read. A large one may hardly grow, so that it fits a small pod.
func paceCollector() {
	const headroom, largeHeap, percentWhenLarge = 7 << 20, 68 << 20, 7
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	if live := sample[0].Value.Uint64(); live > largeHeap {
		debug.SetGCPercent(percentWhenLarge)
	} else {
		debug.SetGCPercent(int(100 * headroom / max(live, headroom)))
	}
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}
