package cleanup

import (
	"fmt"
	"maps"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/jobsweep/jobsweep/cleanup/internal/dump"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy"
)

// dumpSink fills an inventory from dumps, and notices what they lack.
type dumpSink struct {
	*Options
	report     *Report
	inventory  *policy.Inventory
	progress   Progress
	occupied   map[string]bool
	namespaces map[string]bool
}

func newDumpSink(options *Options, report *Report) *dumpSink {
	return &dumpSink{
		Options: options, report: report, inventory: options.newInventory(),
		occupied: map[string]bool{}, namespaces: map[string]bool{},
	}
}

func (d *dumpSink) AddJob(job *batchv1.Job) {
	if d.admit(job.Namespace, &d.progress.Jobs) {
		d.inventory.AddJob(job)
	}
}

func (d *dumpSink) AddPod(pod *corev1.Pod) {
	if d.admit(pod.Namespace, &d.progress.Pods) {
		d.inventory.AddPod(pod)
	}
}

func (d *dumpSink) admit(namespace string, count *int) bool {
	*count++
	d.Progress(d.progress)
	if d.covers(namespace) {
		d.occupied[namespace] = true
	}
	return d.occupied[namespace]
}

func (d *dumpSink) AddNamespace(namespace *corev1.Namespace) {
	d.namespaces[namespace.Name] = true
	d.inventory.AddNamespace(namespace)
}

func (d *dumpSink) AddCronJob(cron *batchv1.CronJob) {
	if d.covers(cron.Namespace) {
		d.inventory.AddCronJob(cron)
	}
}

// AddUnreadable keeps whatever the record could have spoken for.
func (d *dumpSink) AddUnreadable(record dump.Unreadable) {
	namespace := record.Meta.Namespace
	switch record.Kind {
	case "Job":
		d.inventory.MarkUnreadJob(&record.Meta)
	case "Pod":
		d.inventory.MarkUnreadPod(&record.Meta)
	case "Namespace":
		namespace = record.Meta.Name
		d.inventory.MarkUnread(namespace, "its Namespace, which may ask to keep it,")
	}
	d.report.problem(namespace, record.Meta.Name, record.Err)
}

func (d *dumpSink) CutShort(place string) {
	d.report.warn("dump-cut-short", place+": the list has no kind, which kubectl writes last, so the dump may be cut short")
}

func (d *dumpSink) markAllUnread() {
	for namespace := range d.occupied {
		d.inventory.MarkUnread(namespace, "the dump")
	}
}

func (d *dumpSink) warnOfGaps() {
	switch {
	case d.progress.Jobs > 0 && d.progress.Pods == 0:
		d.report.warn("dump-without-pods", "the dump has no pods, so verdicts rest on conditions alone; for the whole story, use: "+dump.Command)
	case d.progress.Jobs == 0 && d.progress.Pods > 0 && d.inventory.WantsOrphans():
		d.report.warn("dump-without-jobs", "the dump has no Jobs, so the pods of every Job look like orphans; use: "+dump.Command)
	}
	selects := slices.ContainsFunc(d.Policy.Rules, func(rule policy.Rule) bool { return rule.Match.NamespaceSelector != nil })
	missing := slices.DeleteFunc(slices.Sorted(maps.Keys(d.occupied)), func(name string) bool { return d.namespaces[name] })
	if selects && len(missing) > 0 {
		d.report.warn("namespace-unread", fmt.Sprintf("the dump lacks Namespace %s, so a rule's namespaceSelector sees no labels there; use: %s",
			text.Some(missing, 5), dump.Command))
	}
}
