package harness

import (
	"os/exec"
	"syscall"
)

// dieWithParent keeps a crashed test run from leaving servers behind.
func dieWithParent(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
