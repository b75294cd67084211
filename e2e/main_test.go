//go:build e2e

// Package e2e runs the built binary against a real control plane. Tests that
// look at all namespaces, or start the Job controller, run alone; the others
// run in parallel, each in namespaces of its own.
package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/jobsweep/jobsweep/e2e/harness"
)

var (
	plane  *harness.ControlPlane
	binary string
)

func TestMain(m *testing.M) {
	code, err := runTests(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		code = 1
	}
	os.Exit(code)
}

func runTests(m *testing.M) (int, error) {
	folder, err := os.MkdirTemp("", "jobsweep-e2e-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(folder)
	if binary, err = harness.Build("", folder); err != nil {
		return 0, err
	}
	if plane, err = harness.StartControlPlane(filepath.Join(folder, "plane")); err != nil {
		return 0, err
	}
	defer plane.Stop()
	if _, err := plane.Controllers("garbagecollector"); err != nil {
		return 0, err
	}
	version, err := plane.Admin.Discovery().ServerVersion()
	if err != nil {
		return 0, err
	}
	fmt.Println("Kubernetes", version)
	return m.Run(), nil
}
