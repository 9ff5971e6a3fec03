package informers

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	clientfeatures "k8s.io/client-go/features"
	"k8s.io/klog/v2"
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

const (
	// The server is asked to end each watch within followedWatchLifetime. So a connection that has
	// died in silence is noticed, and so is a streaming list that will never end.
	followedWatchLifetime = 45 * time.Second
	// A watch is resumed only if it reopens at once. Any longer gap could hide an etcd restore,
	// after which the old resourceVersion lies in the future and would skip changes without an error.
	longestGap = 5 * time.Second
	// If a watch ends after quietSpell without an event, the loop tests that events still get through.
	quietSpell = 10 * time.Second
)

var errSilent = errors.New("the watch has gone silent")

func retryBackoff() wait.Backoff {
	// The cap is low so that a right granted again, or a server that is back, is noticed soon.
	return wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.25, Steps: 10, Cap: 4 * time.Second}
}

// Follow lists and watches until ctx ends, and lists again after whatever fails.
//
// It does the work of client-go's Reflector, which resumes a watch after any outage, retries
// a streaming list that never ends for ever, and reports neither.
func Follow[T any](ctx context.Context, client *Client, query Query, handler Handler[T]) {
	f := &follower[T]{
		client: client, query: query, handler: handler, health: &health{report: handler.Health},
		streamLists: streamsFaster(query.Resource) && clientfeatures.FeatureGates().Enabled(clientfeatures.WatchListClient),
	}
	defer f.health.close()
	backoff := retryBackoff()
	for {
		f.watchedSince, f.listTook = time.Time{}, 0
		err := f.listAndWatch(ctx)
		if ctx.Err() != nil {
			return
		}
		f.health.down(err)
		f.wasSilent = errors.Is(err, errSilent)
		if !f.watchedSince.IsZero() && time.Since(f.watchedSince) > 10*time.Second {
			backoff = retryBackoff()
		}
		pause := backoff.Step()
		if f.watchedSince.IsZero() { // A daemon that may list but not watch must not list all the time.
			pause += 4 * f.listTook
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// streamsFaster is true for what travels as protobuf. For JSON pages are faster, since the API server scans an object's text again
// for each layer that a watch event wraps round it. Either way, a list is one snapshot that is no older than the request.
func streamsFaster(resource Resource) bool { return newTyped(resource) != nil }

type follower[T any] struct {
	client  *Client
	query   Query
	handler Handler[T]
	health  *health

	streamLists  bool
	wasSilent    bool
	version      string // The handler has reached this resourceVersion.
	lastEvent    time.Time
	watchedSince time.Time // It is zero unless a watch followed the latest list.
	listTook     time.Duration
}

// listAndWatch returns only with the reason why it must list again.
func (f *follower[T]) listAndWatch(ctx context.Context) error {
	if f.wasSilent {
		if err := f.checkEventsPass(ctx); err != nil {
			return err
		}
	}
	events, err := f.list(ctx)
	if err != nil {
		return err
	}
	f.watchedSince, f.lastEvent = time.Now(), time.Now()
	for {
		f.health.up()
		if err := f.applyEvents(events); err != nil {
			return err
		}
		if events, err = f.resume(ctx, events.expired()); err != nil {
			return err
		}
	}
}

// list gives the handler the whole set, and returns the watch that goes on from there.
func (f *follower[T]) list(ctx context.Context) (*eventStream, error) {
	if f.streamLists {
		events, err := f.streamList(ctx)
		if err == nil || ctx.Err() != nil || utilnet.IsConnectionRefused(err) || apierrors.IsTooManyRequests(err) {
			return events, err
		}
		// Many servers refuse streaming lists, which costs little to find out again each time.
	}
	started := time.Now()
	var items []T
	version, err := f.client.List(ctx, f.query, func(obj metav1.Object) { items = f.collect(items, obj) })
	if err != nil {
		return nil, err
	}
	f.version, f.listTook = version, time.Since(started)
	f.handler.Replace(items)
	return f.open(ctx, metav1.ListOptions{ResourceVersion: version})
}

func (f *follower[T]) collect(items []T, obj metav1.Object) []T {
	if item, keep := f.handler.Slim(obj); keep {
		return append(items, item)
	}
	return items
}

// streamList reads the initial events of a watch, up to the bookmark that closes them.
func (f *follower[T]) streamList(ctx context.Context) (*eventStream, error) {
	events, err := f.open(ctx,
		metav1.ListOptions{SendInitialEvents: new(true), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan})
	if err != nil {
		return nil, err
	}
	var items []T
	for {
		change, obj, err := events.next()
		switch {
		case err == nil && change == watch.Added:
			items = f.collect(items, obj)
			continue
		case err == nil && change == watch.Bookmark && obj.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true":
			f.version = obj.GetResourceVersion()
			f.handler.Replace(items)
			return events, nil
		case err == nil && change == watch.Bookmark:
			continue
		case err == nil:
			err = errors.New("changes came before its closing bookmark")
		}
		events.Close()
		if !isServerError(err) && ctx.Err() == nil {
			f.streamLists = false
			klog.FromContext(ctx).Info("a streaming list did not end, as happens behind some proxies; reading pages from now on",
				"resource", f.query.Resource.GroupResource().String(), "cause", err.Error())
		}
		return nil, err
	}
}

func (f *follower[T]) open(ctx context.Context, options metav1.ListOptions) (*eventStream, error) {
	const spread = 5 // These seconds keep the watches of all kinds from ending together.
	options.AllowWatchBookmarks = true
	if options.TimeoutSeconds == nil {
		options.TimeoutSeconds = new(int64(followedWatchLifetime/time.Second) - rand.Int64N(spread))
	}
	return f.client.openWatch(ctx, f.query, options)
}

// applyEvents passes on one watch's events. It returns nil if the watch can be resumed.
func (f *follower[T]) applyEvents(events *eventStream) error {
	defer events.Close()
	started := time.Now()
	for {
		change, obj, err := events.next()
		switch {
		case err == nil:
		case isServerError(err):
			return err
		case events.overdue():
			return fmt.Errorf("%w: the server did not end it when asked to", errSilent)
		case time.Since(started) < time.Second && f.lastEvent.Before(started): // The next watch would end in the same way.
			return fmt.Errorf("%w: %w", errWatchEnded, err)
		default:
			return nil
		}
		switch change {
		case watch.Added, watch.Modified:
			f.handler.Update(obj)
		case watch.Deleted:
			f.handler.Delete(obj)
		}
		f.version, f.lastEvent = obj.GetResourceVersion(), time.Now()
	}
}

// resume opens the next watch. onSchedule says that the last one ran for as long as it was asked to.
func (f *follower[T]) resume(ctx context.Context, onSchedule bool) (*eventStream, error) {
	if onSchedule {
		f.health.downUnlessUpWithin(longestGap)
	} else {
		f.health.downUnlessUpWithin(reopenGrace)
	}
	started := time.Now()
	events, err := f.open(ctx, metav1.ListOptions{ResourceVersion: f.version})
	switch {
	case err != nil:
		return nil, err
	case time.Since(started) > longestGap:
		err = errWatchEnded
	case time.Since(f.lastEvent) > quietSpell:
		f.health.up()
		err = f.checkEventsPass(ctx)
		f.lastEvent = time.Now()
	}
	if err != nil {
		events.Close()
		return nil, err
	}
	return events, nil
}

// checkEventsPass tells a quiet resource from a proxy that swallows events. A watch from the very
// first revision gets an event at once: as a rule, the error that this revision is too old.
// In a new cluster it may not be too old for a resource that has never had an object. The event is
// then the bookmark that the server sends 2 seconds before a watch's end, so this watch is short.
func (f *follower[T]) checkEventsPass(ctx context.Context) error {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	events, err := f.open(ctx, metav1.ListOptions{ResourceVersion: "1", TimeoutSeconds: new(int64(4))})
	if err == nil {
		defer events.Close()
		_, _, err = events.next()
	}
	if err == nil || apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
		return nil
	}
	if events == nil || isServerError(err) {
		return err
	}
	return fmt.Errorf("%w: no event gets through", errSilent)
}
