package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

// logChoice is which of an entry's logs to print. Empty fields mean the run that decided the outcome.
type logChoice struct {
	pod, container string
	previous       bool
}

func (a *app) logsCommand(flags flagGroups) *cobra.Command {
	var choice logChoice
	command := &cobra.Command{
		Use:   "logs NAME -f ARCHIVE",
		Short: "Print the saved logs of a deleted Job",
		Args:  oneArgument("the name of a Job"),
		RunE:  a.action(func(ctx context.Context, args []string) error { return a.logs(ctx, bareName(args[0]), choice) }),
	}
	own := a.namesakeFlags()
	own.StringVarP(&choice.container, "container", "c", "", "the container's `NAME` (default the one that decided the outcome)")
	own.StringVar(&choice.pod, "pod", "", "the pod's `NAME` (default the one that decided the outcome)")
	own.BoolVarP(&choice.previous, "previous", "p", false, "the run before the container's last restart")
	where := newGroup("Where")
	for _, name := range []string{"filename", "namespace", "all-namespaces"} {
		where.AddFlag(flags.scope.Lookup(name))
	}
	where.AddFlag(flags.archive.Lookup("archive-endpoint"))
	withFlags(command, own, where)
	return command
}

func (a *app) logs(ctx context.Context, name string, choice logChoice) error {
	if len(a.Filename.value) != 1 {
		return usagef("logs reads one archive: give -f DIRECTORY or -f s3://BUCKET/PREFIX; for a Job that still exists, use kubectl logs")
	}
	location := a.Filename.value[0]
	contents, err := cleanup.ReadArchive(ctx, cleanup.ArchiveOptions{Location: location, Endpoint: a.ArchiveEndpoint.value},
		cleanup.ArchiveQuery{Name: name, Namespaces: a.Namespace.value})
	if err != nil {
		return err
	}
	for _, damage := range contents.Damaged {
		a.tellError(cleanup.Problem{Message: damage.Error()})
	}
	entries := contents.Entries
	if len(entries) == 0 {
		return fmt.Errorf("%s has no whole entry named %q; jobsweep -f %[1]s lists what it has", location, name)
	}
	saved, err := pickNamesake(a, entries, func(s *cleanup.ArchiveEntry) policy.Decision { return s.Decision })
	if err == nil {
		err = a.printLog(ctx, saved, choice)
	}
	if err == nil && len(contents.Damaged) > 0 {
		return reported(exitSomeErrors)
	}
	return err
}

func (a *app) printLog(ctx context.Context, saved *cleanup.ArchiveEntry, choice logChoice) error {
	pod, log, err := choice.find(saved)
	if err != nil {
		return err
	}
	note := func(format string, args ...any) { fmt.Fprintln(a.console, text.Clean(fmt.Sprintf(format, args...))) }
	if len(saved.Pods) > 1 && choice.pod == "" || len(pod.Logs) > 1 && choice.container == "" {
		note("Showing container %s of pod %s; -c and --pod choose another.", log.Container, pod.Name)
	}
	if slices.ContainsFunc(saved.Findings, func(f verdict.Finding) bool { return f.Code == "successful-pod-gone" }) {
		note("The Job succeeded, but its successful pod was already gone: this is an earlier try.")
	}
	if log.CutBytes > 0 {
		note("The first %d bytes were cut for the size limit.", log.CutBytes)
	}
	if !isTerminal(a.Out) {
		return saved.CopyLog(ctx, a.Out, *log)
	}
	safe := withoutControls(a.Out)
	return cmp.Or(saved.CopyLog(ctx, safe, *log), safe.Close())
}

// withoutControls keeps a log from steering the terminal.
func withoutControls(terminal io.Writer) io.WriteCloser {
	return transform.NewWriter(terminal, runes.Remove(runes.Predicate(func(r rune) bool {
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	})))
}

func (c logChoice) find(saved *cleanup.ArchiveEntry) (*cleanup.ArchivedPod, *cleanup.ArchivedLog, error) {
	if len(saved.Pods) == 0 {
		return nil, nil, fmt.Errorf("%s had no pods left when it was archived, so there are no logs", saved.Name)
	}
	var names []string
	for i := range saved.Pods {
		if pod := &saved.Pods[i]; pod.Name == cmp.Or(c.pod, saved.Pod, saved.Pods[len(saved.Pods)-1].Name) {
			log, err := c.findIn(pod, saved.Container)
			return pod, log, err
		}
		names = append(names, saved.Pods[i].Name)
	}
	return nil, nil, fmt.Errorf("no pod %q was saved; there are %s", c.pod, text.Some(names, 20))
}

func (c logChoice) findIn(pod *cleanup.ArchivedPod, deciding string) (*cleanup.ArchivedLog, error) {
	if len(pod.Logs) == 0 {
		return nil, fmt.Errorf("pod %s has no logs: %s", pod.Name, pod.Missing)
	}
	container := cmp.Or(c.container, deciding, pod.Logs[0].Container)
	var names []string
	for i, log := range pod.Logs {
		switch names = append(names, log.Container); {
		case log.Container != container || log.Previous != c.previous:
		case log.File == "":
			return nil, fmt.Errorf("container %s of pod %s has no saved log: %s", container, pod.Name, log.Missing)
		default:
			return &pod.Logs[i], nil
		}
	}
	if slices.Contains(names, container) {
		return nil, fmt.Errorf("container %s of pod %s never restarted, so it has no previous log", container, pod.Name)
	}
	return nil, fmt.Errorf("pod %s has no container %q: %s", pod.Name, container, text.Suggest(container, slices.Compact(names)))
}
