package cleanup

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobsweep/jobsweep/cleanup/internal/archive"
	"github.com/jobsweep/jobsweep/cleanup/internal/kube"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy"
)

const (
	// finishingTime is what work in flight gets once it is told to stop. Kubernetes' own grace period is 30 s.
	finishingTime = 10 * time.Second
	// maxArchiveFailures in a row end the pass.
	maxArchiveFailures = 50
)

var (
	errChanged = errors.New("it changed after it was judged")
	errGone    = errors.New("it was already gone")
	// errReplaced is errGone for an object whose name another has taken.
	errReplaced = fmt.Errorf("%w, and another has its name", errGone)
	errNotSent  = errors.New("no delete was sent")
)

// applier carries out one plan.
type applier struct {
	*pass
	// saver is nil without an archive.
	saver           *saver
	archiveFailures atomic.Int32
	collector       *collector
	events          *eventWriter
	// finishing outlives the pass's context by finishingTime.
	finishing context.Context
	// rejudged is nil unless the cluster was read again after a slow confirmation.
	rejudged *rejudged

	mu                    sync.Mutex
	dealtWith             int
	unavailable, lostLogs []string // the Jobs that the warnings of these names are about
}

// apply carries out a plan. It returns an error if it could not start, or if it was stopped.
func (p *pass) apply(ctx context.Context, planned plan) (err error) {
	a := &applier{pass: p, collector: newCollector(p)}
	if a.events, err = newEventWriter(p.client, &p.Options); err != nil {
		return p.report.fail(err)
	}
	deletions := planned.deletions()
	if approved, err := a.confirm(ctx, deletions); !approved {
		return err
	}
	var stop func()
	a.finishing, stop = outlive(ctx, finishingTime)
	defer stop()
	if p.Archive.Location != "" {
		if err := a.openArchive(ctx, planned, len(deletions) > 0); err != nil {
			return err
		}
		defer a.saver.close()
	}
	defer a.addWarnings(ctx)
	err = a.forEach(ctx, deletions, "deletion", func(subject *policy.Subject) error {
		err := a.remove(ctx, subject)
		a.Progress(Progress{Swept: a.recordResult(subject, err), Plan: len(deletions)})
		return err
	})
	if err != nil || a.saver == nil || p.Archive.When != ArchiveFinished {
		return err
	}
	return a.forEach(ctx, planned.finishedAndKept(), "save", func(subject *policy.Subject) error { return a.saveKept(ctx, subject) })
}

func outlive(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() { time.AfterFunc(by, cancel) })
	return longer, func() { forget(); cancel() }
}

// forEach works on several subjects at once, until the pass is stopped or cannot
// go on. work reports its own failures, and returns errNotSent for one that it left.
func (a *applier) forEach(ctx context.Context, subjects []*policy.Subject, noun string, work func(*policy.Subject) error) error {
	var workers errgroup.Group
	var attempted atomic.Int64
	workers.SetLimit(a.Concurrency)
	for _, subject := range subjects {
		if ctx.Err() != nil || a.reasonToGiveUp() != nil {
			break
		}
		workers.Go(func() error {
			if !errors.Is(work(subject), errNotSent) {
				attempted.Add(1)
			}
			return nil
		})
	}
	_ = workers.Wait() // failures go into the report
	switch left := len(subjects) - int(attempted.Load()); {
	case left > 0 && ctx.Err() != nil:
		return errStopped
	case left > 0:
		a.report.problem("", "", fmt.Errorf("%s not attempted: %w", text.Count(left, noun), a.reasonToGiveUp()))
	}
	return nil
}

func (a *applier) reasonToGiveUp() error {
	if a.archiveFailures.Load() >= maxArchiveFailures {
		return fmt.Errorf("the archive failed %d times in a row", maxArchiveFailures)
	}
	return a.calls.Down()
}

// orNotSent replaces an error that only follows from the pass's having been stopped.
func orNotSent(ctx context.Context, err error) error {
	if err != nil && (ctx.Err() != nil || errors.Is(err, kube.ErrDown)) {
		return errNotSent
	}
	return err
}

// remove takes one subject from the plan to its deletion.
func (a *applier) remove(ctx context.Context, subject *policy.Subject) error {
	logsLost, err := a.prepare(ctx, subject)
	if err != nil {
		return orNotSent(ctx, err)
	}
	if err = a.delete(subject); err == nil || errors.Is(err, errAnswerLost) || errors.Is(err, errGone) {
		a.noteLogsLost(subject.Ref(), logsLost)
	}
	return err
}

// prepare does all that comes before the delete. It returns no error only if that may be sent at once.
func (a *applier) prepare(ctx context.Context, subject *policy.Subject) (logsLost int, err error) {
	if err := a.collector.wait(ctx, subject); err != nil {
		return 0, err
	}
	var fetched *policy.Recheck
	if a.saver != nil && a.rejudged.allows(subject) {
		fetched = subject.NewRecheck()
		if logsLost, err = a.save(ctx, subject, fetched); err != nil {
			return 0, fmt.Errorf("kept, because it could not be archived: %w", err)
		}
	}
	if err := a.recheck(ctx, subject, fetched); err != nil {
		return 0, err
	}
	return logsLost, a.calls.Admit(ctx)
}

// recordResult notes how a deletion fared, and returns how many have been dealt with.
func (a *applier) recordResult(subject *policy.Subject, err error) int {
	ref, result := subject.Ref(), resultOf(err)
	switch result {
	case Errored, Unknown:
		a.report.problem(ref.Namespace, ref.Name, err)
	case Gone, Changed:
		a.Log.Info("not deleted", "kind", ref.Kind, "namespace", text.Clean(ref.Namespace), "name", text.Clean(ref.Name), "result", result)
	default:
	}
	a.report.mu.Lock()
	a.report.results[subject] = result
	a.report.mu.Unlock()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.dealtWith++
	return a.dealtWith
}

func resultOf(err error) Result {
	switch {
	case err == nil:
		return Deleted
	case errors.Is(err, errAnswerLost):
		return Unknown
	case errors.Is(err, errNotSent) || errors.Is(err, archive.ErrUnavailable):
		return NotAttempted
	case errors.Is(err, errGone):
		return Gone
	case errors.Is(err, errChanged):
		return Changed
	}
	return Errored
}
