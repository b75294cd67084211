package cleanup

import (
	"math"
	"testing"

	"github.com/jobsweep/jobsweep/internal/expect"
)

func TestTheDefaultScratchLimitHoldsTheLargestLog(t *testing.T) {
	for _, c := range []struct{ logLimit, scratchLimit, want int64 }{
		{0, 0, 1 << 30},
		{4 << 30, 0, 12 << 30},
		{4 << 30, 1 << 20, 1 << 20},
		{math.MaxInt64, 0, math.MaxInt64 - 1},
	} {
		options := Options{Archive: ArchiveOptions{LogLimit: c.logLimit, ScratchLimit: c.scratchLimit}}
		expect.NoError(t, options.prepare())
		expect.Same(t, "scratch limit", options.Archive.ScratchLimit, c.want)
	}
}
