// Package archive saves Jobs, their pods and their logs, and reads them back.
//
// The layout is stored user data, described in docs/archive.md. Every later
// release must open it; testdata/archive-v1 holds a sample.
package archive

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"time"

	"github.com/jobsweep/jobsweep/cleanup/internal/store"
	"github.com/jobsweep/jobsweep/policy"
)

const (
	formatVersion = 1

	markerFile = "jobsweep-archive.json"
	entryFile  = "entry.json" // written last: without it, an entry is incomplete
	jobFile    = "job.json"
	podsFolder = "pods"
	podFile    = "pod.json"
	// endedFile is the layout, for time.Format, of the name of an empty file that says when
	// the Job ended. A listing shows it, so old entries can be passed over without being opened.
	endedFile = "ended-20060102T150405Z"

	// entryDepth is how many folders lead to an entry: namespace, name and UID.
	entryDepth = 3
)

// stamp starts each file whose format is ours.
type stamp struct {
	APIVersion    string `json:"apiVersion"`
	Kind          string `json:"kind"`
	FormatVersion int    `json:"formatVersion"`
}

var (
	markerStamp = stamp{"jobsweep/v1", "Archive", formatVersion}
	entryStamp  = stamp{"jobsweep/v1", "ArchiveEntry", formatVersion}
)

func (s stamp) check(want stamp) error {
	switch {
	case s.Kind != want.Kind || s.FormatVersion < 1:
		return fmt.Errorf("it is not a jobsweep %s", want.Kind)
	case s.FormatVersion > formatVersion:
		return fmt.Errorf("it has format %d, and this jobsweep reads up to %d: upgrade jobsweep", s.FormatVersion, formatVersion)
	}
	return nil
}

// Entry describes one archived Job or orphan pod.
type Entry struct {
	stamp
	ArchivedAt      time.Time       `json:"archivedAt"`
	ResourceVersion string          `json:"resourceVersion"`
	Decision        policy.Decision `json:"decision"`
	// AgeFrom is when the age that the decision speaks of started.
	AgeFrom           time.Time `json:"ageFrom"`
	Sidecars          []string  `json:"sidecars,omitempty"`
	DecidingPod       string    `json:"decidingPod,omitempty"`
	DecidingContainer string    `json:"decidingContainer,omitempty"`
	// DeletedUnfinished is set if the Job was deleted before it was seen to finish.
	DeletedUnfinished bool  `json:"deletedUnfinished,omitempty"`
	Pods              []Pod `json:"pods"`
}

// Pod is a saved pod. Its File, like a Log's, is relative to the entry's folder.
type Pod struct {
	Name string `json:"name"`
	File string `json:"file,omitempty"`
	// ResourceVersion is that of the pod in the File.
	ResourceVersion string `json:"resourceVersion,omitempty"`
	Missing         string `json:"missing,omitempty"`
	Logs            []Log  `json:"logs,omitempty"`
}

// Log is the log of one run of one container. It has a File, or says why it is Missing.
type Log struct {
	Container string `json:"container"`
	// Previous is set on every run but the container's last. Those are listed newest first.
	Previous bool `json:"previous,omitempty"`
	// RestartCount is how often the container had restarted before this run.
	RestartCount int32  `json:"restartCount,omitempty"`
	File         string `json:"file,omitempty"`
	Bytes        int64  `json:"bytes"`
	// CutBytes is how much was dropped from the start, for the size limit.
	CutBytes int64 `json:"cutBytes,omitempty"`
	// MayLackStart, MayLackMiddle and MayLackEnd each say why the File may lack that part of the log.
	MayLackStart  string `json:"mayLackStart,omitempty"`
	MayLackMiddle string `json:"mayLackMiddle,omitempty"`
	MayLackEnd    string `json:"mayLackEnd,omitempty"`
	Missing       string `json:"missing,omitempty"`
	// Pending is set while the rest of the log may yet be saved.
	Pending bool `json:"pending,omitempty"`
	// OtherFiles are other copies of the same run, which may hold lines that the File lacks.
	OtherFiles []string `json:"otherFiles,omitempty"`
}

func entryFolder(ref policy.Ref) string {
	return path.Join(segment(ref.Namespace), segment(ref.Name), segment(string(ref.UID)))
}

func podFolder(pod string) string { return path.Join(podsFolder, segment(pod)) }

var plainName = regexp.MustCompile(`^[a-z0-9][-.a-z0-9]*$`)

// segment makes a name one harmless part of a path. Every valid Kubernetes name stays as it is.
func segment(name string) string {
	if len(name) <= 253 && plainName.MatchString(name) {
		return name
	}
	return fmt.Sprintf("_%.16x", sha256.Sum256([]byte(name)))
}

func putJSON[T any](ctx context.Context, s store.Store, key string, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return s.Put(ctx, key, bytes.NewReader(append(data, '\n')))
}

// errMalformed marks a file that was read to its end, and is not the JSON that it should be.
var errMalformed = errors.New("malformed")

func getJSON[T any](ctx context.Context, s store.Store, key string) (*T, error) {
	const largest = 256 << 20
	file, err := s.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, largest))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	value := new(T)
	if err := json.NewDecoder(bytes.NewReader(data)).Decode(value); err != nil {
		return nil, fmt.Errorf("%s is %w: %w", key, errMalformed, err)
	}
	return value, nil
}
