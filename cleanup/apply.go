package cleanup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/jobsweep/jobsweep/cleanup/internal/archive"
	"github.com/jobsweep/jobsweep/cleanup/internal/kube"
	"github.com/jobsweep/jobsweep/cleanup/internal/store"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy"
)

const (
	// finishingTime is what deletions in flight get once the pass is stopped. Kubernetes' own grace period is 30 s.
	finishingTime = 10 * time.Second
	// mostArchiveFailures in a row end the sweep.
	mostArchiveFailures = 50
)

var (
	errChanged = errors.New("it changed after it was judged")
	errGone    = errors.New("it was already gone")
	errNotSent = errors.New("no delete was sent")
)

// sweeper carries out a plan.
type sweeper struct {
	*pass
	archive         *archive.Writer
	archiveFailures atomic.Int32
	collector       *collector
	// finishing outlives the pass's context by finishingTime.
	finishing context.Context
}

// sweep returns an error if it could not start, or if it was stopped.
func (p *pass) sweep(ctx context.Context) error {
	plan := slices.DeleteFunc(slices.Clone(p.report.subjects), func(s *policy.Subject) bool { return !s.Doomed() })
	slices.SortFunc(plan, policy.OldestFirst)
	if len(plan) > 0 && p.Confirm != nil && !p.Confirm(ctx, p.report) {
		if ctx.Err() != nil {
			return errStopped
		}
		return nil
	}
	finishing, stop := outlive(ctx, finishingTime)
	defer stop()
	s := &sweeper{pass: p, collector: newCollector(p), finishing: finishing}
	if p.Archive.Location != "" {
		files, err := store.Create(ctx, p.Archive.place())
		if err == nil {
			defer files.Close()
			s.archive, err = archive.NewWriter(ctx, files, &archiveSource{pass: p}, p.Archive.LogLimit)
		}
		if ctx.Err() != nil {
			return errStopped
		} else if err != nil {
			return p.report.fail(fmt.Errorf("nothing was deleted, because the archive %s cannot be written: %w", p.Archive.Location, err))
		}
	}
	return s.run(ctx, plan)
}

func outlive(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() { time.AfterFunc(by, cancel) })
	return longer, func() { forget(); cancel() }
}

func (s *sweeper) run(ctx context.Context, plan []*policy.Subject) error {
	var workers errgroup.Group
	workers.SetLimit(s.Concurrency)
	for _, subject := range plan {
		if ctx.Err() != nil || s.hopeless() != nil {
			break
		}
		workers.Go(func() error {
			s.Progress(Progress{Swept: s.record(subject, s.remove(ctx, subject)), Plan: len(plan)})
			return nil
		})
	}
	_ = workers.Wait() // failures go into the report
	left := len(plan) - len(s.report.results)
	switch {
	case left > 0 && ctx.Err() != nil:
		return errStopped
	case left > 0:
		s.report.problem("", "", fmt.Errorf("%s not attempted: %w", text.Count(left, "deletion"), s.hopeless()))
	}
	return nil
}

func (s *sweeper) hopeless() error {
	if s.archiveFailures.Load() >= mostArchiveFailures {
		return fmt.Errorf("the archive failed %d times in a row", mostArchiveFailures)
	}
	return s.calls.Down()
}

// remove takes one subject from the plan to its deletion.
func (s *sweeper) remove(ctx context.Context, subject *policy.Subject) error {
	ref := subject.Ref()
	if err := s.prepareFor(ctx, subject); err != nil {
		if ctx.Err() != nil || errors.Is(err, kube.ErrDown) {
			return errNotSent
		}
		return err
	}
	switch err := s.calls.Send(s.finishing, s.deleteRequest(ref)); {
	case apierrors.IsNotFound(err):
		return errGone // and somebody may have orphaned its pods on purpose
	case apierrors.IsConflict(err):
		return errChanged
	case err != nil:
		return kube.Explain("delete", resourceOf(ref), ref.Namespace, err)
	}
	s.logDeletion(subject)
	s.deletePods(subject)
	return nil
}

// prepareFor does all that comes before the delete. It returns nil only if that may be sent at once.
func (s *sweeper) prepareFor(ctx context.Context, subject *policy.Subject) error {
	if err := s.collector.wait(ctx, subject); err != nil {
		return err
	}
	if err := s.confirmOrphan(ctx, subject); err != nil {
		return err
	}
	if err := s.save(ctx, subject); err != nil {
		return err
	}
	if err := s.recheckPods(ctx, subject); err != nil {
		return err
	}
	return s.calls.Admit(ctx)
}

func (s *sweeper) save(ctx context.Context, subject *policy.Subject) error {
	if s.archive == nil {
		return nil
	}
	err := s.archive.Save(ctx, subject, time.Now())
	if errors.Is(err, archive.ErrStore) {
		s.archiveFailures.Add(1)
	} else if err == nil && s.hopeless() == nil {
		s.archiveFailures.Store(0)
	}
	if err != nil {
		return fmt.Errorf("kept, because it could not be archived: %w", err)
	}
	return nil
}

// record notes how a subject fared, and returns how many have been dealt with.
func (s *sweeper) record(subject *policy.Subject, err error) int {
	ref, result := subject.Ref(), Deleted
	switch {
	case errors.Is(err, errNotSent):
		result = NotAttempted
	case errors.Is(err, errGone):
		result = Gone
	case errors.Is(err, errChanged):
		result = Changed
	case err != nil:
		result = Errored
		s.report.problem(ref.Namespace, ref.Name, err)
	}
	if result == Gone || result == Changed {
		s.Log.Info("not deleted", "kind", ref.Kind, "namespace", text.Clean(ref.Namespace), "name", text.Clean(ref.Name), "result", result)
	}
	s.report.mu.Lock()
	defer s.report.mu.Unlock()
	if result != NotAttempted {
		s.report.results[subject] = result
	}
	return len(s.report.results)
}

func (s *sweeper) logDeletion(subject *policy.Subject) {
	item := Item{Decision: subject.Decision()}
	s.Log.LogAttrs(s.finishing, slog.LevelInfo, "deleted", item.LogAttrs(s.report.Now)...)
}
