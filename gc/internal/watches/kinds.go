package watches

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/timers"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/informers"
	"github.com/ttlgc/ttlgc/metrics"
)

type watchedKind struct {
	tracked *tracker.Kind
	metrics *metrics.Resource
	failure apierr.Lasting
}

// reconcile starts, replaces and stops only the informers that differ from what is wanted. It expects the lock, as do all it calls.
func (w *Watches) reconcile() {
	if w.lifetime == nil {
		return
	}
	cfg := w.Tracker.Judge().Config
	// Policies and schedulers come first, so that no object is judged as if it had none.
	for _, source := range team.Sources(kinds.Schedulers()) {
		w.reconcileSource(source, source.IsPolicies() || slices.Contains(cfg.Schedulers(), source.Scheduler))
	}
	w.Tracker.Teams.SetDiscovered()
	catalog := cfg.Kinds()
	wanted := catalog.Resources()
	for resource := range w.kinds {
		if !slices.Contains(wanted, resource) {
			w.stopKind(resource)
		}
	}
	var starts []func()
	for _, resource := range wanted {
		if start := w.reconcileKind(catalog, resource, cfg.RulesOf(resource)); start != nil {
			starts = append(starts, start)
		}
	}
	// The feeds start only now, so that no owner is judged as if the kinds of its descendants did not exist.
	for _, start := range starts {
		start()
	}
}

func (w *Watches) reconcileSource(source team.Source, wanted bool) {
	teams := w.Tracker.Teams
	switch api, served, err := w.served.Find(source.Resource(), source.Versions()...); {
	case wanted && (served || err != nil) && w.omits(source):
		teams.Omit(source)
	case wanted && err != nil:
		teams.SetUndiscovered(source, err)
	case wanted && served && api.Namespaced:
		for _, feed := range teams.Follow(source, api, w.scopes()) {
			w.runFeed(feed.Lifetime(), func(ctx context.Context) { informers.Follow(ctx, w.Client, feed.Query(), feed) })
		}
	default:
		teams.Drop(source)
	}
}

// reconcileKind returns what starts the kind's feeds, if it needs new ones.
func (w *Watches) reconcileKind(catalog kinds.Catalog, resource string, ruleNames []string) (start func()) {
	definition, api, err := w.chooseVersion(catalog, resource)
	if err == nil && (definition == nil || !api.Namespaced && len(w.Namespaces) > 0) {
		w.stopKind(resource)
		return nil
	}
	if w.kinds[resource] == nil {
		w.startKind(resource)
	}
	kind := w.kinds[resource]
	kind.metrics.SetRules(ruleNames)
	kind.failure.Log(w.Logger.With(zap.String("resource", resource)), "cannot watch a resource", err)
	if err != nil {
		kind.tracked.SetUnwatchable()
		return nil
	}
	if followed, following := kind.tracked.Following(); !following || followed != api {
		return func() { w.startFeeds(kind.tracked, definition, api) }
	}
	return nil
}

// chooseVersion returns no definition and no error for a resource that the cluster does not serve.
// A watch that works outlasts a failed discovery of its group.
func (w *Watches) chooseVersion(catalog kinds.Catalog, resource string) (*kinds.Kind, informers.Resource, error) {
	if current := w.kinds[resource]; current != nil && w.served.Failure(catalog.Of(resource)[0].Group()) != nil {
		api, following := current.tracked.Following()
		if definition, _ := catalog.Choose(resource, []string{api.Version}); following && definition != nil {
			return definition, api, nil
		}
	}
	return w.served.Choose(catalog, resource)
}

func (w *Watches) startKind(resource string) {
	ctx, counters := w.lifetime, w.Metrics.AddResource(resource, w.Vocabulary)
	kind := &watchedKind{tracked: w.Tracker.AddKind(resource, counters), metrics: counters}
	w.kinds[resource] = kind
	for _, due := range kind.tracked.DueQueues() {
		w.running.Go(func() { w.RunDeletes(ctx, due) })
	}
}

func (w *Watches) stopKind(resource string) {
	kind := w.kinds[resource]
	if kind == nil {
		return
	}
	kind.metrics.Remove()
	kind.tracked.Drop()
	delete(w.kinds, resource)
	w.Logger.Info("stopped watching", zap.String("resource", resource))
}

func (w *Watches) startFeeds(kind *tracker.Kind, definition *kinds.Kind, api informers.Resource) {
	for _, feed := range kind.NewFeeds(definition, api, w.scopes()) {
		w.runFeed(feed.Lifetime(), func(ctx context.Context) {
			w.awaitPolicies(ctx)
			informers.Follow(ctx, w.Client, feed.Query(), feed)
		})
	}
}

// runFeed runs follow on a goroutine, until the feed is retired or the daemon stops.
func (w *Watches) runFeed(feedLifetime context.Context, follow func(context.Context)) {
	lifetime := w.lifetime
	w.running.Go(func() {
		ctx, cancel := context.WithCancel(lifetime)
		defer cancel()
		defer context.AfterFunc(feedLifetime, cancel)()
		follow(ctx)
	})
}

// awaitPolicies gives them a head start, since they say which labels a slim object must keep.
// If they take longer, the namespaces that need it are listed a second time.
func (w *Watches) awaitPolicies(ctx context.Context) {
	const longestWait = 2 * time.Second
	for started := time.Now(); w.Tracker.Teams.Loading() && time.Since(started) < longestWait; {
		if !timers.Sleep(ctx, 5*time.Millisecond) {
			return
		}
	}
}
