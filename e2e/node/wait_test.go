//go:build e2e

package node

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/jobsweep/jobsweep/internal/expect"
	"github.com/jobsweep/jobsweep/internal/fixture"
)

func TestWaitAnswersWithTheDecidingLog(t *testing.T) {
	t.Parallel()
	signal := func(s space, pod string) { s.signal(pod) }
	for name, c := range map[string]struct {
		script  string // what follows the line "started"
		changes []fixture.JobChange
		end     func(s space, pod string)
		code    int
		want    []string
	}{
		"a success that a TTL of 0 removes": {
			awaitSignal + "; echo done", []fixture.JobChange{withTTLOfZero}, signal, 0, []string{"succeeded", "  | started\n  | done\n"},
		},
		"a failure that a TTL of 0 removes": {
			awaitSignal + "; printf 'no newline'; exit 3", []fixture.JobChange{withTTLOfZero}, signal, 4, []string{"exited 3", "  | no newline\n"},
		},
		"work that exits 0 when its deadline kills it": {
			"trap 'echo stopping; exit 0' TERM; while true; do sleep 1; done", []fixture.JobChange{withDeadline(3600)},
			func(s space, _ string) { s.expireDeadline("j") }, 4, []string{"DeadlineExceeded", "  | stopping\n"},
		},
		"a failure behind a sidecar that never exits": {
			awaitSignal + "; echo broken; exit 2", []fixture.JobChange{withContainer("proxy", "sleep 9999")}, signal, 4, []string{"exited 2", "  | broken\n"},
		},
		"restarts up to the backoff limit": {
			"if [ -e /dev/shm/ran ]; then echo broken; exit 2; fi; touch /dev/shm/ran; " + awaitSignal + "; echo broken; exit 2",
			[]fixture.JobChange{withRetries(1, corev1.RestartPolicyOnFailure)}, signal, 4, []string{"BackoffLimitExceeded", "  | started\n"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSpace(t, "wait")
			s.job("j", "echo started; "+c.script, c.changes...)
			wait := s.jobsweep("wait", "j", "--sidecar", "proxy").start()
			shows(t, &wait.err, "Waiting for j")
			c.end(s, s.awaitLog("j", "started"))
			out := wait.exits(c.code).out.String()
			t.Logf("%s%s", &wait.err, out)
			expect.Contains(t, out, c.want...)
		})
	}
}
