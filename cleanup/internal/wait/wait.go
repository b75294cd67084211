// Package wait watches some Jobs until the outcome of each is known.
package wait

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobsweep/jobsweep/cleanup/internal/judge"
	"github.com/jobsweep/jobsweep/cleanup/internal/kube"
	"github.com/jobsweep/jobsweep/cleanup/internal/podlog"
	"github.com/jobsweep/jobsweep/policy"
	"github.com/jobsweep/jobsweep/policy/verdict"
)

// waitTick is how often a wait judges the Jobs that have changed. Judging at
// each event would take quadratic time for a Job with thousands of pods.
const waitTick = 50 * time.Millisecond

// Config is what a wait needs beside its Query.
type Config struct {
	Cluster   *kube.Cluster
	Namespace string
	Selector  labels.Selector
	// Policy names the sidecars.
	Policy policy.Policy
	// Timeout is 0 for none.
	Timeout time.Duration
	// Concurrency is how many logs are fetched at once, and Streams how many are followed.
	Concurrency, Streams int
}

// Query says which Jobs to wait for.
type Query struct {
	// Names are those of Jobs that exist. With none, the Jobs are those that the selector matches at the start.
	Names []string
	// TailLines is how many lines to return from the end of each deciding log.
	TailLines int
	// Notify, if set, is told in a sentence what holds up a Job or the wait. It gets one call at a time.
	Notify func(message string)
}

// Outcome is how a wait for one Job ended.
type Outcome string

// The outcomes. Only Succeeded means that the work is known to be done.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
	Disputed  Outcome = "disputed"
	Stuck     Outcome = "stuck"
	Deleted   Outcome = "deleted" // before it was seen to finish
	TimedOut  Outcome = "timed-out"
)

// Result is the answer for one Job. Its text is safe to print.
type Result struct {
	policy.Ref
	Outcome Outcome `json:"outcome"`
	// Cause says in a sentence what led to the Outcome.
	Cause string `json:"cause"`
	verdict.Verdict
	Owner string `json:"owner,omitempty"`
	// Log is nil if no lines were asked for, or if the Job has no pod.
	Log *LogTail `json:"log,omitempty"`
}

// ErrTimedOut is returned by a wait whose time ran out before it could list the Jobs.
var ErrTimedOut = errors.New("the time ran out (--timeout) before the API server listed the Jobs")

// waiter is one call of Run. Two watches write what they see into it, and one loop judges that.
type waiter struct {
	Config
	Query
	// namespaceObject is read only if a rule of the policy selects by its labels.
	namespaceObject *corev1.Namespace
	logs            *logTails

	mu           sync.Mutex
	jobs         map[types.UID]*awaitedJob
	watches      []*watchState
	announced    bool
	confirmAfter time.Time // when a list of pods that failed may be tried again
}

// Run returns a Result for each Job, by name.
func Run(ctx context.Context, config Config, query Query) ([]Result, error) {
	logCtx, stopLogs := context.WithCancel(ctx)
	w := newWaiter(logCtx, config, query)
	defer w.logs.running.Wait()
	defer stopLogs()

	watching, stop := ctx, func() {}
	if config.Timeout > 0 {
		watching, stop = context.WithTimeout(ctx, config.Timeout)
	}
	defer stop()
	err := w.watch(watching)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case watching.Err() != nil && len(w.jobs) == 0:
		return nil, ErrTimedOut
	case watching.Err() == nil && err != nil:
		return nil, err
	}
	return w.results(ctx), nil
}

func newWaiter(logCtx context.Context, config Config, query Query) *waiter {
	query.Names = slices.Compact(slices.Sorted(slices.Values(query.Names)))
	if query.Notify == nil {
		query.Notify = func(string) {}
	}
	config.Cluster = config.Cluster.Reconnecting()
	return &waiter{
		Config: config, Query: query, jobs: map[types.UID]*awaitedJob{},
		logs: &logTails{ctx: logCtx, reader: podlog.NewReader(config.Cluster), lines: query.TailLines, maxStreams: config.Streams},
	}
}

// watch returns once every Job has an outcome, on an error, or when ctx ends.
func (w *waiter) watch(ctx context.Context) error {
	if err := w.readNamespace(ctx); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	jobs, pods := newJobEvents(w), newPodEvents(w)
	group.Go(func() error { return kube.Watch(ctx, w.Cluster.NewCaller, w.jobSource(), jobs) })
	group.Go(func() error {
		defer stop()
		if !jobs.awaitFirstList(ctx) {
			return nil
		}
		source, err := w.podSource()
		if err != nil {
			return err
		}
		group.Go(func() error { return kube.Watch(ctx, w.Cluster.NewCaller, source, pods) })
		if !pods.awaitFirstList(ctx) {
			return nil
		}
		return w.judgeUntilDone(ctx)
	})
	return group.Wait()
}

// readNamespace is needed only because a rule that selects by namespace labels may name sidecars.
func (w *waiter) readNamespace(ctx context.Context) (err error) {
	if !slices.ContainsFunc(w.Policy.Rules, func(rule policy.Rule) bool { return rule.Match.NamespaceSelector != nil }) {
		return nil
	}
	if w.namespaceObject, err = w.Cluster.GetNamespace(ctx, w.Namespace); err != nil {
		return fmt.Errorf("the policy has a namespaceSelector: %w", kube.Explain("get", "namespaces", w.Namespace, err))
	}
	return nil
}

func (w *waiter) judgeUntilDone(ctx context.Context) error {
	for {
		unconfirmed, done, err := w.judgeAll(time.Now())
		switch {
		case done || err != nil:
			return err
		case len(unconfirmed) > 0:
			w.confirm(ctx, unconfirmed)
		}
		if kube.Sleep(ctx, waitTick) != nil {
			return nil
		}
	}
}

// judgeAll returns the Jobs that seem to have an outcome, and whose pods must be listed again before it counts.
func (w *waiter) judgeAll(now time.Time) (unconfirmed []*awaitedJob, done bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var open, ended []*awaitedJob
	for _, job := range w.sortedJobs() {
		if job.result != nil {
			continue
		}
		if job.judge(now, w.decide) {
			w.logs.follow(job)
		}
		if job.settle(now); job.result != nil {
			ended = append(ended, job)
			continue
		}
		open = append(open, job)
		if job.seemsOver() && job.confirmation == nil && now.After(w.confirmAfter) {
			unconfirmed = append(unconfirmed, job)
		}
	}
	if len(open) == 0 {
		return nil, true, nil
	}
	w.tellProgress(open, ended, now)
	return unconfirmed, false, w.lastingRefusal(now)
}

// decide applies the policy to a Job alone, for its sidecars and its owner.
func (w *waiter) decide(job *awaitedJob, now time.Time) *policy.Subject {
	return judge.NewEvidence(w.Policy, job.object, w.namespaceObject).Decide(now)
}

// confirm lists pods afresh. Job and pod events come in no fixed order, but the
// controller saw a pod's end before it finished the Job, so a list that starts now has it.
func (w *waiter) confirm(ctx context.Context, jobs []*awaitedJob) {
	w.mu.Lock()
	selector, confirmations := podSelector(jobs), map[*awaitedJob]*confirmation{}
	for _, job := range jobs {
		confirmations[job] = newConfirmation(job)
	}
	w.mu.Unlock()
	err := kube.EachPod(ctx, w.Cluster.Caller(), w.Cluster.Client, w.Namespace, selector, func(pod *corev1.Pod) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if job := w.ownerOf(pod); confirmations[job] != nil {
			confirmations[job].add(job, pod)
		}
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case err == nil:
		for job, c := range confirmations {
			c.at, job.confirmation, job.changed = time.Now(), c, true
		}
	case ctx.Err() == nil:
		w.confirmAfter = time.Now().Add(time.Second)
		w.tell("%v; trying again", kube.Explain("list", "pods", w.Namespace, err))
	}
}

// results is called once the watches have ended.
func (w *waiter) results(ctx context.Context) []Result {
	ctx, cancel := context.WithTimeout(ctx, logPatience)
	defer cancel()
	jobs := w.sortedJobs()
	results := make([]Result, len(jobs))
	var fetches errgroup.Group
	fetches.SetLimit(w.Concurrency)
	for i, job := range jobs {
		if job.result == nil {
			job.timeOut(time.Now(), w.decide)
		}
		results[i] = *job.result
		fetches.Go(func() error {
			results[i].Log = w.logs.last(ctx, job)
			return nil
		})
	}
	_ = fetches.Wait() // a LogTail holds its own problem
	return results
}
