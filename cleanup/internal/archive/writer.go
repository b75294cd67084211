package archive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/jobsweep/jobsweep/cleanup/internal/store"
	"github.com/jobsweep/jobsweep/policy"
)

// ErrStore marks a failure of the archive itself, not of the cluster.
var ErrStore = errors.New("cannot write to the archive")

func stored(err error) error {
	if err != nil && !errors.Is(err, ErrStore) {
		return fmt.Errorf("%w: %w", ErrStore, err)
	}
	return err
}

// Writer saves entries. It is safe for concurrent use, and beside other processes.
//
// It needs no lock for that. It removes no file, and replaces one only with a newer or
// longer version. An entry.json is made from the files beside it, whoever wrote them.
type Writer struct {
	store    store.Store
	kubelets *kubelets
	logLimit int64
}

// NewWriter checks that the archive's format is ours, and marks a new archive as one.
func NewWriter(ctx context.Context, files store.Store, cluster Cluster, logLimit int64) (*Writer, error) {
	w := &Writer{store: files, kubelets: &kubelets{Cluster: cluster}, logLimit: logLimit}
	marker, err := getJSON[stamp](ctx, files, markerFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return w, w.CheckWritable(ctx)
	case err != nil:
		return nil, err
	}
	return w, marker.check(markerStamp)
}

// CheckWritable proves that the archive takes a file, by writing its marker again.
func (w *Writer) CheckWritable(ctx context.Context) error {
	return putJSON(ctx, w.store, markerFile, markerStamp)
}

// Holds reports whether a Job is saved as finished, with these pods and all that can be had of their logs. It reads one file.
func Holds(ctx context.Context, files store.Store, job policy.Ref, pods []policy.Ref) (bool, error) {
	entry, err := readEntry(ctx, files, entryFolder(job))
	if entry == nil || !entry.Decision.State.Finished() {
		return false, err
	}
	present := make(map[string]string, len(pods)) // name → resourceVersion
	for _, pod := range pods {
		present[pod.Name] = pod.ResourceVersion
	}
	for _, pod := range entry.Pods {
		// A sidecar may run for ever. Its log is fetched again only once its pod has changed.
		unchanged := pod.ResourceVersion != "" && present[pod.Name] == pod.ResourceVersion
		if slices.ContainsFunc(pod.Logs, func(log Log) bool {
			return log.Pending && (!unchanged || !log.stillRunning())
		}) {
			return false, nil
		}
		delete(present, pod.Name)
	}
	return len(present) == 0, nil
}

// readEntry returns nil if there is no entry.json, or one so damaged that it is better made anew.
func readEntry(ctx context.Context, files store.Store, folder string) (*Entry, error) {
	entry, err := getJSON[Entry](ctx, files, path.Join(folder, entryFile))
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, errMalformed):
		return nil, nil
	case err == nil && entry.FormatVersion > formatVersion:
		err = entry.check(entryStamp)
	}
	if err != nil {
		return nil, stored(err)
	}
	return entry, nil
}
