package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/cli/internal/ask"
	"github.com/jobsweep/jobsweep/internal/text"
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

func (l *lookup) sources() *ask.Sources {
	sources := &ask.Sources{Files: l.files, Options: l.options, Archive: l.archive}
	if l.cluster != nil {
		sources.Client = l.cluster.client
	}
	return sources
}

func (l *lookup) find(ctx context.Context, query ask.Query) *ask.Found {
	defer l.console.clear()
	return l.sources().Find(ctx, query)
}

// notFound says where a name was looked for, and where else it may be.
func (l *lookup) notFound(name string, found *ask.Found) error {
	message := fmt.Sprintf("no Job named %q", name)
	if len(l.options.Namespaces) > 0 {
		message += " in namespace " + strings.Join(l.options.Namespaces, ", ") + " (-n and -A look elsewhere)"
	}
	if l.archive.Location != "" {
		message += ", nor in " + l.archive.Location
	} else if l.cluster != nil {
		message += "; if it has been deleted, --archive PLACE finds its saved record"
	}
	if found.IsCronJob(name) {
		return fmt.Errorf("%s; %s is a CronJob, and %s history cronjob/%[2]s lists its Jobs", message, name, text.Command())
	} else if similar := found.SimilarName(name); similar != "" {
		message += ": did you mean " + similar + "?"
	}
	return errors.New(message)
}

// withJob calls use with the one Job that a name and --uid choose.
// If one place could not be read, the other still answers, and the exit code says so.
func (a *app) withJob(ctx context.Context, arg string, use func(*ask.Job) error) error {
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
	found := l.find(ctx, ask.Query{Name: name, Content: true})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	found.AddError(found.ArchiveErr)
	switch a.tellErrors(found.Report.Errors); {
	case len(found.Jobs) > 0:
	case found.LiveErr != nil || found.ArchiveErr != nil:
		return reported(exitCouldNotRun)
	case l.cluster == nil:
		return fmt.Errorf("%s has no entry named %q; %s history -f %[1]s lists what it has", a.Filename.value[0], name, text.Command())
	default:
		return l.notFound(name, found)
	}
	job, err := a.choose(found.Jobs)
	if err == nil {
		err = use(job)
	}
	return cmp.Or(err, outcome(found.Report, nil))
}

func isDumpFile(path string) bool {
	info, err := os.Stat(path)
	return path == "-" || err == nil && !info.IsDir()
}

// choose applies --uid to the Jobs that have had one name.
func (a *app) choose(jobs []*ask.Job) (*ask.Job, error) {
	job, note, err := ask.Choose(jobs, types.UID(a.uid))
	if errors.Is(err, ask.ErrSeveralNamespaces) {
		return nil, usageError{err}
	} else if note != "" {
		a.note("%s", note)
	}
	return job, err
}
