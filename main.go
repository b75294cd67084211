// Jobsweep deletes finished Kubernetes Jobs by age, once it has worked out what really happened to each.
package main

import (
	"os"
	"runtime/debug"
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
	os.Exit(cli.Run(version))
}
