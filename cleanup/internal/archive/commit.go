package archive

import (
	"bytes"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/jobsweep/jobsweep/policy"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

const (
	// mostRewrites bounds how often one Commit starts over because another writer added files.
	mostRewrites = 10
	// podReaders is how many pods' folders are read at once.
	podReaders = 8
)

// Judgment is what the caller has decided about the object that it saves.
type Judgment struct {
	Decision policy.Decision
	// Sidecars are the names that were taken for sidecars in reaching it.
	Sidecars          []string
	DeletedUnfinished bool
}

// Committed is an entry as it was written.
type Committed struct {
	Entry
	// LogsLost counts the logs, and the pods, that went before they could be saved.
	LogsLost int
}

// Commit writes entry.json from all that the folder holds. A Job's verdict is
// worked out again there, so that pods which have gone since they were saved count.
//
// It then lists the folder again, and starts over if that has changed. So
// whichever process writes entry.json last has seen every other's files.
func (d *Draft) Commit(ctx context.Context, judgment Judgment) (*Committed, error) {
	var written *Committed
	for range mostRewrites {
		now, err := d.list(ctx)
		if err != nil {
			return nil, err
		}
		if written != nil && now.equal(d.listing) {
			return written, nil
		}
		d.listing = now
		if written, err = d.assemble(ctx, judgment); err == nil {
			err = d.putEntry(ctx, &written.Entry)
		}
		if err != nil {
			return nil, stored(err)
		}
	}
	return nil, errors.New("another process keeps adding to its entry in the archive")
}

func (d *Draft) putEntry(ctx context.Context, entry *Entry) error {
	if ended := entry.Decision.FinishedAt; !ended.IsZero() {
		if err := d.store.Put(ctx, path.Join(d.folder, ended.UTC().Format(endedFile)), bytes.NewReader(nil)); err != nil {
			return err
		}
	}
	return putJSON(ctx, d.store, path.Join(d.folder, entryFile), entry)
}

func (d *Draft) assemble(ctx context.Context, judgment Judgment) (*Committed, error) {
	c := &Committed{Entry: Entry{
		stamp: entryStamp, ArchivedAt: time.Now().UTC().Truncate(time.Second), ResourceVersion: d.ref.ResourceVersion,
		Decision: judgment.Decision, Sidecars: judgment.Sidecars, Pods: []Pod{},
	}}
	evidence, err := d.addSavedPods(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := d.addGonePods(ctx, c); err != nil {
		return nil, err
	}
	if d.ref.Kind == policy.KindJob {
		job, err := getJSON[batchv1.Job](ctx, d.store, path.Join(d.folder, jobFile))
		if err != nil {
			return nil, err
		}
		c.ResourceVersion = job.ResourceVersion
		c.Decision.Verdict = verdict.Resolve(verdict.ReadJob(job), evidence, verdict.Options{Now: c.ArchivedAt, Sidecars: c.Sidecars})
	}
	c.AgeFrom, c.DecidingPod, c.DecidingContainer = c.Decision.Since, c.Decision.Pod, c.Decision.Container
	if judgment.Decision.Action == policy.Delete {
		c.AgeFrom = judgment.Decision.Since
		c.closeRunningLogs()
	}
	c.DeletedUnfinished = judgment.DeletedUnfinished && !c.Decision.State.Finished()
	slices.SortFunc(c.Pods, func(a, b Pod) int { return strings.Compare(a.Name, b.Name) })
	return c, nil
}

func (d *Draft) addSavedPods(ctx context.Context, c *Committed) ([]*verdict.Pod, error) {
	names := d.listing.podNames()
	pods, evidence, lost := make([]Pod, len(names)), make([]*verdict.Pod, len(names)), make([]int, len(names))
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(podReaders)
	for i, name := range names {
		readers.Go(func() error {
			saved, err := d.describePod(ctx, d.listing.pods[name])
			if err == nil {
				pods[i], evidence[i], lost[i] = saved.Pod, verdict.ReadPod(saved.object), saved.lost
			}
			return err
		})
	}
	err := readers.Wait()
	c.Pods = append(c.Pods, pods...)
	for _, n := range lost {
		c.LogsLost += n
	}
	return evidence, err
}

// addGonePods adds the pods that have no folder: those noted now, and those that the last entry.json listed.
func (d *Draft) addGonePods(ctx context.Context, c *Committed) error {
	names := slices.Clone(d.gonePods)
	earlier, err := readEntry(ctx, d.store, d.folder)
	if earlier != nil {
		for _, pod := range earlier.Pods {
			names = append(names, pod.Name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if d.listing.pods[segment(name)][podFile].Key == "" {
			c.Pods = append(c.Pods, Pod{Name: name, Missing: "the pod was already gone"})
			c.LogsLost++
		}
	}
	return err
}

// closeRunningLogs is for a Job that is about to be deleted: no more will be saved of a sidecar that still runs.
func (e *Entry) closeRunningLogs() {
	for _, pod := range e.Pods {
		for i := range pod.Logs {
			pod.Logs[i].Pending = pod.Logs[i].Pending && !pod.Logs[i].stillRunning()
		}
	}
}

func (l Log) stillRunning() bool { return l.MayLackEnd == doubtsInWords[doubtStillRunning] }
