package harness

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"
)

// Process is a server that runs until it is stopped.
type Process struct {
	command *exec.Cmd
	log     string
	done    chan struct{}
}

// Start runs a Program in a folder, with its output in a file there.
func Start(folder, program string, args ...string) (*Process, error) {
	path, err := Program(program)
	if err != nil {
		return nil, err
	}
	log, err := os.CreateTemp(folder, program+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &Process{command: exec.CommandContext(context.Background(), path, args...), log: log.Name(), done: make(chan struct{})}
	p.command.Dir, p.command.Stdout, p.command.Stderr = filepath.Clean(folder), log, log
	DieWithParent(p.command)
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.command.Wait() // a server only ends by being killed, or by a failure that Await reports
		close(p.done)
	}()
	return p, nil
}

// Stop kills the process, and waits for it.
func (p *Process) Stop() {
	_ = p.command.Process.Kill() // it may have ended already
	<-p.done
}

// Await waits until the server passes a check. If it never does, the error ends with its log.
func (p *Process) Await(check func() error) error {
	exited := errors.New("it exited")
	var last error
	err := Eventually(5*time.Minute, func() error {
		select {
		case <-p.done:
			last = exited
			return nil
		default:
			last = check()
			return last
		}
	})
	if err == nil && last == nil {
		return nil
	}
	return fmt.Errorf("%s did not come up: %w\n%s", p.command.Path, last, p.logTail())
}

func (p *Process) logTail() []byte {
	log, _ := os.ReadFile(p.log) // it only adds to an error
	return log[max(len(log)-3000, 0):]
}

// Eventually repeats a check until it passes, or returns its last error.
func Eventually(limit time.Duration, check func() error) error {
	for deadline := time.Now().Add(limit); ; time.Sleep(50 * time.Millisecond) {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

var handedOut sync.Map

// FreePort returns a loopback port that nothing listens on. It lies below the
// range that the kernel gives to outgoing connections, so none of them can take it.
func FreePort() int {
	for port := 20000 + os.Getpid()%100*100; ; port++ {
		if _, taken := handedOut.LoadOrStore(port, true); taken {
			continue
		}
		if listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", Loopback(port)); err == nil {
			_ = listener.Close()
			return port
		}
	}
}

// Loopback is the address of a port on this machine.
func Loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
