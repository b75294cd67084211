//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// sample is one run of a program.
type sample struct {
	took time.Duration
	mib  float64
	// cpu is the program's own processor time, and machine that of everything that ran meanwhile.
	cpu, machine time.Duration
}

// machineTime is the processor time that all programs have used since the machine started.
func machineTime() time.Duration {
	const tick = 10 * time.Millisecond
	var user, nice, system, idle, waiting, irq, softIRQ int64
	must(fmt.Sscanf(string(must(os.ReadFile("/proc/stat"))), "cpu %d %d %d %d %d %d %d", &user, &nice, &system, &idle, &waiting, &irq, &softIRQ))
	return time.Duration(user+nice+system+irq+softIRQ) * tick
}

// run measures a command with only the given environment. Its stdout goes to b.output().
func (b *bench) run(env []string, command ...string) sample {
	result, out := filepath.Join(b.folder, "sample"), must(os.Create(b.output()))
	defer out.Close()
	var stderr strings.Builder
	c := exec.CommandContext(b.ctx, b.measure, append([]string{result}, command...)...)
	c.Env, c.Stdout, c.Stderr = slices.Concat(env, []string{"HOME=" + b.folder}), out, &stderr
	before := machineTime()
	if err := c.Run(); err != nil {
		panic(fmt.Sprintf("%v: %v\n%s", command, err, stderr.String()[max(stderr.Len()-2000, 0):]))
	}
	s := sample{cpu: c.ProcessState.UserTime() + c.ProcessState.SystemTime(), machine: machineTime() - before}
	must(fmt.Sscan(string(must(os.ReadFile(result))), &s.took, &s.mib))
	s.mib /= 1024
	return s
}

func (b *bench) output() string { return filepath.Join(b.folder, "stdout") }

func kubeconfig(path string) []string { return []string{"KUBECONFIG=" + path} }

// sweep runs jobsweep on all namespaces, and requires that it found so many Jobs due.
func (b *bench) sweep(env []string, due int, args ...string) sample {
	s := b.run(env, append([]string{b.jobsweep, "-A", "-o", "json"}, args...)...)
	var report struct {
		Summary struct{ Reasons struct{ Expired int } }
	}
	check(json.Unmarshal(must(os.ReadFile(b.output())), &report))
	if got := report.Summary.Reasons.Expired; got != due {
		panic(fmt.Sprintf("%v: %d Jobs were due, want %d", args, got, due))
	}
	return s
}

// series is the runs of one contender.
type series []sample

// alternate runs each contender once a round, and lets another go first each time.
func alternate(rounds int, contenders ...func() sample) []series {
	all := make([]series, len(contenders))
	for round := range rounds {
		for i := range contenders {
			i = (i + round) % len(contenders)
			all[i] = append(all[i], contenders[i]())
		}
	}
	return all
}

func (s series) seconds() (sorted []float64) {
	for _, each := range s {
		sorted = append(sorted, each.took.Seconds())
	}
	slices.Sort(sorted)
	return sorted
}

func (s series) median() float64 { return s.seconds()[len(s)/2] }

func (s series) peak() (mib float64) {
	for _, each := range s {
		mib = max(mib, each.mib)
	}
	return mib
}

// load says where the processor time went.
func (s series) load() string {
	var sum sample
	for _, each := range s {
		sum.took, sum.cpu, sum.machine = sum.took+each.took, sum.cpu+each.cpu, sum.machine+each.machine
	}
	cores := func(d time.Duration) float64 { return d.Seconds() / sum.took.Seconds() }
	return fmt.Sprintf("it uses %.2f cores, and the control plane %.2f", cores(sum.cpu), cores(sum.machine-sum.cpu))
}

func heading(title string) {
	fmt.Printf("\n| %s | Time | Peak memory | Notes |\n| --- | --- | --- | --- |\n", title)
}

// row prints the median time with its range, and the highest peak.
func row(name string, s series, notes ...string) {
	took := fmt.Sprintf("%.1f s", s.median())
	if len(s) > 1 {
		took += fmt.Sprintf(" (%.1f to %.1f)", s.seconds()[0], s.seconds()[len(s)-1])
	}
	memory := ""
	if s.peak() > 0 {
		memory = fmt.Sprintf("%.0f MiB", s.peak())
	}
	fmt.Printf("| %s | %s | %s | %s |\n", name, took, memory, strings.Join(notes, "; "))
}

func ratio(a, b series, words string) string {
	return fmt.Sprintf("%.2f times %s", a.median()/b.median(), words)
}
