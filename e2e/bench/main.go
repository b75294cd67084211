//go:build linux

// Bench measures jobsweep beside its baselines on real control planes, and prints
// the figures of docs/performance.md, each with its target. Arguments choose among the sections.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jobsweep/jobsweep/e2e/harness"
)

// bench is the programs under test, and a folder to work in.
type bench struct {
	ctx                     context.Context
	folder                  string
	small                   bool
	jobsweep, bare, measure string
	specimens               func() *specimens
	bigArchive, hugeArchive func() string
	loads                   int
	title                   string // of the table being printed
	missed                  []string
}

type section struct {
	name string
	run  func(*bench)
}

var sections = []section{
	{"read", (*bench).read}, {"scale", (*bench).scale}, {"dumps", (*bench).dumps}, {"policy", (*bench).policy},
	{"record", (*bench).record}, {"flood", (*bench).flood},
	{"idle", (*bench).idle}, {"lookup", (*bench).lookup}, {"log", (*bench).hugeLog}, {"delete", (*bench).delete},
	{"pods", (*bench).largeJob}, {"recent", (*bench).recentRuns}, {"cronjobs", (*bench).cronJobHealth},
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
	small := flag.Bool("small", false, "do a twentieth of the work, once, to see that the benchmark runs; the figures mean nothing")
	flag.Parse()
	if !run(choose(flag.Args()), *small) {
		os.Exit(1)
	}
}

func choose(names []string) (chosen []section) {
	var known []string
	for _, s := range sections {
		if known = append(known, s.name); len(names) == 0 || slices.Contains(names, s.name) {
			chosen = append(chosen, s)
		}
	}
	if slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(known, name) }) {
		log.Fatalf("usage: bench [-small] [SECTION...], where the sections are: %s", strings.Join(known, " "))
	}
	return chosen
}

// run reports whether every section could be measured. A missed target is a result, not a failure.
func run(chosen []section, small bool) bool {
	b := &bench{ctx: context.Background(), folder: must(os.MkdirTemp("", "jobsweep-bench-")), small: small}
	defer os.RemoveAll(b.folder)
	b.specimens, b.bigArchive, b.hugeArchive = sync.OnceValue(b.newSpecimens), sync.OnceValue(b.writeBigArchive), sync.OnceValue(b.writeHugeArchive)
	b.jobsweep = must(harness.Build("", b.folder))
	b.bare, b.measure = must(harness.Build("e2e/bench/bare", b.folder)), must(harness.Build("e2e/bench/measure", b.folder))
	fmt.Printf("Kubernetes %s, %s, %d cores. The stripped binary has %.0f MiB.\n",
		harness.Version(), runtime.Version(), runtime.NumCPU(), float64(must(os.Stat(b.jobsweep)).Size())/(1<<20))
	var broken []string
	for _, s := range chosen {
		if !b.runSection(s) {
			broken = append(broken, s.name)
		}
	}
	fmt.Printf("\nTargets missed: %d\n", len(b.missed))
	for _, target := range b.missed {
		fmt.Println("-", target)
	}
	if len(broken) > 0 {
		fmt.Println("Sections that could not be measured:", strings.Join(broken, " "))
	}
	return len(broken) == 0
}

// runSection lets the other sections go on after one has failed.
func (b *bench) runSection(s section) (ok bool) {
	defer func() {
		if failure := recover(); failure != nil {
			log.Printf("section %s failed: %v\n%s", s.name, failure, debug.Stack())
		}
	}()
	start := time.Now()
	s.run(b)
	log.Printf("section %s took %.0f s", s.name, time.Since(start).Seconds())
	return true
}

// size is an amount of work, which -small cuts.
func (b *bench) size(n int) int {
	if b.small {
		return max(n/20, 1)
	}
	return n
}

func (b *bench) newFolder() string { return must(os.MkdirTemp(b.folder, "")) }
