// Package cli is the jobsweep command: its settings, its subcommands and its exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/jobsweep/jobsweep/cleanup"
)

// The exit codes.
const (
	exitDone        = 0
	exitCouldNotRun = 1
	exitBadUsage    = 2
	exitSomeErrors  = 3
	exitJobFailed   = 4
	exitJobDisputed = 5
	exitNoOutcome   = 6
	exitInterrupted = 130
	exitTerminated  = 143
)

// process is what the command is given beside its arguments and environment.
type process struct {
	In       io.Reader
	Out, Err io.Writer
	Version  string
	// NewClient replaces cleanup.NewClient, if it is set.
	NewClient func(*rest.Config) (cleanup.Client, error)
}

// signalError is the cause with which a signal cancels the command's context.
type signalError struct{ signal os.Signal }

func (e signalError) Error() string { return "stopped by signal: " + e.signal.String() }

// usageError is a mistake in the command line, the environment or the policy file.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// reported is an outcome that has been told already, and only needs its exit code.
type reported int

func (r reported) Error() string { return fmt.Sprintf("exit code %d", int(r)) }

// app is one run of the command.
type app struct {
	process
	settings
	kube    kubeFlags
	envErr  error
	uid     string // chooses among Jobs that have had one name
	console *console
	log     *slog.Logger
	started bool // the command line was understood
}

// Run runs the process's command line, and returns the exit code. It handles SIGINT and SIGTERM.
func Run(version string) int {
	return execute(untilSignal(), os.Args[1:], process{In: os.Stdin, Out: os.Stdout, Err: os.Stderr, Version: version})
}

// untilSignal returns a context that the first SIGINT or SIGTERM cancels. A second one ends the process at once.
func untilSignal() context.Context {
	ctx, stop := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		received := <-signals
		signal.Stop(signals)
		stop(signalError{received})
	}()
	return ctx
}

func execute(ctx context.Context, args []string, p process) int {
	a := &app{process: p, console: newConsole(p.Err)}
	root := a.rootCommand()
	a.envErr = a.readEnvironment(root.Flags()) // before the flags, which are stronger
	root.SetArgs(withCompletionRequest(args))
	root.SetOut(a.Out)
	root.SetErr(a.Err)
	return a.exitCode(ctx, root.ExecuteContext(ctx))
}

// exitCode is the one place where outcomes become exit codes.
func (a *app) exitCode(ctx context.Context, err error) int {
	code, told := errors.AsType[reported](err)
	_, usage := errors.AsType[usageError](err)
	interrupt, _ := errors.AsType[signalError](context.Cause(ctx))
	switch {
	case err == nil:
		return exitDone
	case ctx.Err() != nil && interrupt.signal == os.Interrupt:
		return exitInterrupted
	case ctx.Err() != nil:
		return exitTerminated
	case told:
		return int(code)
	}
	a.tellError(cleanup.Problem{Message: err.Error()})
	if usage || !a.started {
		return exitBadUsage
	}
	return exitCouldNotRun
}

// action checks the environment, and sets up logging, before a command's own work.
func (a *app) action(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		a.started = true
		if a.envErr != nil {
			return usageError{a.envErr}
		}
		a.startLogging()
		defer a.console.clear()
		return run(command.Context(), args)
	}
}
