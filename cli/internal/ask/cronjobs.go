package ask

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

// RecentRuns is how many runs of each CronJob are read from an archive to judge its health.
const RecentRuns = 10

// CronJob is the health of one CronJob.
type CronJob struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	verdict.CronJobVerdict
	// Recent has up to RecentRuns of the runs that it was judged by, newest first.
	Recent []Run `json:"-"`
}

// CronJobs are those that the Sources have, by namespace and name.
type CronJobs struct {
	Items []CronJob
	// Unknown is set if there are no Items because the cluster or the Files could not be read.
	Unknown bool
}

// FindCronJobs judges the CronJobs with these names, or else all of them. The Report has every error.
func (s *Sources) FindCronJobs(ctx context.Context, names []string) (CronJobs, *cleanup.Report) {
	live := *s
	live.Files.Paths = slices.DeleteFunc(slices.Clone(s.Files.Paths), cleanup.IsArchive)
	report, err := live.readLive(ctx, Query{})
	cronJobs := s.JudgeCronJobs(ctx, report, names)
	cronJobs.Unknown = cronJobs.Unknown || err != nil
	return cronJobs, report
}

// JudgeCronJobs is FindCronJobs for the Report of a pass that has been planned already. It adds to its Errors.
func (s *Sources) JudgeCronJobs(ctx context.Context, report *cleanup.Report, names []string) CronJobs {
	list := report.CronJobs()
	list.Items = slices.DeleteFunc(list.Items, func(cron cleanup.CronJob) bool {
		return len(names) > 0 && !slices.Contains(names, cron.Name)
	})
	saved, problems := s.readRecentRuns(ctx, list.Items)
	for _, problem := range slices.Concat(list.Errors, problems) {
		if !slices.Contains(report.Errors, problem) {
			report.Errors = append(report.Errors, problem)
		}
	}
	cronJobs := CronJobs{Unknown: list.Unknown()}
	for i := range list.Items {
		cron := &list.Items[i]
		key := types.NamespacedName{Namespace: cron.Namespace, Name: "CronJob/" + cron.Name}
		cronJobs.Items = append(cronJobs.Items, Judge(cron, saved[key]))
		delete(saved, key)
	}
	return cronJobs
}

// entriesByOwner is keyed by an Item's Namespace and Owner.
type entriesByOwner map[types.NamespacedName][]*cleanup.ArchiveEntry

func (s *Sources) readRecentRuns(ctx context.Context, cronJobs []cleanup.CronJob) (entriesByOwner, []cleanup.Problem) {
	if len(cronJobs) == 0 {
		return nil, nil
	}
	latest := cleanup.LatestRuns{CronJobs: map[string][]string{}, Each: RecentRuns}
	for _, cron := range cronJobs {
		latest.CronJobs[cron.Namespace] = append(latest.CronJobs[cron.Namespace], cron.Name)
	}
	entries := entriesByOwner{}
	var problems []cleanup.Problem
	for _, from := range s.archives() {
		contents, err := cleanup.ReadArchive(ctx, from, cleanup.ArchiveQuery{Latest: &latest})
		if err != nil {
			problems = append(problems, problemOf(err))
			continue
		}
		for _, damage := range contents.Damaged {
			problems = append(problems, problemOf(damage))
		}
		for _, entry := range contents.Entries {
			key := types.NamespacedName{Namespace: entry.Namespace, Name: entry.Owner}
			entries[key] = append(entries[key], entry)
		}
	}
	return entries, problems
}

// archives are the Archive, and those among the Files.
func (s *Sources) archives() (all []cleanup.ArchiveOptions) {
	for _, location := range append(slices.Clone(s.Files.Paths), s.Archive.Location) {
		if from := s.Archive; location != "" && (location == from.Location || cleanup.IsArchive(location)) {
			from.Location = location
			all = append(all, from)
		}
	}
	return all
}

// Judge gives a CronJob's health by its Jobs, and by any entries that an archive has of its runs.
func Judge(cron *cleanup.CronJob, saved []*cleanup.ArchiveEntry) CronJob {
	found := &Found{byKey: map[jobKey]*Job{}}
	for _, item := range cron.Jobs() {
		found.add(Record{Item: item})
	}
	for _, entry := range saved {
		found.add(Record{Item: entry.Item})
	}
	runs := found.Runs("", time.Time{})
	recent := slices.Clone(runs[:min(len(runs), RecentRuns)])
	return CronJob{cron.Namespace, cron.Name, cron.Judge(Evidence(runs)), recent}
}

// Evidence returns runs as package verdict takes them.
func Evidence(runs []Run) []verdict.CronJobRun {
	evidence := make([]verdict.CronJobRun, len(runs))
	for i := range runs {
		run := &runs[i]
		evidence[i] = verdict.CronJobRun{
			Name: run.Name, Verdict: &run.Verdict, Gone: !run.InCluster, DeletedUnfinished: run.DeletedUnfinished,
		}
	}
	return evidence
}
