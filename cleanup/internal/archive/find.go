package archive

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobsweep/jobsweep/cleanup/internal/store"
)

const (
	// readers is how many folders are listed, or entries read, at once.
	readers = 16
	// clockSlack allows for a store whose clock is behind the cluster's.
	clockSlack = time.Hour
)

// Is reports whether a location is an archive or a folder within one, and not a
// dump. A file that merely has the name of one of ours does not make it so.
func Is(location string) bool {
	if store.IsS3(location) {
		return true
	}
	ctx := context.Background() // only a few local files are read
	files, err := store.Open(ctx, store.Place{Location: location})
	if err != nil {
		return false
	}
	defer files.Close()
	isOurs := func(key string) bool {
		found, err := getJSON[stamp](ctx, files, key)
		return err == nil && found.APIVersion == markerStamp.APIVersion && (found.Kind == markerStamp.Kind || found.Kind == entryStamp.Kind)
	}
	if isOurs(markerFile) {
		return true
	}
	for depth := range entryDepth + 1 {
		if found, _ := fs.Glob(os.DirFS(location), strings.Repeat("*/", depth)+entryFile); slices.ContainsFunc(found, isOurs) {
			return true
		}
	}
	return false
}

// Query says which entries to read. The zero Query reads them all.
type Query struct {
	Name       string
	Namespaces []string
	// Since passes over the entries that a listing shows to have ended earlier.
	Since time.Time
}

// Contents are what an archive holds.
type Contents struct {
	Entries []*Saved
	// Incomplete are folders with no entry.json.
	Incomplete []string
	// Damaged has an error for each entry that cannot be read.
	Damaged []error
}

// folderSummary is what a listing tells of an entry's folder.
type folderSummary struct {
	whole bool
	// written is when a file was last written there. No Job in it can have ended later.
	written time.Time
	ended   time.Time
}

func (f folderSummary) endedBefore(t time.Time) bool {
	if !f.ended.IsZero() {
		return f.ended.Before(t)
	}
	return f.written.Add(clockSlack).Before(t)
}

// Find reads the entries that a query asks for, ordered by folder.
func Find(ctx context.Context, files store.Store, query Query) (*Contents, error) {
	folders, err := listFolders(ctx, files, query)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(folders, func(_ string, f folderSummary) bool { return f.endedBefore(query.Since) })
	return readEntries(ctx, files, folders, query.Name)
}

// listFolders looks only where the query's entries can be. A folder within an archive has no marker, and is listed whole.
func listFolders(ctx context.Context, files store.Store, query Query) (map[string]folderSummary, error) {
	starts, depth := []string{""}, 0
	marker, err := files.Get(ctx, markerFile)
	if err == nil {
		_ = marker.Close() // it was only read
		depth = entryDepth + 1
		starts, err = startingFolders(ctx, files, query)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	folders, err := summarize(ctx, files, starts, depth)
	if err == nil && depth == 0 && len(folders) == 0 {
		err = errors.New("no archive is there")
	}
	maps.DeleteFunc(folders, func(folder string, _ folderSummary) bool {
		parts := strings.Split(folder, "/")
		return query.Name != "" && len(parts) > 1 && parts[len(parts)-2] != segment(query.Name)
	})
	return folders, err
}

func startingFolders(ctx context.Context, files store.Store, query Query) (starts []string, err error) {
	for _, namespace := range query.Namespaces {
		starts = append(starts, segment(namespace))
	}
	if len(starts) == 0 {
		starts, err = files.Folders(ctx, "")
	}
	if query.Name != "" {
		for i := range starts {
			starts[i] = path.Join(starts[i], segment(query.Name))
		}
	}
	return starts, err
}

func summarize(ctx context.Context, files store.Store, starts []string, depth int) (map[string]folderSummary, error) {
	var mu sync.Mutex
	folders := map[string]folderSummary{}
	listers, ctx := errgroup.WithContext(ctx)
	listers.SetLimit(readers)
	for _, start := range starts {
		listers.Go(func() error {
			return files.Walk(ctx, start, depth, func(file store.File) {
				mu.Lock()
				defer mu.Unlock()
				noteFile(folders, file)
			})
		})
	}
	return folders, listers.Wait()
}

func noteFile(folders map[string]folderSummary, file store.File) {
	folder, name := path.Dir(file.Key), path.Base(file.Key)
	ended, err := time.Parse(endedFile, name)
	switch {
	case name == podFile && path.Base(path.Dir(folder)) == podsFolder:
		folder = path.Dir(path.Dir(folder))
	case name != entryFile && name != jobFile && err != nil:
		return
	}
	f := folders[folder]
	f.whole = f.whole || name == entryFile
	if file.Modified.After(f.written) {
		f.written = file.Modified
	}
	if ended.After(f.ended) {
		f.ended = ended
	}
	folders[folder] = f
}

func readEntries(ctx context.Context, files store.Store, summaries map[string]folderSummary, name string) (*Contents, error) {
	folders := slices.Sorted(maps.Keys(summaries))
	entries, failures := make([]*Saved, len(folders)), make([]error, len(folders))
	var workers errgroup.Group
	workers.SetLimit(readers)
	for i, folder := range folders {
		if summaries[folder].whole {
			workers.Go(func() error {
				entries[i], failures[i] = readSaved(ctx, files, folder)
				return ctx.Err()
			})
		}
	}
	if err := workers.Wait(); err != nil {
		return nil, err
	}
	contents := &Contents{}
	for i, folder := range folders {
		switch {
		case !summaries[folder].whole:
			contents.Incomplete = append(contents.Incomplete, folder)
		case failures[i] != nil:
			contents.Damaged = append(contents.Damaged, failures[i])
		case name == "" || entries[i].Decision.Name == name:
			contents.Entries = append(contents.Entries, entries[i])
		}
	}
	return contents, nil
}
