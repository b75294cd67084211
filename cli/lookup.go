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
		borrowed{flags.release, "installed", "take the scope, policy and archive of this Helm release"},
		borrowed{flags.release, "values", "take them from this Helm values file"},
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

// newLookup is for a question that needs no more of a release than consultRelease gives.
func (a *app) newLookup(ctx context.Context) (*lookup, error) {
	if err := a.consultRelease(ctx); err != nil {
		return nil, err
	}
	return a.openLookup()
}

func (a *app) openLookup() (*lookup, error) {
	archive := a.archiveOptions()
	if a.Filename.given && !a.Archive.fromFlag || slices.Contains(a.Filename.value, archive.Location) {
		archive.Location = ""
	}
	r, err := a.newRunner(false)
	if errors.Is(err, errNoCluster) && archive.Location != "" {
		a.note("No cluster is configured, so only the archive is read.")
		a.Filename.value, a.Filename.given = []string{archive.Location}, true
		return a.openLookup()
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
	if l.release != nil && (l.Selector.given || l.ExcludeNamespace.given) {
		message += " among those that the release covers"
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

// withJob calls use with the one Job that a target and --uid choose. For a CronJob, that is its newest run.
// If one place could not be read, the other still answers, and the exit code says so.
func (a *app) withJob(ctx context.Context, t target, use func(*ask.Job) error) error {
	if i := slices.IndexFunc(a.Filename.value, isDumpFile); i >= 0 {
		return fmt.Errorf("-f %s is not an archive: this command reads a directory or s3://BUCKET/PREFIX that --archive wrote, and no dump", a.Filename.value[i])
	}
	if err := a.consultRelease(ctx); err != nil {
		return err
	}
	a.Selector.yieldTo(true) // JOBSWEEP_SELECTOR, and a release's, is meant for a pass
	l, err := a.openLookup()
	if errors.Is(err, errNoCluster) {
		return usagef("no cluster is configured: set KUBECONFIG or --kubeconfig, or read an archive with -f DIRECTORY or -f s3://BUCKET/PREFIX")
	} else if err != nil {
		return err
	}
	name := t.name
	if t.cronJob {
		if name, err = l.chooseNewestRun(ctx, t.name); err != nil {
			return err
		}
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

// chooseNewestRun narrows the lookup to one Job of a CronJob, and returns its name.
// If a place could not be read, a newer run may be there, so that is an error.
func (l *lookup) chooseNewestRun(ctx context.Context, cronJob string) (string, error) {
	if l.uid != "" {
		return "", usagef("--uid chooses among Jobs of one name: give that name in place of cronjob/%s", cronJob)
	}
	runs, found := l.sources().NewestRuns(ctx, cronJob)
	if l.console.clear(); ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	switch l.tellErrors(found.Report.Errors); {
	case found.LiveErr != nil || found.ArchiveErr != nil:
		return "", reported(exitCouldNotRun)
	case len(runs) == 0:
		return "", fmt.Errorf("no run of CronJob %q was found%s; %s cronjobs says how it is doing", cronJob, l.where(), text.Command())
	case slices.ContainsFunc(runs, func(run ask.Run) bool { return run.Namespace != runs[0].Namespace }):
		return "", usagef("CronJob %s is in several namespaces: choose one with -n", cronJob)
	}
	l.note("Showing Job %s, the newest run of CronJob %s.", runs[0].Name, cronJob)
	l.uid, l.options.Namespaces = string(runs[0].UID), []string{runs[0].Namespace}
	return runs[0].Name, nil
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
