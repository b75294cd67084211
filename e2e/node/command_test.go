//go:build e2e

package node

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jobsweep/jobsweep/e2e/harness"
	"github.com/jobsweep/jobsweep/internal/expect"
)

// patience bounds each wait. It is long because a busy machine emulates very slowly.
const patience = 15 * time.Minute

// eventually repeats a check until it passes. It pauses between tries, to leave the processor to the guest.
func eventually(t *testing.T, condition func() error) {
	t.Helper()
	expect.NoError(t, harness.Eventually(patience, func() error {
		err := condition()
		if err != nil {
			time.Sleep(time.Second)
		}
		return err
	}))
}

// command is one run of a program, with the admin's kubeconfig and no other settings. It ends with its test.
type command struct {
	*exec.Cmd
	t        *testing.T
	out, err harness.Output
}

func program(t *testing.T, path string, args ...string) *command {
	c := &command{Cmd: exec.CommandContext(t.Context(), path, args...), t: t}
	c.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "KUBECONFIG=" + cluster.Kubeconfig}
	c.Stdout, c.Stderr, c.WaitDelay = &c.out, &c.err, time.Second
	harness.DieWithParent(c.Cmd)
	return c
}

func jobsweep(t *testing.T, args ...string) *command { return program(t, binary, args...) }

func tool(t *testing.T, name string, args ...string) *command {
	return program(t, expect.Must(harness.Program(name)), args...)
}

func (c *command) start() *command {
	c.t.Helper()
	expect.NoError(c.t, c.Start())
	return c
}

// exitCode runs the command, if it has not been started, and waits for it. One that was killed has -1.
func (c *command) exitCode() int {
	c.t.Helper()
	if c.Process == nil {
		c.start()
	}
	defer time.AfterFunc(patience, func() { _ = c.Process.Kill() }).Stop()
	_ = c.Wait() // the exit code says it all
	return c.ProcessState.ExitCode()
}

// exits is exitCode that ends the test on any other code.
func (c *command) exits(want int) *command {
	c.t.Helper()
	if got := c.exitCode(); got != want {
		c.t.Fatalf("%v: exit code %d, want %d\nstdout:\n%.6000s\nstderr:\n%.6000s", c.Args, got, want, &c.out, &c.err)
	}
	return c
}

// shows waits until a started command has written a text to its out or its err.
func shows(t *testing.T, output *harness.Output, want string) {
	t.Helper()
	eventually(t, func() error {
		if !strings.Contains(output.String(), want) {
			return fmt.Errorf("no %q in:\n%s", want, output)
		}
		return nil
	})
}

// report is the JSON report as another program would read it.
type report struct {
	Items    []item
	Warnings []struct{ Code, Message string }
}

type item struct {
	Name, UID, State, Reported, Reason, Result, Container string
	Disputed                                              bool
	ExitCode                                              *int
	Findings                                              []struct{ Code, Message string }
}

func (i item) hasFinding(code string) bool {
	return slices.ContainsFunc(i.Findings, func(f struct{ Code, Message string }) bool { return f.Code == code })
}

func (c *command) report() report {
	c.t.Helper()
	var r report
	if err := json.Unmarshal([]byte(c.out.String()), &r); err != nil {
		c.t.Fatalf("stdout is not one JSON document: %v\n%s", err, &c.out)
	}
	return r
}

// item is zero if the report has no Job of that name.
func (r report) item(name string) item {
	for _, i := range r.Items {
		if i.Name == name {
			return i
		}
	}
	return item{}
}

func (r report) warningCodes() (codes []string) {
	for _, w := range r.Warnings {
		codes = append(codes, w.Code)
	}
	return codes
}

// inGuest runs a shell command on the node as root, and returns its output.
func inGuest(t *testing.T, command string) string {
	t.Helper()
	out, err := cluster.Guest.Run(command, nil)
	expect.NoError(t, err)
	return out
}

// stopService stops "kubelet" or "containerd", and returns a function that starts it again. The end of the test does so too.
func stopService(t *testing.T, name string) (start func()) {
	t.Helper()
	inGuest(t, "service "+name+" stop")
	start = sync.OnceFunc(func() { inGuest(t, "service "+name+" start") })
	t.Cleanup(start)
	return start
}
