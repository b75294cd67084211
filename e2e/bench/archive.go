//go:build linux

package main

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"github.com/jobsweep/jobsweep/e2e/harness"
)

const (
	lineBytes = 128
	logLines  = 1 << 30 / lineBytes
)

func (b *bench) archive(plane *harness.ControlPlane) {
	b.loadBystanders(plane, 0)
	kubelet := must(plane.StartKubelet(b.ctx, "node-1", serveHugeLog))
	defer kubelet.Close()
	s3 := must(harness.StartS3(b.ctx, must(os.MkdirTemp(b.folder, ""))))
	defer s3.Stop()
	env := slices.Concat(kubeconfig(plane.Kubeconfig), s3.Writer, []string{"JOBSWEEP_ARCHIVE_ENDPOINT=" + s3.Endpoint})

	heading("Archive a log of 1 GiB")
	for _, c := range []struct {
		name, location string
		limit          int64
	}{
		{"all of it, to a directory", filepath.Join(b.folder, "whole"), 1 << 30},
		{"all of it, to S3", "s3://" + harness.Bucket + "/whole", 1 << 30},
		{"its last 64 MiB, to a directory", filepath.Join(b.folder, "end"), 64 << 20},
	} {
		b.loadJobs(plane, 1)
		saving := b.sweep(env, 1, "--archive", c.location, fmt.Sprint("--archive-log-limit=", c.limit))
		reading := b.run(env, b.jobsweep, "logs", "report-000000", "-f", c.location)
		if size := must(os.Stat(b.output())).Size(); size != c.limit {
			panic(fmt.Sprintf("%s: read %d bytes back", c.name, size))
		}
		row(c.name, series{saving}, fmt.Sprintf("`jobsweep logs` reads it back in %.0f MiB", reading.mib))
	}
}

func serveHugeLog(w http.ResponseWriter, r harness.LogRequest) {
	out, first := bufio.NewWriterSize(w, 64<<10), 0
	if r.URL.Query().Has("tailLines") {
		first = logLines - 1
	}
	for i := first; i < logLines; i++ {
		fmt.Fprintf(out, "%-*s\n", lineBytes-1, fmt.Sprintf("level=info msg=processed record=%d checksum=%s", i, digest(fmt.Sprint(i))[:32]))
	}
	check(out.Flush())
}
