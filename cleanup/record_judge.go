package cleanup

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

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
func (r *Recorder) announceOnly(ctx context.Context, k *task) (outcome, error) {
	done := outcome{podsSaved: true, logsSaved: true, entrySaved: k.wait <= 0}
	stale := k.unchecked && !k.recent && r.options.Archive.Location == ""
	if k.wait > 0 || !k.finished && !k.deleted || k.announced || stale {
		return done, nil
	}
	job, err := r.lastStateOf(ctx, k, nil)
	if err != nil {
		return outcome{}, err
	}
	inventory := r.inventoryFor(ctx, job)
	for _, pod := range k.pods {
		if pod.object == nil && !pod.gone {
			if pod.object, err = r.cluster().getPod(ctx, pod.ref); errors.Is(err, errGone) {
				continue
			} else if err != nil {
				return outcome{}, err
			}
		}
		if pod.object != nil {
			inventory.AddPod(pod.object)
		}
	}
	subject, message := theJob(inventory), "ended"
	if r.options.Archive.Location != "" {
		message = "would save"
	}
	r.announce(ctx, k, message, subject.Decision(), subject)
	return done, nil
}

func (r *Recorder) announce(ctx context.Context, k *task, message string, decision policy.Decision, subject *policy.Subject) {
	attributes := []slog.Attr{slog.String("state", string(decision.State)), slog.Bool("disputed", decision.Disputed), slog.Int("pods", len(subject.Pods()))}
	if !k.finished {
		attributes = append(attributes, slog.Bool("deletedUnfinished", true))
	}
	if len(decision.Findings) > 0 && (decision.State != verdict.Succeeded || decision.Disputed) {
		attributes = append(attributes, slog.String("cause", decision.Findings[0].Message))
	}
	r.logJob(k.ref).LogAttrs(ctx, slog.LevelInfo, message, attributes...)
	if !k.unchecked || k.recent {
		r.events.jobEnded(ctx, decision, subject.Owner())
	}
}

func (r *Recorder) logJob(ref policy.Ref) *slog.Logger {
	return r.options.Log.With("namespace", text.Clean(ref.Namespace), "name", text.Clean(ref.Name), "uid", text.Clean(string(ref.UID)))
}

// inventoryFor starts the judgment of one Job. The decision only informs whoever reads the entry: a pass makes its own.
func (r *Recorder) inventoryFor(ctx context.Context, job *batchv1.Job) *policy.Inventory {
	inventory := policy.NewInventory(r.options.Policy, nil)
	inventory.AddJob(job)
	inventory.MarkPodsRead(job.Namespace)
	if namespace := r.namespaces.get(ctx, r.cluster(), job.Namespace); namespace != nil {
		inventory.AddNamespace(namespace)
	}
	return inventory
}

// theJob decides about an inventory with one Job. Pods that were orphaned from it may be subjects too.
func theJob(inventory *policy.Inventory) *policy.Subject {
	subjects := inventory.Decide(time.Now())
	return subjects[slices.IndexFunc(subjects, func(s *policy.Subject) bool { return s.Ref().Kind == policy.KindJob })]
}

// namespaceCache spares a request for each Job. It is emptied as a whole, so that it holds no Namespace that is long gone.
type namespaceCache struct {
	mu      sync.Mutex
	emptied time.Time
	read    map[string]func() *corev1.Namespace
}

// get returns nil for a Namespace that cannot be read at once. A Job is saved without it.
func (c *namespaceCache) get(ctx context.Context, from cluster, name string) *corev1.Namespace {
	c.mu.Lock()
	if time.Since(c.emptied) > namespaceLifetime {
		c.emptied, c.read = time.Now(), map[string]func() *corev1.Namespace{}
	}
	if c.read[name] == nil {
		c.read[name] = sync.OnceValue(func() *corev1.Namespace {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			namespace, err := kube.Get(ctx, from.calls(), from.client.CoreV1().Namespaces().Get, name)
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
