//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/jobsweep/jobsweep/e2e/harness"
)

// dumpFormat is how kubectl prints a List.
type dumpFormat struct {
	name                  string
	start, separator, end string
	item                  func(harness.Object) []byte
	// mib is the target for memory.
	mib float64
}

var dumpFormats = []dumpFormat{{
	name: "json", mib: 64,
	start: "{\n    \"apiVersion\": \"v1\",\n    \"items\": [\n        ", separator: ",\n        ", end: "\n    ],\n    \"kind\": \"List\"\n}\n",
	item: func(o harness.Object) []byte {
		sorted := must(runtime.DefaultUnstructuredConverter.ToUnstructured(o))
		return must(json.MarshalIndent(sorted, "        ", "    "))
	},
}, {
	name: "yaml", mib: 128,
	start: "apiVersion: v1\nitems:\n", end: "kind: List\n",
	item: func(o harness.Object) []byte { return must(yaml.Marshal([]harness.Object{o})) },
}}

func (b *bench) dumps() {
	jobs := b.size(10_000)
	for _, format := range dumpFormats {
		path := b.writeDump(format, jobs)
		runs := b.alternate(3, func() sample { return b.sweep(nil, jobs, "-f", path) })
		b.heading("A dump of %d Jobs and their pods, %d MB of %s", jobs, must(os.Stat(path)).Size()/1e6, strings.ToUpper(format.name))
		row("`jobsweep -f FILE -o json`", runs[0], b.fits(runs[0], format.mib))
		check(os.Remove(path))
	}
}

// writeDump writes what `kubectl get jobs,pods -A` would print. It encodes a success and a
// failure, and puts other names into their text, because encoding them all takes a minute.
func (b *bench) writeDump(format dumpFormat, jobs int) string {
	file := must(os.Create(filepath.Join(b.folder, "dump."+format.name)))
	out, separator := bufio.NewWriter(file), ""
	fmt.Fprint(out, format.start)
	for _, object := range []func(pair) harness.Object{func(p pair) harness.Object { return p.job }, func(p pair) harness.Object { return p.pod }} {
		models, texts := map[bool]pair{}, map[bool]string{}
		for i := range jobs {
			p, failed := b.finishedJob("report", i), hasFailed(i)
			if texts[failed] == "" {
				object(p).SetManagedFields(nil)
				models[failed], texts[failed] = p, string(format.item(object(p)))
			}
			fmt.Fprint(out, separator, models[failed].renameTo(p, texts[failed]))
			separator = format.separator
		}
	}
	fmt.Fprint(out, format.end)
	check(out.Flush())
	check(file.Close())
	return file.Name()
}

// renameTo makes a text about one pair a text about another.
func (p pair) renameTo(other pair, text string) string {
	for from, to := range map[string]string{
		p.job.Namespace: other.job.Namespace, p.job.Name: other.job.Name, string(p.job.UID): string(other.job.UID), string(p.pod.UID): string(other.pod.UID),
	} {
		text = strings.ReplaceAll(text, from, to)
	}
	return text
}
