package archive

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/jobsweep/jobsweep/cleanup/internal/store"
	"github.com/jobsweep/jobsweep/policy"
)

// Expiry says which entries may be removed.
type Expiry struct {
	// Before is the time since which nothing may have been written to the entry.
	Before time.Time
	// Covers reports whether a namespace's entries are ours to remove.
	Covers func(namespace string) bool
	// IsGone must return true only if Kubernetes says that the object no longer exists.
	IsGone func(context.Context, policy.Ref) (bool, error)
}

// Expire removes the old entries whose objects are gone, and counts them. An error in one namespace keeps the rest of that one.
func Expire(ctx context.Context, files store.Store, expiry Expiry) (removed int, err error) {
	remover, ok := files.(store.Remover)
	if !ok {
		return 0, errors.New("only a directory's entries can be removed")
	}
	// Nothing is removed from a folder that is no archive of a format that we know.
	switch marker, err := getJSON[stamp](ctx, files, markerFile); {
	case errors.Is(err, fs.ErrNotExist):
		return 0, nil
	case err != nil:
		return 0, err
	case marker.check(markerStamp) != nil:
		return 0, marker.check(markerStamp)
	}
	namespaces, err := files.Folders(ctx, "")
	for _, namespace := range namespaces {
		if expiry.Covers(namespace) && ctx.Err() == nil {
			n, failure := expiry.within(ctx, remover, namespace)
			if removed += n; err == nil {
				err = failure
			}
		}
	}
	return removed, err
}

func (e Expiry) within(ctx context.Context, files store.Remover, namespace string) (removed int, err error) {
	folders, err := e.oldFolders(ctx, files, namespace)
	if err != nil {
		return 0, err
	}
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		parts := strings.Split(folder, "/")
		gone, err := e.IsGone(ctx, policy.Ref{Kind: folders[folder], Namespace: parts[0], Name: parts[1], UID: types.UID(parts[2])})
		if gone && err == nil {
			// entry.json goes first, so that a crash leaves no entry which lists files that are missing.
			if err = files.Remove(path.Join(folder, entryFile)); err == nil {
				err = files.Remove(folder)
			}
		}
		if err != nil {
			return removed, err
		}
		if gone {
			removed++
		}
	}
	return removed, nil
}

// oldFolders returns the kind of object in each entry, whole or not, that has no recent file.
func (e Expiry) oldFolders(ctx context.Context, files store.Store, namespace string) (map[string]policy.Kind, error) {
	old, recent := map[string]policy.Kind{}, map[string]bool{}
	err := files.Walk(ctx, namespace, 0, func(file store.File) {
		parts := strings.Split(file.Key, "/")
		if len(parts) <= entryDepth {
			return
		}
		folder, inside := path.Join(parts[:entryDepth]...), parts[entryDepth:]
		inPodFolder := len(inside) == 3 && inside[0] == podsFolder
		switch {
		case !file.Modified.Before(e.Before):
			recent[folder] = true
		case inPodFolder && inside[1] == parts[1] && old[folder] == "":
			old[folder] = policy.KindPod // an orphan's entry has the pod's own name
		case inside[0] == jobFile || inPodFolder && old[folder] == "":
			old[folder] = policy.KindJob
		}
	})
	maps.DeleteFunc(old, func(folder string, _ policy.Kind) bool { return recent[folder] })
	return old, err
}
