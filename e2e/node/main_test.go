//go:build e2e

// Package node runs the built binary against a cluster whose pods really run, on a kubelet and containerd in QEMU.
// The node boots once. Emulation is slow, so tests call t.Parallel and run their Jobs side by side.
// A test that stops the kubelet or containerd must not, and then has the node to itself.
package node

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jobsweep/jobsweep/e2e/harness"
)

// The kubelet rotates a log that it finds larger than logMaxSize, and looks once in each logMonitorInterval.
const (
	logMaxSize         = 256 << 10
	logMonitorInterval = 3 * time.Second // the least that the kubelet allows
)

var (
	cluster *harness.Cluster
	binary  string
)

func TestMain(m *testing.M) {
	code, err := runTests(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "e2e-node:", err)
		code = 1
	}
	os.Exit(code)
}

func runTests(m *testing.M) (int, error) {
	folder, err := os.MkdirTemp("", "jobsweep-node-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(folder)
	if binary, err = harness.Build("", folder); err != nil {
		return 0, err
	}
	start := time.Now()
	config := fmt.Sprintf("containerLogMaxSize: \"%d\"\ncontainerLogMonitorInterval: %s\nruntimeRequestTimeout: %s", logMaxSize, logMonitorInterval, patience)
	if cluster, err = harness.StartCluster(filepath.Join(folder, "cluster"), config); err != nil {
		return 0, err
	}
	defer cluster.Stop()
	fmt.Println("The node was ready after", time.Since(start).Round(time.Second))
	return m.Run(), nil
}
