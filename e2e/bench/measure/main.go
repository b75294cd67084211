//go:build linux

// Measure runs a command, and writes its nanoseconds and peak KiB to a file. Linux
// starts a child's peak memory at its parent's, so the parent must be this small.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"syscall"
	"time"
)

func main() {
	command := exec.CommandContext(context.Background(), os.Args[2], os.Args[3:]...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	start := time.Now()
	if err := command.Run(); err != nil {
		log.Fatal(err)
	}
	result := fmt.Appendln(nil, time.Since(start).Nanoseconds(), command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	if err := os.WriteFile(os.Args[1], result, 0o600); err != nil {
		log.Fatal(err)
	}
}
