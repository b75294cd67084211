// Jobsweep deletes finished Kubernetes Jobs by age, once it has worked out what really happened to each.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	_ "time/tzdata" // for schedules, wherever the binary runs

	_ "k8s.io/client-go/plugin/pkg/client/auth" // OIDC, and advice for the providers that are gone

	"github.com/jobsweep/jobsweep/cli"
)

// version is set at build time, with -ldflags "-X main.version=...".
var version string

func main() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40) // a pass mostly waits for the server, so time is cheaper than memory
	}
	ctx, stop := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		received := <-signals
		signal.Stop(signals) // a second signal ends the process at once
		stop(cli.Interrupt{Signal: received})
	}()
	os.Exit(cli.Run(ctx, os.Args[1:], cli.Process{In: os.Stdin, Out: os.Stdout, Err: os.Stderr, Version: version}))
}
