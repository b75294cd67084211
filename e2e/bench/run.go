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

// procNumber reads a field of a file such as /proc/self/status.
func procNumber(file, field string) (n int) {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(file))), field+":")
	must(fmt.Sscan(rest, &n))
	return n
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

// printed requires that the last run printed a text.
func (b *bench) printed(want string) {
	if out := string(must(os.ReadFile(b.output()))); !strings.Contains(out, want) {
		panic(fmt.Sprintf("no %q in the output:\n%.2000s", want, out))
	}
}
