//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/jobsweep/jobsweep/e2e/harness"
)

// must is for setting up, where any error ends the test run.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func eventually(t *testing.T, condition func() error) {
	t.Helper()
	if err := harness.Eventually(90*time.Second, condition); err != nil {
		t.Fatal(err)
	}
}

type output = harness.Output

// command is one run of a program, with the admin's kubeconfig and no other settings.
type command struct {
	*exec.Cmd
	t        *testing.T
	out, err output
}

func program(t *testing.T, path string, args ...string) *command {
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	t.Cleanup(cancel)
	c := &command{Cmd: exec.CommandContext(ctx, path, args...), t: t}
	c.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "KUBECONFIG=" + plane.Kubeconfig}
	c.Stdout, c.Stderr = &c.out, &c.err
	return c
}

func jobsweep(t *testing.T, args ...string) *command { return program(t, binary, args...) }

func tool(t *testing.T, name string, args ...string) *command {
	return program(t, must(harness.Program(name)), args...)
}

func (c *command) with(env ...string) *command {
	c.Env = append(c.Env, env...)
	return c
}

func (c *command) through(proxy *harness.Proxy) *command {
	return c.with("KUBECONFIG=" + proxy.Kubeconfig)
}

func (c *command) start() *command {
	check(c.Start())
	return c
}

// exits runs the command, if it has not been started, and requires the exit code. A killed one has -1.
func (c *command) exits(want int) *command {
	c.t.Helper()
	if c.Process == nil {
		c.start()
	}
	_ = c.Wait() // the exit code says it all
	if got := c.ProcessState.ExitCode(); got != want {
		c.t.Fatalf("%v: exit code %d, want %d\nstdout:\n%.4000s\nstderr:\n%.4000s", c.Args, got, want, &c.out, &c.err)
	}
	return c
}

// report is the JSON report as another program would read it.
type report struct {
	DryRun, Interrupted bool
	Now                 time.Time
	Items               []item
	Errors              []struct{ Namespace, Name, Message string }
	Warnings            []struct{ Code, Message string }
	Summary             struct{ Results map[string]int }
}

type item struct {
	Kind, Namespace, Name, UID, State, Reported, Reason, Rule, Result string
	Disputed                                                          bool
}

func (c *command) report() report {
	c.t.Helper()
	var r report
	if err := json.Unmarshal([]byte(c.out.String()), &r); err != nil {
		c.t.Fatalf("stdout is not one JSON document: %v\n%s", err, &c.out)
	}
	return r
}

// fates maps each name to its result, or else to its reason.
func (r report) fates() map[string]string {
	fates := map[string]string{}
	for _, i := range r.Items {
		if fates[i.Name] = i.Result; i.Result == "" {
			fates[i.Name] = i.Reason
		}
	}
	return fates
}

func (r report) warnings(code string) (messages []string) {
	for _, w := range r.Warnings {
		if w.Code == code {
			messages = append(messages, w.Message)
		}
	}
	return messages
}
