package record

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/jobsweep/jobsweep/cleanup/internal/judge"
	"github.com/jobsweep/jobsweep/cleanup/internal/kube"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

const (
	// recentEnd is how lately a Job must have finished, if that was before the watch began, to get an Event.
	recentEnd = 10 * time.Minute
	// namespaceLifetime is how long a Namespace's annotations are used before they are read again.
	namespaceLifetime = time.Minute
)

// announceOnly is a task's work in a dry run, and where there are Events and no archive.
func (r *Recorder) announceOnly(ctx context.Context, task *saveTask) (taskResult, error) {
	done := taskResult{podsSaved: true, logsSaved: true, entrySaved: task.wait <= 0}
	stale := task.inBacklog && !task.finishedLately && r.config.Archive.Location == ""
	if task.wait > 0 || !task.finished && !task.deleted || task.announced || stale {
		return done, nil
	}
	job, err := r.lastStateOf(ctx, task, nil)
	if err != nil {
		return taskResult{}, err
	}
	evidence := r.newEvidence(ctx, job)
	for _, pod := range task.pods {
		if pod.Object == nil && !pod.Gone {
			if pod.Object, err = r.config.Cluster.GetPod(ctx, pod.Ref); errors.Is(err, kube.ErrGone) {
				continue
			} else if err != nil {
				return taskResult{}, err
			}
		}
		if pod.Object != nil {
			evidence.AddPod(pod.Object)
		}
	}
	subject, message := evidence.Decide(time.Now()), "ended"
	if r.config.Archive.Location != "" {
		message = "would save"
	}
	r.announce(ctx, task, message, subject.Decision(), subject)
	return done, nil
}

func (r *Recorder) announce(ctx context.Context, task *saveTask, message string, decision policy.Decision, subject *policy.Subject) {
	attributes := []slog.Attr{slog.String("state", string(decision.State)), slog.Bool("disputed", decision.Disputed), slog.Int("pods", len(subject.Pods()))}
	if !task.finished {
		attributes = append(attributes, slog.Bool("deletedUnfinished", true))
	}
	if cause := judge.Cause(decision.Verdict).Message; cause != "" && (decision.State != verdict.Succeeded || decision.Disputed) {
		attributes = append(attributes, slog.String("cause", cause))
	}
	r.logJob(task.ref).LogAttrs(ctx, slog.LevelInfo, message, attributes...)
	if !task.inBacklog || task.finishedLately {
		r.config.Events.JobEnded(ctx, decision, subject.Owner())
	}
}

func (r *Recorder) logJob(ref policy.Ref) *slog.Logger {
	return r.config.Log.With("namespace", text.Clean(ref.Namespace), "name", text.Clean(ref.Name), "uid", text.Clean(string(ref.UID)))
}

// newEvidence starts the judgment of one Job. The decision only informs whoever reads the entry: a pass makes its own.
func (r *Recorder) newEvidence(ctx context.Context, job *batchv1.Job) judge.Evidence {
	return judge.NewEvidence(r.config.Policy, job, r.namespaces.get(ctx, r.config.Cluster, job.Namespace))
}

// namespaceCache spares a request for each Job. It is emptied as a whole, so that it holds no Namespace that is long gone.
type namespaceCache struct {
	mu      sync.Mutex
	emptied time.Time
	read    map[string]func() *corev1.Namespace
}

// get returns nil for a Namespace that cannot be read at once. A Job is saved without it.
func (c *namespaceCache) get(ctx context.Context, from *kube.Cluster, name string) *corev1.Namespace {
	c.mu.Lock()
	if time.Since(c.emptied) > namespaceLifetime {
		c.emptied, c.read = time.Now(), map[string]func() *corev1.Namespace{}
	}
	if c.read[name] == nil {
		c.read[name] = sync.OnceValue(func() *corev1.Namespace {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			namespace, err := from.GetNamespace(ctx, name)
			if err != nil {
				return nil
			}
			return namespace
		})
	}
	read := c.read[name]
	c.mu.Unlock()
	return read()
}

func (r *Recorder) noteMissed(job policy.Ref, pods int) {
	r.logJob(job).Warn("missed a Job: it was deleted before it could be saved")
	r.logsLost.Add(int64(pods))
}
