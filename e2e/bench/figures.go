//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// series is the runs of one contender.
type series []sample

// alternate runs each contender once a round, and lets another go first each time.
func (b *bench) alternate(rounds int, contenders ...func() sample) []series {
	all := make([]series, len(contenders))
	for round := range b.size(rounds) {
		for i := range contenders {
			i = (i + round) % len(contenders)
			all[i] = append(all[i], contenders[i]())
		}
	}
	return all
}

func (s series) seconds() (sorted []float64) {
	for _, each := range s {
		sorted = append(sorted, each.took.Seconds())
	}
	slices.Sort(sorted)
	return sorted
}

func (s series) median() float64 { return s.seconds()[len(s)/2] }

func (s series) peak() (mib float64) {
	for _, each := range s {
		mib = max(mib, each.mib)
	}
	return mib
}

// load says where the processor time went.
func (s series) load() string {
	var sum sample
	for _, each := range s {
		sum.took, sum.cpu, sum.machine = sum.took+each.took, sum.cpu+each.cpu, sum.machine+each.machine
	}
	cores := func(d time.Duration) float64 { return d.Seconds() / sum.took.Seconds() }
	return fmt.Sprintf("it uses %.2f cores, and the control plane %.2f", cores(sum.cpu), cores(sum.machine-sum.cpu))
}

func (b *bench) heading(format string, args ...any) {
	b.title = fmt.Sprintf(format, args...)
	fmt.Printf("\n| %s | Time | Peak memory | Notes |\n| --- | --- | --- | --- |\n", b.title)
}

// row prints the median time with its range, and the highest peak.
func row(name string, s series, notes ...string) {
	took := fmt.Sprintf("%.2f s", s.median())
	if len(s) > 1 {
		took += fmt.Sprintf(" (%.2f to %.2f)", s.seconds()[0], s.seconds()[len(s)-1])
	}
	memory := ""
	if s.peak() > 0 {
		memory = fmt.Sprintf("%.0f MiB", s.peak())
	}
	fmt.Printf("| %s | %s | %s | %s |\n", name, took, memory, strings.Join(notes, "; "))
}

func ratio(a, b series, words string) string {
	return fmt.Sprintf("%.2f times %s", a.median()/b.median(), words)
}

// atMost words a figure with its target, and notes a miss.
func (b *bench) atMost(figure, limit float64, unit string) string {
	return b.target(figure <= limit, fmt.Sprintf("%s %s, target at most %g", number(figure), unit, limit))
}

func (b *bench) atLeast(figure, limit float64, unit string) string {
	return b.target(figure >= limit, fmt.Sprintf("%s %s, target at least %g", number(figure), unit, limit))
}

func (b *bench) fits(s series, mib float64) string { return b.atMost(s.peak(), mib, "MiB") }

func (b *bench) target(met bool, words string) string {
	if met {
		return words + ": met"
	}
	b.missed = append(b.missed, b.title+": "+words)
	return words + ": MISSED"
}

func number(x float64) string { return strings.TrimSuffix(fmt.Sprintf("%.2f", x), ".00") }

// growth compares some work with ten times as much.
func (b *bench) growth(small, large string, once, tenfold func() sample) {
	runs := b.alternate(3, once, tenfold)
	row(small, runs[0])
	row("the same with "+large, runs[1], ratio(runs[1], runs[0], "as long"))
}
