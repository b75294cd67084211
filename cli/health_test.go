package cli

import (
	"testing"
	"time"

	"github.com/jobsweep/jobsweep/internal/expect"
)

func TestOnlyAnOverdueLoopIsUnhealthy(t *testing.T) {
	var h health
	now := time.Now()
	h.expectBy(now)
	expect.Same(t, "a little late", h.alive(now.Add(time.Minute)), true)
	expect.Same(t, "wedged", h.alive(now.Add(time.Hour)), false)
	h.startPass(0)
	expect.Same(t, "in a pass with no time limit", h.alive(now.Add(time.Hour)), true)
	h.startPass(time.Minute)
	expect.Same(t, "in a pass far beyond its limit", h.alive(now.Add(time.Hour)), false)
}
