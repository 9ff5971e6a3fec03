package informers

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
)

// Handler receives the objects of a Query. T is what it keeps of one object.
type Handler[T any] interface {
	// Slim reduces an object during a list, and says whether Replace should get the result.
	// It must change nothing, since a list can be abandoned.
	Slim(obj metav1.Object) (T, bool)
	// Replace gives the whole set, at first and after every gap in the watch.
	Replace(items []T)
	Update(obj metav1.Object)
	// Delete gives an object's last state, when it is gone or no longer selected.
	Delete(obj metav1.Object)
	// Health gets nil when changes are being followed, and the cause when they are not.
	Health(err error)
}

func retryBackoff() wait.Backoff {
	// The cap is low so that a right granted again, or a server that is back, is noticed soon.
	return wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.25, Steps: 10, Cap: 4 * time.Second}
}

// Follow lists and watches until ctx ends, and retries whatever fails.
func Follow[T any](ctx context.Context, client *Client, query Query, handler Handler[T]) {
	health := &health{report: handler.Health}
	defer health.close()
	// The reflector's own complaints repeat what Health reports, at every retry.
	logger := klog.FromContext(ctx).V(3)
	ctx = klog.NewContext(ctx, logger)
	backoff := retryBackoff()
	for {
		// A new Reflector starts from the present, not from a resourceVersion that a restored
		// etcd or a re-created CRD may not know.
		store := &follower[T]{client: client, query: query, handler: handler, health: health}
		reflector := cache.NewReflectorWithOptions(
			&cache.ListWatch{ListWithContextFunc: store.list, WatchFuncWithContext: store.watch}, nil, store,
			cache.ReflectorOptions{
				Name: query.Resource.GroupResource().String(), TypeDescription: query.Resource.GroupResource().String(),
				Logger: &logger, Backoff: new(retryBackoff()), Clock: interruptibleClock{ctx: ctx},
			})
		started := time.Now()
		err := reflector.ListAndWatchWithContext(ctx)
		if ctx.Err() != nil {
			return
		}
		health.down(err)
		if err == nil && time.Since(started) > 10*time.Second {
			backoff = retryBackoff()
		}
		pause := backoff.Step()
		if err != nil && !store.watched { // with list allowed but not watch, do not list all the time
			pause += 4 * store.listTook
		}
		<-interruptibleClock{ctx: ctx}.After(pause)
	}
}

// follower is the store and the ListWatch of one Reflector run.
type follower[T any] struct {
	client  *Client
	query   Query
	handler Handler[T]
	health  *health

	streaming bool // the open watch began with the initial events
	watched   bool
	listed    []T
	listTook  time.Duration
}

// list hands its items to Replace on the side, since the Reflector would want whole objects.
func (f *follower[T]) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	started := time.Now()
	var items []T
	version, err := f.client.List(ctx, f.query, func(obj metav1.Object) {
		if item, keep := f.handler.Slim(obj); keep {
			items = append(items, item)
		}
	})
	if err != nil {
		return nil, err
	}
	f.streaming, f.listed, f.listTook = false, items, time.Since(started)
	return &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: version}}, nil
}

// watch reports health because the Reflector retries some failures without telling anyone.
func (f *follower[T]) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	f.streaming = options.SendInitialEvents != nil
	watcher, err := f.client.watch(ctx, f.query, options, f.health.watchEnded)
	switch {
	case err == nil && !f.streaming:
		f.watched = true
		f.health.up()
	case utilnet.IsConnectionRefused(err), apierrors.IsTooManyRequests(err):
		f.health.down(err)
	}
	return watcher, err
}

// Transformer slims the initial events of a streaming list, which the Reflector buffers.
func (f *follower[T]) Transformer() cache.TransformFunc {
	return func(obj any) (any, error) {
		if item, keep := f.handler.Slim(obj.(metav1.Object)); keep {
			return item, nil
		}
		return nil, nil
	}
}

func (f *follower[T]) Replace(streamed []any, _ string) error {
	items := f.listed
	f.listed = nil
	for _, item := range streamed {
		if item != nil {
			items = append(items, item.(T))
		}
	}
	f.handler.Replace(items)
	if f.streaming {
		f.watched = true
		f.health.up()
	}
	return nil
}

func (f *follower[T]) Add(obj any) error { return f.Update(obj) }

func (f *follower[T]) Update(obj any) error {
	f.handler.Update(obj.(metav1.Object))
	return nil
}

func (f *follower[T]) Delete(obj any) error {
	f.handler.Delete(obj.(metav1.Object))
	return nil
}

func (f *follower[T]) Resync() error { return errors.New("resync is not enabled") }

// interruptibleClock ends waits with ctx. The Reflector's back-off between streaming lists
// ignores its context, and would hold up shutdown.
type interruptibleClock struct {
	clock.RealClock
	ctx context.Context
}

func (c interruptibleClock) After(d time.Duration) <-chan time.Time {
	fired := make(chan time.Time, 1)
	go func() {
		select {
		case <-c.ctx.Done():
		case <-time.After(d):
		}
		fired <- time.Now()
	}()
	return fired
}
