package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy"
)

// placeFlags say where a question is answered from.
func placeFlags(flags flagGroups, filenameHelp string) *pflag.FlagSet {
	return borrow(newGroup("Where to look"),
		borrowed{flags.scope, "namespace", ""},
		borrowed{flags.scope, "all-namespaces", ""},
		borrowed{flags.archive, "archive", "also look in this directory or s3://BUCKET/PREFIX"},
		borrowed{flags.scope, "filename", filenameHelp},
		borrowed{flags.archive, "archive-endpoint", ""},
		borrowed{flags.archive, "archive-addressing", ""},
	)
}

// target is what a command line names.
type target struct {
	name    string
	cronJob bool
}

// parseTarget accepts NAME, and TYPE/NAME as kubectl does. pod/NAME is an orphan pod.
func parseTarget(arg string) (target, error) {
	kind, name, typed := strings.Cut(arg, "/")
	if !typed {
		kind, name = "job", arg
	}
	kind, _, _ = strings.Cut(strings.ToLower(kind), ".") // as in job.batch
	switch kind = strings.TrimSuffix(kind, "s"); {
	case name == "" || strings.Contains(name, "/"):
	case kind == "job" || kind == "pod":
		return target{name: name}, nil
	case kind == "cronjob" || kind == "cj":
		return target{name: name, cronJob: true}, nil
	}
	return target{}, usagef("%q is not the name of a Job: write NAME or job/NAME, and give its namespace with -n", arg)
}

// parseJobName is parseTarget for a command that takes no CronJob.
func parseJobName(arg string) (string, error) {
	t, err := parseTarget(arg)
	if t.cronJob {
		return "", usagef("%s is a CronJob, and this command takes one of its Jobs: %s history cronjob/%[1]s lists them", t.name, text.Command())
	}
	return t.name, err
}

// lookup reads the cluster or the files of -f, and the archive beside them. It never writes.
type lookup struct {
	*runner
	// archive has no Location if none was given.
	archive cleanup.ArchiveOptions
}

func (a *app) newLookup() (*lookup, error) {
	archive := a.archiveOptions()
	if a.Filename.given && !a.Archive.fromFlag || slices.Contains(a.Filename.value, archive.Location) {
		archive.Location = ""
	}
	r, err := a.newRunner(false)
	if errors.Is(err, errNoCluster) && archive.Location != "" {
		a.note("No cluster is configured, so only the archive is read.")
		a.Filename.value, a.Filename.given = []string{archive.Location}, true
		return a.newLookup()
	} else if err != nil {
		return nil, err
	}
	r.options.Archive.Location, r.options.SummaryBy = "", ""
	return &lookup{runner: r, archive: archive}, nil
}

// readArchive returns no entries if there is no archive. Its error means that none could be read.
func (l *lookup) readArchive(ctx context.Context, query cleanup.ArchiveQuery) ([]*cleanup.ArchiveEntry, []cleanup.Problem, error) {
	if l.archive.Location == "" {
		return nil, nil, nil
	}
	query.Namespaces, query.ExcludeNamespaces, query.Selector = l.options.Namespaces, l.options.ExcludeNamespaces, l.options.Selector
	return readEntries(ctx, l.archive, query)
}

func readEntries(ctx context.Context, from cleanup.ArchiveOptions, query cleanup.ArchiveQuery) ([]*cleanup.ArchiveEntry, []cleanup.Problem, error) {
	contents, err := cleanup.ReadArchive(ctx, from, query)
	if err != nil {
		return nil, nil, err
	}
	var damage []cleanup.Problem
	for _, err := range contents.Damaged {
		damage = append(damage, problemOf(err))
	}
	return contents.Entries, damage, nil
}

func problemOf(err error) cleanup.Problem { return cleanup.Problem{Message: text.Clean(err.Error())} }

// notFound says where a name was looked for, and where else it may be.
func (l *lookup) notFound(name string, report *cleanup.Report) error {
	message := fmt.Sprintf("no Job named %q", name)
	if len(l.options.Namespaces) > 0 {
		message += " in namespace " + strings.Join(l.options.Namespaces, ", ") + " (-n and -A look elsewhere)"
	}
	if l.archive.Location != "" {
		message += ", nor in " + l.archive.Location
	} else if l.cluster != nil {
		message += "; if it has been deleted, --archive PLACE finds its saved record"
	}
	similar := ""
	for item := range report.Items() {
		if item.Owner == "CronJob/"+name {
			return fmt.Errorf("%s; %s is a CronJob, and %s history cronjob/%[2]s lists its Jobs", message, name, text.Command())
		}
		if similar == "" && (text.Near(name, item.Name) || strings.HasPrefix(item.Name, name)) {
			similar = ": did you mean " + item.Name + "?"
		}
	}
	return errors.New(message + similar)
}

// jobCopy is a Job in the cluster, or its entry in an archive.
type jobCopy struct {
	jobSource
	cleanup.Item
	pods []cleanup.ArchivedPod
}

type jobSource interface {
	Job(context.Context) (*batchv1.Job, error)
	CopyLog(context.Context, io.Writer, cleanup.ArchivedLog) error
}

func archived(item *cleanup.Item) bool { return !item.ArchivedAt.IsZero() }

// withJob calls use with the copies of the one Job that a name and --uid choose, the cluster's first.
// If one place could not be read, the other still answers, and the exit code says so.
func (a *app) withJob(ctx context.Context, arg string, use func([]jobCopy) error) error {
	name, err := parseJobName(arg)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(a.Filename.value, isDumpFile); i >= 0 {
		return fmt.Errorf("-f %s is not an archive: this command reads a directory or s3://BUCKET/PREFIX that --archive wrote, and no dump", a.Filename.value[i])
	}
	a.Selector.yieldTo(true) // JOBSWEEP_SELECTOR is meant for a pass
	l, err := a.newLookup()
	if errors.Is(err, errNoCluster) {
		return usagef("no cluster is configured: set KUBECONFIG or --kubeconfig, or read an archive with -f DIRECTORY or -f s3://BUCKET/PREFIX")
	} else if err != nil {
		return err
	}
	copies, problems, unread := l.findCopies(ctx, name)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	a.tellErrors(problems)
	switch {
	case len(copies) == 0 && unread:
		return reported(exitCouldNotRun)
	case len(copies) == 0 && l.cluster == nil:
		return fmt.Errorf("%s has no whole entry named %q; %s history -f %[1]s lists what it has", a.Filename.value[0], name, text.Command())
	case len(copies) == 0:
		return l.notFound(name, &cleanup.Report{})
	}
	if copies, err = chooseByUID(a, copies, func(c *jobCopy) *cleanup.Item { return &c.Item }); err == nil {
		err = use(copies)
	}
	if err == nil && len(problems) > 0 {
		return reported(exitSomeErrors)
	}
	return err
}

func isDumpFile(path string) bool {
	info, err := os.Stat(path)
	return path == "-" || err == nil && !info.IsDir()
}

// findCopies takes each file of -f for an archive. unread is set if a whole place could not be read.
func (l *lookup) findCopies(ctx context.Context, name string) (copies []jobCopy, problems []cleanup.Problem, unread bool) {
	fail := func(err error) {
		if err != nil {
			problems, unread = append(problems, problemOf(err)), true
		}
	}
	if l.cluster != nil {
		jobs, err := cleanup.FindJobs(ctx, l.cluster.client, l.options, name)
		fail(err)
		for _, job := range jobs {
			copies = append(copies, jobCopy{job, job.Item, job.Pods})
		}
	}
	from := l.archive
	for _, from.Location = range append(slices.Clone(l.files.Paths), l.archive.Location) {
		if from.Location == "" {
			continue
		}
		entries, damage, err := readEntries(ctx, from, cleanup.ArchiveQuery{Name: name, Namespaces: l.options.Namespaces})
		problems = append(problems, damage...)
		fail(err)
		for _, entry := range entries {
			copies = append(copies, jobCopy{entry, entry.Item, entry.Pods})
		}
	}
	return copies, problems, unread
}

// chooseByUID returns, in their order, the records of the newest of the Jobs that have had one
// name, or of the one that --uid asks for, and names the others. It does not guess between namespaces.
func chooseByUID[T any](a *app, all []T, item func(*T) *cleanup.Item) ([]T, error) {
	var jobs []*policy.Decision
	var namespaces []string
	for i := range all {
		d := &item(&all[i]).Decision
		if !slices.ContainsFunc(jobs, func(other *policy.Decision) bool { return sameJob(d, other) }) {
			jobs, namespaces = append(jobs, d), append(namespaces, d.Namespace)
		}
	}
	slices.SortStableFunc(jobs, func(x, y *policy.Decision) int { return y.Since.Compare(x.Since) })
	chosen := slices.IndexFunc(jobs, func(d *policy.Decision) bool { return a.uid == "" || d.UID == types.UID(a.uid) })
	slices.Sort(namespaces)
	switch namespaces = slices.Compact(namespaces); {
	case chosen < 0:
		return nil, fmt.Errorf("no %s has the UID %q; there are %s", jobs[0].Name, a.uid, describeUIDs(jobs))
	case a.uid != "":
	case len(namespaces) > 1:
		return nil, usagef("%s is in several namespaces (%s): choose one with -n", jobs[0].Name, text.Some(namespaces, 10))
	case len(jobs) > 1:
		a.note("Showing the newest %s. --uid shows another: %s", jobs[0].Name, describeUIDs(jobs[1:]))
	}
	return slices.DeleteFunc(slices.Clone(all), func(each T) bool { return !sameJob(&item(&each).Decision, jobs[chosen]) }), nil
}

func sameJob(x, y *policy.Decision) bool {
	return x.UID == y.UID && x.Namespace == y.Namespace && x.Kind == y.Kind
}

func describeUIDs(jobs []*policy.Decision) string {
	var each []string
	for _, d := range jobs {
		each = append(each, fmt.Sprintf("%s (%s, %s)", d.UID, d.State, text.Time(d.Since)))
	}
	return text.Some(each, 20)
}

// withArchived adds an archive's record of a Job to the cluster's. A finished verdict in
// the archive wins, because it also counts the pods that have gone since. It reports whether it did.
func withArchived(live, saved *cleanup.Item) bool {
	live.ArchivedAt = saved.ArchivedAt
	if saved.State.Finished() {
		live.Verdict = saved.Verdict
	}
	return saved.State.Finished()
}
