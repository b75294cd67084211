package cleanup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/jobsweep/jobsweep/cleanup/internal/archive"
	"github.com/jobsweep/jobsweep/cleanup/internal/dump"
	"github.com/jobsweep/jobsweep/internal/text"
)

// Files are dumps and archives.
type Files struct {
	// Paths are files, folders, archives, or "-" for Stdin.
	Paths []string
	Stdin io.Reader
	// ArchivedName, if set, spares reading the archived entries that have another name.
	ArchivedName string
}

// fileReader fills a report from files.
type fileReader struct {
	Files
	*dumpSink
	usable bool // something could be read
}

// ReadFiles plans a pass over dumps, as a dry run of Run would over their
// cluster, and lists what archives hold. It returns as Run does.
func ReadFiles(ctx context.Context, files Files, options Options) (*Report, error) {
	options.Delete = false
	report := newReport(&options, time.Now())
	if err := options.prepare(); err != nil {
		return report, report.fail(err)
	}
	ctx, cancel := options.withTimeout(ctx)
	defer cancel()
	r := &fileReader{Files: files, dumpSink: newDumpSink(&options, report)}
	var failure error
	for _, path := range files.Paths {
		if err := r.read(ctx, path); err != nil && ctx.Err() == nil {
			failure = report.fail(err)
		}
	}
	switch {
	case ctx.Err() != nil:
		r.markAllUnread()
		failure = errStopped
	case r.usable || r.progress.Jobs > 0:
		failure = nil
	}
	r.warnOfGaps()
	report.describe(newPlan(r.inventory, report.Now))
	return report.close(ctx, failure)
}

func (r *fileReader) read(ctx context.Context, path string) error {
	var err error
	switch info, statErr := os.Stat(path); {
	case path == "-" && r.Stdin != nil:
		err = dump.Read(ctx, "stdin", r.Stdin, r.dumpSink)
	case archive.Is(path):
		err = r.readArchive(ctx, path)
	case statErr == nil && info.IsDir():
		return r.readFolder(ctx, path)
	default:
		err = dump.ReadFile(ctx, path, r.dumpSink)
	}
	r.usable = r.usable || err == nil
	return err
}

func (r *fileReader) readFolder(ctx context.Context, folder string) error {
	paths, err := dump.FilesIn(folder)
	if err != nil {
		return err
	}
	var others []string
	for _, path := range paths {
		switch err := dump.ReadFile(ctx, path, r.dumpSink); {
		case ctx.Err() != nil:
			return errStopped
		case errors.Is(err, dump.ErrNotADump):
			others = append(others, path)
		case err != nil:
			r.report.problem("", "", err)
		}
	}
	if len(others) == len(paths) {
		return fmt.Errorf("%s: no Kubernetes objects found; %w", folder, dump.ErrNotADump)
	}
	if r.usable = true; len(others) > 0 {
		r.report.warn("not-a-dump", "passed over, because there are no Kubernetes objects in "+text.Some(others, 5))
	}
	return nil
}

func (r *fileReader) readArchive(ctx context.Context, location string) error {
	from := r.Archive
	from.Location = location
	contents, err := ReadArchive(ctx, from, ArchiveQuery{
		Name: r.ArchivedName, Namespaces: r.Namespaces, ExcludeNamespaces: r.ExcludeNamespaces, Selector: r.Selector,
	})
	if err != nil {
		return err
	}
	r.report.archived = append(r.report.archived, contents.Entries...)
	for _, err := range contents.Damaged {
		r.report.problem("", "", fmt.Errorf("%s: %w", location, err))
	}
	if n := len(contents.Incomplete); n > 0 {
		r.report.warn("archive-incomplete", fmt.Sprintf("%s: %s with no entry.json (%s): archiving did not finish, so jobsweep has not deleted those",
			location, text.Count(n, "incomplete folder"), text.Some(contents.Incomplete, 5)))
	}
	return nil
}
