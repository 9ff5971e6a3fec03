package wait

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/informers"
)

// watcher follows one target for wait. The waiter's lock guards it.
type watcher struct {
	cluster.Target
	waiter   *waiter
	selector labels.Selector

	synced  bool
	seen    bool
	open    map[types.UID]objectState // These have not reached the goal yet.
	settled map[types.UID]bool
}

type objectState struct {
	name    string
	uid     types.UID
	outcome kinds.Outcome
	problem error
}

func newWatcher(waiter *waiter, t cluster.Target, selector labels.Selector) *watcher {
	return &watcher{Target: t, waiter: waiter, selector: selector, open: map[types.UID]objectState{}, settled: map[types.UID]bool{}}
}

// follow resumes a cut watch where it stopped. An informer would list again, and miss the
// outcome of an object that finished and was deleted in between.
func (w *watcher) follow(ctx context.Context, query informers.Query) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := w.listAndWatch(ctx, query); err != nil && ctx.Err() == nil {
			w.waiter.locked(func() { w.interrupted(err) })
		}
	}, time.Second)
}

func (w *watcher) listAndWatch(ctx context.Context, query informers.Query) error {
	client := w.waiter.client
	listed := map[types.UID]objectState{}
	version, err := client.List(ctx, query, func(obj metav1.Object) {
		if one, selected := w.stateOf(obj); selected {
			listed[one.uid] = one
		}
	})
	if err != nil {
		return err
	}
	w.waiter.locked(func() { w.replace(listed) })
	events, err := watchtools.NewRetryWatcherWithContext(ctx, version, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, query, options)
		},
	})
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		w.waiter.locked(func() { w.apply(event) })
	}
	return nil
}

func (w *watcher) stateOf(obj metav1.Object) (one objectState, selected bool) {
	status, err := w.Definition.Evaluate(kinds.NewObject(obj))
	return objectState{obj.GetName(), obj.GetUID(), status.Outcome, err}, w.selector.Matches(labels.Set(obj.GetLabels()))
}

func (w *watcher) replace(listed map[types.UID]objectState) {
	for uid, last := range w.open {
		if _, found := listed[uid]; !found {
			w.gone(last)
		}
	}
	for _, one := range listed {
		w.observe(one)
	}
	w.synced = true
	w.waiter.review()
}

// apply reads the outcome from a deletion too, which with a TTL of 0 may be the only event to show it.
func (w *watcher) apply(event watch.Event) {
	one, selected := w.stateOf(event.Object.(metav1.Object))
	delete(w.open, one.uid)
	if selected {
		w.observe(one)
	}
	if event.Type == watch.Deleted {
		w.gone(one)
	}
	w.waiter.review()
}

func (w *watcher) interrupted(err error) {
	switch {
	case apierrors.IsForbidden(err) && w.Implied:
		w.waiter.streams.Warnf("skipped %s, which you may not watch", w.Definition.Resource)
		w.synced = true
		w.waiter.review()
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
		w.waiter.finish(err)
	default:
		w.waiter.streams.Warnf("still waiting, despite: %v", err)
	}
}

func (w *watcher) observe(one objectState) {
	w.seen = true
	// For a name, the first object to have it decides.
	if w.settled[one.uid] || w.Name != "" && len(w.settled) > 0 {
		return
	}
	name := cluster.DisplayName(w.API, one.name)
	switch {
	case one.outcome == "" && one.problem != nil && w.waiter.goal != forDeleted:
		w.waiter.finish(fmt.Errorf("%s: %w", name, one.problem))
	case one.outcome == "" || w.waiter.goal == forDeleted:
		w.open[one.uid] = one
	case w.waiter.goal == forFinished || w.waiter.goal == string(one.outcome):
		w.settle(one, string(one.outcome))
	default:
		w.waiter.finish(cli.WithExitStatus(exitWrongOutcome, fmt.Errorf("%s ended as %s, not %s", name, one.outcome, w.waiter.goal)))
	}
}

func (w *watcher) gone(last objectState) {
	switch _, awaited := w.open[last.uid]; {
	case !awaited:
	case w.waiter.goal == forDeleted:
		w.settle(last, forDeleted)
	default:
		w.waiter.finish(cli.WithExitStatus(exitDeletedFirst, fmt.Errorf("%s was deleted before it was seen to finish",
			cluster.DisplayName(w.API, last.name))))
	}
}

func (w *watcher) settle(one objectState, how string) {
	delete(w.open, one.uid)
	w.settled[one.uid] = true
	w.waiter.streams.Printf("%s %s", cluster.DisplayName(w.API, one.name), how)
}
