//go:build linux

// Bench measures jobsweep beside its baselines on real control planes, and
// prints the figures of docs/performance.md. Arguments choose among the parts
// read, scale, delete and archive.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/jobsweep/jobsweep/e2e/harness"
)

// bench is the programs under test, and a folder to work in.
type bench struct {
	ctx                     context.Context
	folder                  string
	jobsweep, bare, measure string
}

// must panics, so that the deferred calls stop the servers. A measurement with an error in it is worthless.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func main() {
	all, chosen := []string{"read", "scale", "delete", "archive"}, os.Args[1:]
	if len(chosen) == 0 {
		chosen = all
	}
	if slices.ContainsFunc(chosen, func(part string) bool { return !slices.Contains(all, part) }) {
		log.Fatalf("the parts are %v", all)
	}
	b := &bench{ctx: context.Background(), folder: must(os.MkdirTemp("", "jobsweep-bench-"))}
	defer os.RemoveAll(b.folder)
	b.jobsweep = must(harness.Build("", b.folder))
	b.bare, b.measure = must(harness.Build("e2e/bench/bare", b.folder)), must(harness.Build("e2e/bench/measure", b.folder))
	fmt.Printf("Kubernetes %s, %s, %d cores. The stripped binary has %.0f MiB.\n",
		harness.Version(), runtime.Version(), runtime.NumCPU(), float64(must(os.Stat(b.jobsweep)).Size())/(1<<20))
	for _, part := range chosen {
		b.onNewPlane(map[string]func(*harness.ControlPlane){"read": b.read, "scale": b.scale, "delete": b.delete, "archive": b.archive}[part])
	}
}

func (b *bench) onNewPlane(part func(*harness.ControlPlane)) {
	plane := must(harness.StartControlPlane(filepath.Join(must(os.MkdirTemp(b.folder, "")), "plane")))
	defer plane.Stop()
	part(plane)
}
