//go:build linux

package main

import (
	"fmt"
	"net/http"
	"os"
	"slices"

	"github.com/jobsweep/jobsweep/e2e/harness"
)

const (
	lineBytes = 128
	// A log repeats one block, which is far longer than gzip can look back, so that serving it costs little.
	blockBytes = 1 << 20
)

func (b *bench) hugeLog() {
	blocks, plane := b.size(1024), b.newPlane()
	defer plane.Stop()
	kubelet := must(plane.StartKubelet(b.ctx, "node-1", serveHugeLog(blocks)))
	defer kubelet.Close()
	s3 := must(harness.StartS3(b.ctx, b.newFolder()))
	defer s3.Stop()
	env := slices.Concat(kubeconfig(plane.Kubeconfig), s3.Writer, []string{"JOBSWEEP_ARCHIVE_ENDPOINT=" + s3.Endpoint, "PATH=" + os.Getenv("PATH")})
	p, whole := b.finishedJob("talkative", 0), blocks*blockBytes
	var location string
	save := func(to string, limit int) sample {
		location = to
		check(plane.Store(b.ctx, p.job, p.pod))
		return b.sweep(env, 1, "--archive", location, fmt.Sprint("--archive-log-limit=", limit))
	}
	readBack := func(want int) string {
		reading := b.run(env, b.jobsweep, "logs", p.job.Name, "-f", location)
		if size := must(os.Stat(b.output())).Size(); size != int64(want) {
			panic(fmt.Sprintf("read %d bytes back from %s, want %d", size, location, want))
		}
		return fmt.Sprintf("`jobsweep logs` reads it back in %.0f MiB", reading.mib)
	}
	download := func() sample {
		check(plane.Store(b.ctx, p.job, p.pod))
		return b.run(env, "bash", "-c", `set -o pipefail; "$0" get --raw "$1" | gzip -1`,
			must(harness.Program("kubectl")), fmt.Sprintf("/api/v1/namespaces/%s/pods/%s/log", p.pod.Namespace, p.pod.Name))
	}

	runs := b.alternate(3, func() sample { return save(b.newFolder(), whole) }, download)
	b.heading("Archive a log of %d MiB", blocks)
	row("all of it, to a directory", runs[0], b.atMost(runs[0].median()/runs[1].median(), 1.2, "times the plain download"), b.fits(runs[0], 64), readBack(whole))
	row("`kubectl get --raw`, piped through `gzip -1`", runs[1])
	toS3 := series{save("s3://"+harness.Bucket+"/whole", whole)}
	row("all of it, to S3", toS3, b.fits(toS3, 64), readBack(whole))
	end := series{save(b.newFolder(), whole/16)}
	row("its last sixteenth, to a directory", end, b.fits(end, 64), readBack(whole/16))
}

func serveHugeLog(blocks int) func(http.ResponseWriter, harness.LogRequest) {
	var block []byte
	for i := range blockBytes / lineBytes {
		block = fmt.Appendf(block, "%-*s\n", lineBytes-1, fmt.Sprintf("level=info msg=processed record=%d checksum=%s", i, digest(fmt.Sprint(i))[:32]))
	}
	return func(w http.ResponseWriter, r harness.LogRequest) {
		if r.URL.Query().Has("tailLines") {
			must(w.Write(block[blockBytes-lineBytes:]))
			return
		}
		for range blocks {
			must(w.Write(block))
		}
	}
}
