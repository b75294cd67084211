package archive

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobsweep/jobsweep/cleanup/internal/store"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

// entryDepth is how many folders lead to an entry: namespace, name and UID.
const entryDepth = 3

// Is reports whether a location is an archive or a folder within one, and not a dump.
func Is(location string) bool {
	if store.IsS3(location) {
		return true
	}
	folder := os.DirFS(location)
	if _, err := fs.Stat(folder, markerFile); err == nil {
		return true
	}
	for depth := range entryDepth + 1 {
		if found, _ := fs.Glob(folder, strings.Repeat("*/", depth)+entryFile); len(found) > 0 {
			return true
		}
	}
	return false
}

// Saved is a whole entry in an archive.
type Saved struct {
	Entry
	// Folder is where it is, within the archive.
	Folder string
}

// Contents are what an archive holds.
type Contents struct {
	Entries []*Saved
	// Incomplete are folders with no entry.json. Their Jobs were not deleted.
	Incomplete []string
	// Damaged has an error for each entry that cannot be read.
	Damaged []error
}

// List reads the entries of an archive, or only those with one name if that is not "".
func List(ctx context.Context, s store.Store, name string) (*Contents, error) {
	whole, isArchive := map[string]bool{}, false
	err := s.Walk(ctx, "", 0, func(found store.File) {
		key := found.Key
		folder, file := folderOf(key)
		isArchive = isArchive || key == markerFile || file != ""
		if parts := strings.Split(folder, "/"); file != "" && (name == "" || len(parts) < 2 || parts[len(parts)-2] == segment(name)) {
			whole[folder] = whole[folder] || file == entryFile
		}
	})
	if err != nil {
		return nil, err
	}
	if !isArchive {
		return nil, errors.New("no archive is there")
	}
	return readEntries(ctx, s, whole, name)
}

// folderOf returns the entry's folder for a file that marks one, or else no file.
func folderOf(key string) (folder, file string) {
	switch folder, file = path.Dir(key), path.Base(key); {
	case file == entryFile || file == jobFile:
		return folder, file
	case file == podFile && path.Base(path.Dir(folder)) == podsFolder:
		return path.Dir(path.Dir(folder)), file
	}
	return "", ""
}

func readEntries(ctx context.Context, s store.Store, whole map[string]bool, name string) (*Contents, error) {
	folders := slices.Sorted(maps.Keys(whole))
	entries, failures := make([]*Saved, len(folders)), make([]error, len(folders))
	var readers errgroup.Group
	readers.SetLimit(16)
	for i, folder := range folders {
		if whole[folder] {
			readers.Go(func() error {
				entries[i], failures[i] = readEntry(ctx, s, folder)
				return ctx.Err()
			})
		}
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	contents := &Contents{}
	for i, folder := range folders {
		switch {
		case !whole[folder]:
			contents.Incomplete = append(contents.Incomplete, folder)
		case failures[i] != nil:
			contents.Damaged = append(contents.Damaged, failures[i])
		case name == "" || entries[i].Decision.Name == name:
			contents.Entries = append(contents.Entries, entries[i])
		}
	}
	return contents, nil
}

func readEntry(ctx context.Context, s store.Store, folder string) (*Saved, error) {
	key := path.Join(folder, entryFile)
	entry, err := getJSON[Entry](ctx, s, key)
	if err != nil {
		return nil, err
	}
	if err := entry.check(entryStamp); err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	d := &entry.Decision
	d.Since, d.Pod, d.Container = entry.AgeFrom, entry.DecidingPod, entry.DecidingContainer
	// The files are plain, so anybody may have edited them.
	for _, field := range []*string{
		(*string)(&d.Kind), &d.Namespace, &d.Name, (*string)(&d.UID), (*string)(&d.State), (*string)(&d.Reported),
		(*string)(&d.Action), (*string)(&d.Reason), &d.Message, &d.Rule, &d.Setting, (*string)(&d.Source),
	} {
		*field = text.Clean(*field)
	}
	for i, f := range d.Findings {
		d.Findings[i] = verdict.Finding{Code: verdict.Code(text.Clean(string(f.Code))), Message: text.Clean(f.Message)}
	}
	return &Saved{Entry: *entry, Folder: folder}, nil
}

// Timeline tells the entry's story from its saved objects.
func (s *Saved) Timeline(ctx context.Context, files store.Store) ([]verdict.Event, error) {
	var job *verdict.Job
	if s.Decision.Kind == policy.KindJob {
		object, err := s.Job(ctx, files)
		if err != nil {
			return nil, err
		}
		job = verdict.ReadJob(object)
	}
	var pods []*verdict.Pod
	for _, pod := range s.Pods {
		if pod.File == "" {
			continue
		}
		object, err := getJSON[corev1.Pod](ctx, files, path.Join(s.Folder, pod.File))
		if err != nil {
			return nil, err
		}
		pods = append(pods, verdict.ReadPod(object))
	}
	return verdict.Timeline(job, pods, verdict.Options{Now: s.ArchivedAt, Sidecars: s.Sidecars}), nil
}

// CopyLog writes a saved log, uncompressed.
func (s *Saved) CopyLog(ctx context.Context, files store.Store, to io.Writer, log Log) error {
	key := path.Join(s.Folder, log.File)
	file, err := files.Get(ctx, key)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err == nil {
		_, err = io.Copy(to, unzipped)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

// Labels are those of the saved Job, or orphan pod.
func (s *Saved) Labels(ctx context.Context, files store.Store) (labels.Set, error) {
	file := jobFile
	if s.Decision.Kind == policy.KindPod {
		file = path.Join(podFolder(s.Decision.Name), podFile)
	}
	object, err := getJSON[metav1.PartialObjectMetadata](ctx, files, path.Join(s.Folder, file))
	if err != nil {
		return nil, err
	}
	return object.Labels, nil
}

// Job reads the saved Job.
func (s *Saved) Job(ctx context.Context, files store.Store) (*batchv1.Job, error) {
	return getJSON[batchv1.Job](ctx, files, path.Join(s.Folder, jobFile))
}
