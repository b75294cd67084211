package kube

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

const (
	// watchLifetime bounds how long a connection that has silently died can go unnoticed.
	watchLifetime = 10 * time.Minute
	relistPause   = time.Second
)

// ObjectList is a typed list, such as a *batchv1.JobList.
type ObjectList interface {
	runtime.Object
	metav1.ListInterface
}

// Source is a collection to watch. Resource and Namespace only name it in errors.
type Source[L ObjectList] struct {
	Resource, Namespace          string
	LabelSelector, FieldSelector string
	List                         func(context.Context, metav1.ListOptions) (L, error)
	Watch                        func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Handler is told what a watch sees, one call at a time. While a method runs, the watch waits.
type Handler[T any] interface {
	// Listing starts a list of the whole collection: the first, or one after the watch has expired.
	Listing()
	// Listed ends a list. An object that Changed has not been given since Listing is gone.
	Listed()
	// Changed is given each object of a list, maybe twice, and then each one that is added or modified.
	// An object of a list shares memory with its whole page, so copy what is kept for long.
	Changed(object *T)
	// Deleted is given an object's last state.
	Deleted(object *T)
	// Connected is given nil each time a watch is opened, and the error each time a list or a watch fails.
	Connected(err error)
}

// Watch lists a collection and then follows its changes, until ctx ends. It
// resumes a watch that is dropped, and lists again after one that has expired.
// It returns early only if its first list fails or its first watch is refused.
//
// Unlike an informer it holds no objects, so its memory does not grow with the
// collection. Each list gets a new Caller, because one that has given up stays so.
func Watch[T any, L ObjectList](ctx context.Context, newCaller func() *Caller, source Source[L], handler Handler[T]) error {
	w := &watcher[T, L]{source: source, handler: handler}
	for first := true; ; first = false {
		version, err := w.list(ctx, newCaller())
		if err == nil {
			err = w.follow(ctx, version)
		}
		switch {
		case ctx.Err() != nil:
			return nil
		case first && !w.opened:
			return err
		}
		handler.Connected(err)
		if Sleep(ctx, relistPause) != nil {
			return nil
		}
	}
}

type watcher[T any, L ObjectList] struct {
	source  Source[L]
	handler Handler[T]
	opened  bool // the server has not refused every watch
}

// list returns the resourceVersion of the first page. A list that resumes after an
// expired token mixes versions, and only a watch from the oldest misses nothing.
func (w *watcher[T, L]) list(ctx context.Context, calls *Caller) (version string, err error) {
	w.handler.Listing()
	var malformed error
	err = List(ctx, calls, w.source.LabelSelector, func(ctx context.Context, options metav1.ListOptions) (L, error) {
		options.FieldSelector = w.source.FieldSelector
		return w.source.List(ctx, options)
	}, func(page L) {
		if version == "" {
			version = page.GetResourceVersion()
		}
		malformed = errors.Join(malformed, meta.EachListItem(page, func(item runtime.Object) error {
			return deliver(item, w.handler.Changed)
		}))
	})
	if err = errors.Join(err, malformed); err != nil {
		return "", Explain("list", w.source.Resource, w.source.Namespace, err)
	}
	w.handler.Listed()
	return version, nil
}

// follow returns why the watch cannot be resumed.
func (w *watcher[T, L]) follow(ctx context.Context, version string) error {
	// The RetryWatcher opens watches on a goroutine of its own, and the handler is called only on this one.
	attempts := make(chan error)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	events, err := watchtools.NewRetryWatcherWithContext(ctx, version, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector, options.FieldSelector = w.source.LabelSelector, w.source.FieldSelector
			options.TimeoutSeconds = new(int64(watchLifetime.Seconds()))
			opened, err := w.source.Watch(ctx, options)
			select {
			case attempts <- err:
			case <-ctx.Done():
			}
			return opened, err
		},
	})
	for err == nil {
		select {
		case failure := <-attempts:
			err = w.noteAttempt(failure)
		case event, open := <-events.ResultChan():
			if err = errors.New("the watch ended"); open {
				err = w.handle(event)
			}
		}
	}
	return w.explain(err)
}

// noteAttempt returns the errors that opening the same watch again cannot get past.
func (w *watcher[T, L]) noteAttempt(err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		return err
	}
	w.opened = true
	if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
		return err
	}
	w.handler.Connected(w.explain(err))
	return nil
}

func (w *watcher[T, L]) handle(event watch.Event) error {
	switch event.Type {
	case watch.Error:
		return apierrors.FromObject(event.Object)
	case watch.Deleted:
		return deliver(event.Object, w.handler.Deleted)
	default:
		return deliver(event.Object, w.handler.Changed)
	}
}

func (w *watcher[T, L]) explain(err error) error {
	if err == nil {
		return nil
	}
	return Explain("watch", w.source.Resource, w.source.Namespace, err)
}

func deliver[T any](object runtime.Object, to func(*T)) error {
	typed, ok := any(object).(*T)
	if !ok {
		return errors.New("the answer holds an object of another kind")
	}
	to(typed)
	return nil
}
