//go:build e2e

package e2e

import (
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/jobsweep/jobsweep/e2e/harness"
	"github.com/jobsweep/jobsweep/internal/expect"
)

// buildah builds and runs images with no container engine and no registry.
type buildah struct {
	t     *testing.T
	store string
}

func (b buildah) run(args ...string) *command {
	global := []string{"--storage-driver=vfs", "--root", filepath.Join(b.store, "root"), "--runroot", filepath.Join(b.store, "run")}
	return tool(b.t, "buildah", append(global, args...)...).with("BUILDAH_ISOLATION=chroot")
}

func (b buildah) output(args ...string) string {
	b.t.Helper()
	return strings.TrimSpace(b.run(args...).exits(0).out.String())
}

func goEnv(t *testing.T, name string) string {
	return strings.TrimSpace(program(t, "go", "env", name).with(os.Environ()...).exits(0).out.String())
}

// build makes the image from a builder that has this machine's Go toolchain, and its caches so as to need no network.
func (b buildah) build(architecture string) (container, root string) {
	builder := b.output("from", "scratch")
	b.output("copy", builder, "/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/certs/ca-certificates.crt")
	b.output("config", "--env", "GOCACHE=/cache", "--env", "GOMODCACHE=/mod", "--env", "GOPROXY=off", "--env", "TMPDIR=/scratch", builder)
	b.output("commit", "-q", builder, "builder")
	program(b.t, "go", "mod", "download").with(os.Environ()...).exits(0)
	b.output("build", "--pull-never", "--platform", "linux/"+architecture, "-t", "jobsweep-"+architecture,
		"--build-arg", "BUILDPLATFORM=linux/"+runtime.GOARCH, // which buildah 1.28 does not define for FROM
		"--build-arg", "BUILDER=localhost/builder", "--build-arg", "VERSION=1.2.3", "-v", b.t.TempDir()+":/scratch",
		"-v", goEnv(b.t, "GOROOT")+":/usr/local/go:ro", "-v", goEnv(b.t, "GOCACHE")+":/cache", "-v", goEnv(b.t, "GOMODCACHE")+":/mod", "..")
	container = b.output("from", "--pull-never", "--platform", "linux/"+architecture, "localhost/jobsweep-"+architecture)
	return container, b.output("mount", container)
}

func requireStatic(t *testing.T, root, architecture string) {
	file := must(elf.Open(filepath.Join(root, "jobsweep")))
	defer file.Close()
	expect.Same(t, "machine", file.Machine, map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[architecture])
	expect.Same(t, "shared libraries", len(must(file.ImportedLibraries())), 0)
}

func TestImageDeletesAnOldJobAsItsOwnUser(t *testing.T) {
	t.Parallel()
	b := buildah{t, t.TempDir()}
	container, root := b.build(runtime.GOARCH)
	requireStatic(t, root, runtime.GOARCH)
	var files []string
	check(fs.WalkDir(os.DirFS(root), ".", func(path string, file fs.DirEntry, err error) error {
		if err == nil && !file.IsDir() {
			files = append(files, path)
		}
		return err
	}))
	expect.Same(t, "files", files, []string{"etc/ssl/certs/ca-certificates.crt", "jobsweep"})
	var image struct {
		OCIv1 struct{ Config struct{ User string } }
	}
	check(json.Unmarshal([]byte(b.output("inspect", container)), &image))
	expect.Same(t, "user", image.OCIv1.Config.User, "65532:65532")
	expect.Contains(t, b.output("run", container, "/jobsweep", "version"), "jobsweep 1.2.3 ")
	// With the zone known, the next thing to go wrong is that there is no cluster.
	expect.Contains(t, b.run("run", container, "/jobsweep", "--schedule", "CRON_TZ=Asia/Tokyo @daily").exits(1).err.String(), "no cluster")

	s := newSpace(t, "image")
	s.kubelet(func(w http.ResponseWriter, _ harness.LogRequest) {
		fmt.Fprint(w, strings.Repeat("enough to need scratch space\n", 50_000))
	})
	s.loggedJob("old")
	s.job("running")
	r := install(t, s, fmt.Sprintf("{namespaces: [%s], archive: {enabled: true}}", s.name))
	account, archive := t.TempDir(), t.TempDir()
	for name, content := range map[string]string{"token": r.token, "ca.crt": string(plane.Config.CAData), "namespace": r.name} {
		check(os.WriteFile(filepath.Join(account, name), []byte(content), 0o644))
	}
	check(errors.Join(os.Chmod(account, 0o755), os.Chmod(archive, 0o777)))
	b.output(append([]string{
		"run", "--env", "KUBERNETES_SERVICE_HOST=127.0.0.1", "--env", fmt.Sprint("KUBERNETES_SERVICE_PORT=", plane.Port),
		"-v", account + ":/var/run/secrets/kubernetes.io/serviceaccount:ro", "-v", archive + ":/archive", container, "--", "/jobsweep",
	}, r.pod.Spec.Containers[0].Args...)...)
	s.hasJobs("running")
	expect.Same(t, "who wrote the archive", must(os.Stat(filepath.Join(archive, s.name))).Sys().(*syscall.Stat_t).Uid, 65532)
}

func TestImageCrossBuilds(t *testing.T) {
	if os.Getenv("E2E_CROSS_BUILD") == "" {
		t.Skip("it compiles every dependency again; make e2e-cross runs it")
	}
	t.Parallel()
	other := map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]
	_, root := buildah{t, t.TempDir()}.build(other)
	requireStatic(t, root, other)
}
