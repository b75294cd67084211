// Package ask finds a Job, its runs and its log, in a cluster and an archive together. It never writes.
package ask

import (
	"context"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy"
)

// Sources are where a question is answered from.
type Sources struct {
	// Client is nil if Files stand in for the cluster.
	Client  cleanup.Client
	Files   cleanup.Files
	Options cleanup.Options
	// Archive has no Location if none was given.
	Archive cleanup.ArchiveOptions
}

// Query says what to look for. The zero Query finds every Job.
type Query struct {
	Name string
	// Since spares reading archived Jobs that ended earlier. Some may be found all the same.
	Since time.Time
	// Content asks for the named Job's manifest and logs. Then the cluster is asked for that Job
	// alone, and the Files are taken for archives. Otherwise a whole pass is planned, as a Job's fate can depend on its siblings.
	Content bool
}

// Found is what the Sources have.
type Found struct {
	// Jobs are in the order in which they were found. There may be orphan pods among them.
	Jobs []*Job
	// Report is that of the pass, with the archive's damaged entries among its Errors.
	Report *cleanup.Report
	// LiveErr is set if the cluster or the Files could not be read at all. It is among the Report's Errors.
	LiveErr error
	// ArchiveErr says the same of the Archive, and is not among them.
	ArchiveErr error

	byKey map[jobKey]*Job
}

// jobKey has more than the UID because an abridged dump may have none.
type jobKey struct {
	kind            policy.Kind
	namespace, name string
	uid             types.UID
}

// Find reads each of the Sources. If one cannot be read, the others still answer.
func (s *Sources) Find(ctx context.Context, query Query) *Found {
	found := &Found{Report: &cleanup.Report{}, byKey: map[jobKey]*Job{}}
	if query.Content {
		s.findContent(ctx, query, found)
	} else {
		s.planPass(ctx, query, found)
	}
	if s.Archive.Location != "" && ctx.Err() == nil {
		found.ArchiveErr = s.readArchive(ctx, s.Archive.Location, query, found)
	}
	return found
}

func (s *Sources) planPass(ctx context.Context, query Query, found *Found) {
	found.Report, found.LiveErr = s.readLive(ctx, query)
	for item := range found.Report.Items() {
		if query.Name == "" || item.Name == query.Name {
			found.add(Record{Item: item, report: found.Report})
		}
	}
}

// readLive plans a pass over the cluster or the Files.
func (s *Sources) readLive(ctx context.Context, query Query) (*cleanup.Report, error) {
	if s.Client != nil {
		return cleanup.Run(ctx, s.Client, s.Options)
	}
	files := s.Files
	files.ArchivedName, files.ArchivedSince = query.Name, query.Since
	return cleanup.ReadFiles(ctx, files, s.Options)
}

func (s *Sources) findContent(ctx context.Context, query Query, found *Found) {
	fail := func(err error) {
		if err != nil {
			found.LiveErr = err
			found.AddError(err)
		}
	}
	if s.Client != nil {
		jobs, err := cleanup.FindJobs(ctx, s.Client, s.Options, query.Name)
		fail(err)
		for _, job := range jobs {
			found.add(Record{Item: job.Item, live: job})
		}
	}
	for _, location := range s.Files.Paths {
		fail(s.readArchive(ctx, location, query, found))
	}
}

func (s *Sources) readArchive(ctx context.Context, location string, query Query, found *Found) error {
	from := s.Archive
	from.Location = location
	contents, err := cleanup.ReadArchive(ctx, from, cleanup.ArchiveQuery{
		Name: query.Name, Since: query.Since,
		Namespaces: s.Options.Namespaces, ExcludeNamespaces: s.Options.ExcludeNamespaces, Selector: s.Options.Selector,
	})
	if err != nil {
		return err
	}
	for _, damage := range contents.Damaged {
		found.AddError(damage)
	}
	for _, entry := range contents.Entries {
		found.add(Record{Item: entry.Item, saved: entry})
	}
	return nil
}

// AddError adds to the Report's Errors, unless err is nil.
func (f *Found) AddError(err error) {
	if err != nil {
		f.Report.Errors = append(f.Report.Errors, problemOf(err))
	}
}

func problemOf(err error) cleanup.Problem { return cleanup.Problem{Message: text.Clean(err.Error())} }

func (f *Found) add(record Record) {
	key := jobKey{record.Kind, record.Namespace, record.Name, record.UID}
	if f.byKey[key] == nil {
		f.byKey[key] = &Job{}
		f.Jobs = append(f.Jobs, f.byKey[key])
	}
	f.byKey[key].add(record)
}

// IsCronJob reports whether the pass found Jobs of a CronJob with this name.
func (f *Found) IsCronJob(name string) bool {
	for item := range f.Report.Items() {
		if item.Owner == "CronJob/"+name {
			return true
		}
	}
	return false
}

// SimilarName returns the name of a Job that may have been meant, or "".
func (f *Found) SimilarName(name string) string {
	for item := range f.Report.Items() {
		if text.Near(name, item.Name) || strings.HasPrefix(item.Name, name) {
			return item.Name
		}
	}
	return ""
}
