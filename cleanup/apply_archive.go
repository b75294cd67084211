package cleanup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/jobsweep/jobsweep/cleanup/internal/archive"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy"
)

// openArchive removes old entries before it writes anything, so that a full volume can recover.
func (a *applier) openArchive(ctx context.Context, planned plan, deletes bool) error {
	if a.Archive.Keep > 0 {
		present := make(map[types.UID]bool, len(planned.subjects))
		for _, subject := range planned.subjects {
			present[subject.Ref().UID] = true
		}
		var err error
		a.report.Expired, err = a.expireEntries(ctx, a.cluster(), func(uid types.UID) bool { return present[uid] })
		if err = orNotSent(ctx, err); err != nil && !errors.Is(err, errNotSent) {
			a.report.problem("", "", err)
		}
	}
	// A pass that only looks for unsaved Jobs must rewrite nothing if it finds none.
	probe := deletes || a.Archive.When != ArchiveFinished
	var err error
	switch a.saver, err = openSaver(ctx, a.cluster(), a.Archive, probe); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return errStopped
	}
	return a.report.fail(fmt.Errorf("nothing was deleted, because %w", err))
}

// saveKept saves a finished Job that stays, unless the archive has it.
func (a *applier) saveKept(ctx context.Context, subject *policy.Subject) error {
	ref := subject.Ref()
	held, err := archive.Holds(ctx, a.saver.store, ref, subject.Pods())
	if err != nil {
		a.countArchiveFailure(err)
	} else if !held {
		_, err = a.save(ctx, subject, nil)
	}
	switch err = orNotSent(ctx, err); {
	case errors.Is(err, errGone):
		a.Log.Warn("deleted before it could be saved", "namespace", text.Clean(ref.Namespace), "name", text.Clean(ref.Name))
	case resultOf(err) == Errored:
		a.report.problem(ref.Namespace, ref.Name, fmt.Errorf("it could not be archived: %w", err))
	}
	return err
}

// save writes a subject's entry. If it is about to be deleted, fetched is given its pods as they were read.
func (a *applier) save(ctx context.Context, subject *policy.Subject, fetched *policy.Recheck) (logsLost int, err error) {
	entry, err := a.saver.saveSubject(ctx, subject, fetched, a.Archive.When == ArchiveFinished)
	a.countArchiveFailure(err)
	a.mu.Lock()
	defer a.mu.Unlock()
	if ref := subject.Ref(); errors.Is(err, archive.ErrUnavailable) {
		a.unavailable = append(a.unavailable, fmt.Sprintf("%s/%s (%v)", ref.Namespace, ref.Name, err))
	}
	if entry == nil {
		return 0, err
	}
	a.report.Saved++
	return entry.LogsLost, err
}

func (a *applier) countArchiveFailure(err error) {
	if errors.Is(err, archive.ErrStore) {
		a.archiveFailures.Add(1)
	} else if err == nil && a.reasonToGiveUp() == nil {
		a.archiveFailures.Store(0)
	}
}

func (a *applier) noteLogsLost(ref policy.Ref, count int) {
	if count == 0 {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.report.LogsLost += count
	a.lostLogs = append(a.lostLogs, ref.Namespace+"/"+ref.Name)
}

// addWarnings gives one warning for each cause, once all work has ended.
func (a *applier) addWarnings(ctx context.Context) {
	slices.Sort(a.unavailable)
	slices.Sort(a.lostLogs)
	if n := len(a.unavailable); n > 0 {
		a.report.warn("log-unavailable", fmt.Sprintf(
			"a log of %s cannot be read now, and no Job goes before its logs are saved; if a pass %s or more from now gets the same answer, the log counts as gone: %s",
			text.Count(n, "Job"), policy.Age(archive.UnavailableFor), text.Some(a.unavailable, 3)))
	}
	if n := len(a.lostLogs); n > 0 {
		a.report.warn("log-lost", fmt.Sprintf("%s went with a log that no longer existed and was not saved in full (%s); --archive-when finished and --watch save logs sooner",
			text.Count(n, "Job"), text.Some(a.lostLogs, 5)))
	}
	a.report.Warnings = append(a.report.Warnings, a.events.flush(ctx)...)
}
