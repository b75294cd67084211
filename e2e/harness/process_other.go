//go:build !linux

package harness

import "os/exec"

// DieWithParent does nothing here: only Linux can tie a process to its parent.
func DieWithParent(*exec.Cmd) {}
