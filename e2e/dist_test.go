//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/jobsweep/jobsweep/internal/expect"
)

// distribution is what make dist built, and the version that all of it must have.
type distribution struct{ folder, version string }

func builtDistribution(t *testing.T) distribution {
	folder := os.Getenv("E2E_DIST")
	if folder == "" {
		t.Skip("run make dist, and set E2E_DIST to the absolute path of dist")
	}
	var chartFile struct{ Version string }
	check(yaml.Unmarshal(must(os.ReadFile(filepath.Join(chart, "Chart.yaml"))), &chartFile))
	return distribution{folder, chartFile.Version}
}

func (d distribution) path(name string) string { return filepath.Join(d.folder, name) }
func (d distribution) read(name string) string { return string(must(os.ReadFile(d.path(name)))) }
func (d distribution) chart() string           { return "jobsweep-" + d.version + ".tgz" }

func (d distribution) archive() string {
	return fmt.Sprintf("jobsweep_%s_%s_%s.tar.gz", d.version, runtime.GOOS, runtime.GOARCH)
}

func (d distribution) checksum(name string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(d.read(name))))
}

func TestDistArchiveDeletesOldJobsOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	d, unpacked := builtDistribution(t), t.TempDir()
	program(t, "tar", "-xzf", d.path(d.archive()), "-C", unpacked).exits(0)
	run := func(args ...string) *command {
		c := program(t, filepath.Join(unpacked, "jobsweep"), args...)
		c.Dir = unpacked
		return c.exits(0)
	}
	expect.Contains(t, run("version").out.String(), "jobsweep "+d.version+" ")
	expect.Contains(t, run("-f", "examples/cluster.yaml").out.String(), "retried")

	s := newSpace(t, "dist")
	s.oldJobs(2)
	s.job("running")
	expect.Same(t, "results", run("-n", s.name, "-o", "json").report().Summary.Results, map[string]int{"deleted": 2})
	s.hasJobs("running")
}

func TestDistChartInstallsWithTheImageOfItsVersion(t *testing.T) {
	t.Parallel()
	d, s := builtDistribution(t), newSpace(t, "dist-chart")
	tool(t, "helm", "install", "jobsweep", d.path(d.chart()), "-n", s.name, "--set", "namespaces={"+s.name+"}").exits(0)
	cronJob := must(plane.Admin.BatchV1().CronJobs(s.name).Get(t.Context(), "jobsweep", metav1.GetOptions{}))
	expect.Same(t, "image", cronJob.Spec.JobTemplate.Spec.Template.Spec.Containers[0].Image, "jobsweep:"+d.version)
}

func TestDistDescribesItsFiles(t *testing.T) {
	t.Parallel()
	d := builtDistribution(t)
	sbom := d.archive() + ".sbom.json"
	for _, name := range []string{d.archive(), sbom, d.chart()} {
		expect.Contains(t, d.read("checksums.txt"), d.checksum(name)+"  "+name+"\n")
	}
	if !strings.Contains(d.read(sbom), "k8s.io/client-go") {
		t.Error("the SBOM does not list client-go")
	}
	expect.Contains(t, d.read("jobsweep.yaml"), "version: v"+d.version, "/"+d.archive(), "sha256: "+d.checksum(d.archive()), "bin: jobsweep")
}
