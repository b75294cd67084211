package archive

import (
	"context"
	"fmt"
	"io"
	"path"

	"github.com/klauspost/compress/gzip"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobsweep/jobsweep/cleanup/internal/store"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

// Saved is a whole entry in an archive.
type Saved struct {
	Entry
	// Folder is where it is, within the archive.
	Folder string
}

func readSaved(ctx context.Context, files store.Store, folder string) (*Saved, error) {
	key := path.Join(folder, entryFile)
	entry, err := getJSON[Entry](ctx, files, key)
	if err != nil {
		return nil, err
	}
	if err := entry.check(entryStamp); err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	s := &Saved{Entry: *entry, Folder: folder}
	d := &s.Decision
	if d.Kind == policy.KindJob && d.StartedAt.IsZero() && d.Container == "" {
		s.fillNewerFields(ctx, files)
	}
	d.Since, d.Pod, d.Container = s.AgeFrom, s.DecidingPod, s.DecidingContainer
	s.cleanText()
	return s, nil
}

// fillNewerFields reads from the saved objects what the first entries of format 1 do not list.
// Without them the entry is still of use, and asking for its timeline reports the damage.
func (s *Saved) fillNewerFields(ctx context.Context, files store.Store) {
	inventory := policy.NewInventory(policy.Policy{Overrides: policy.Settings{Sidecars: s.Sidecars}}, nil)
	job, err := s.Job(ctx, files)
	if err != nil || s.eachPod(ctx, files, inventory.AddPod) != nil {
		return
	}
	inventory.AddJob(job)
	now := inventory.Decide(s.ArchivedAt)[0].Decision()
	s.Decision.Owner, s.Decision.StartedAt = now.Owner, now.StartedAt
	if now.Pod == s.DecidingPod && now.Container == s.DecidingContainer {
		s.Decision.ExitCode = now.ExitCode
	}
}

// cleanText is needed because the files are plain, so anybody may have edited them.
func (s *Saved) cleanText() {
	d := &s.Decision
	clean(
		(*string)(&d.Kind), &d.Namespace, &d.Name, (*string)(&d.UID), (*string)(&d.State), (*string)(&d.Reported), &d.Owner, &d.Pod, &d.Container,
		(*string)(&d.Action), (*string)(&d.Reason), &d.Message, &d.Rule, &d.Setting, (*string)(&d.Source),
	)
	d.RemovedBy = nil // it was a forecast
	for i := range d.Findings {
		clean((*string)(&d.Findings[i].Code), &d.Findings[i].Message)
	}
	for i := range s.Pods {
		pod := &s.Pods[i]
		clean(&pod.Name, &pod.Missing)
		for j := range pod.Logs {
			log := &pod.Logs[j]
			clean(&log.Container, &log.Missing, &log.MayLackStart, &log.MayLackMiddle, &log.MayLackEnd)
		}
	}
}

func clean(fields ...*string) {
	for _, field := range fields {
		*field = text.Clean(*field)
	}
}

// Job reads the saved Job.
func (s *Saved) Job(ctx context.Context, files store.Store) (*batchv1.Job, error) {
	return getJSON[batchv1.Job](ctx, files, path.Join(s.Folder, jobFile))
}

func (s *Saved) eachPod(ctx context.Context, files store.Store, take func(*corev1.Pod)) error {
	for _, pod := range s.Pods {
		if pod.File == "" {
			continue
		}
		object, err := getJSON[corev1.Pod](ctx, files, path.Join(s.Folder, pod.File))
		if err != nil {
			return err
		}
		take(object)
	}
	return nil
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
	if err := s.eachPod(ctx, files, func(pod *corev1.Pod) { pods = append(pods, verdict.ReadPod(pod)) }); err != nil {
		return nil, err
	}
	return verdict.Timeline(job, pods, verdict.Options{Now: s.ArchivedAt, Sidecars: s.Sidecars}), nil
}

// CopyLog writes a saved log, uncompressed.
func (s *Saved) CopyLog(ctx context.Context, files store.Store, to io.Writer, log Log) error {
	return readLog(ctx, files, path.Join(s.Folder, log.File), func(content *gzip.Reader) error {
		_, err := io.Copy(to, content)
		return err
	})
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
