package harness

import (
	"os/exec"
	"syscall"
)

// DieWithParent keeps a crashed test run from leaving servers behind.
func DieWithParent(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
