//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
)

func (b *bench) policy() {
	b.heading("`jobsweep validate` of a policy")
	var smallest series
	for _, thousands := range []int{1, 3, 10} {
		rules := b.size(1000 * thousands)
		path := b.writePolicy(rules)
		validate := func() sample {
			s := b.run(nil, b.jobsweep, "validate", path)
			b.printed(fmt.Sprintf(`"rule-%d"`, rules-1))
			return s
		}
		runs := b.alternate(5, validate)[0]
		if smallest == nil {
			smallest = runs
		}
		// Linear growth keeps this at 1, and quadratic growth makes it 10.
		row(fmt.Sprint(rules, " rules"), runs, b.atMost(runs.median()/smallest.median()/float64(thousands), 1.5, "times the first row's time for each rule"))
	}
}

// writePolicy gives each team a rule, and none hides a later one. The rules are terse, so that 10,000 fit in a policy file.
func (b *bench) writePolicy(rules int) string {
	text := []byte("apiVersion: jobsweep/v1\nkind: Policy\nrules:\n")
	for i := range rules {
		text = fmt.Appendf(text, "- {name: rule-%[1]d, match: {namespaces: [t%[1]d, t%[1]d-*], names: [job-*], selector: a=b}, minAge: 2d}\n", i)
	}
	path := filepath.Join(b.folder, "rules.yaml")
	check(os.WriteFile(path, text, 0o600))
	return path
}
