package gc

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/informers"
	"github.com/ttlgc/ttlgc/metrics"
)

// discoveryInterval bounds how long a new, upgraded or removed CRD goes unnoticed.
// Polling needs no right on CRDs, and also covers aggregated APIs.
const discoveryInterval = 4 * time.Second

// watchedKinds keeps informers and workers running for each kind that the config wants and the cluster serves.
type watchedKinds struct {
	collector  *Collector
	rediscover chan struct{}

	mu       sync.Mutex      // taken before the tracker's lock, and also held across a change of config
	lifetime context.Context // nil before the first discovery, and once nothing more may be started
	served   *informers.Served
	running  map[string]*watchedKind // by resource
}

type watchedKind struct {
	tracked *tracker.Kind
	metrics *metrics.Resource
	failure apierr.Lasting
}

func newWatchedKinds(c *Collector) *watchedKinds {
	return &watchedKinds{collector: c, rediscover: make(chan struct{}, 1), running: map[string]*watchedKind{}}
}

func (w *watchedKinds) follow(ctx context.Context) {
	c := w.collector
	defer w.stopStarting()
	var failure apierr.Lasting
	expected := w.settingsResources()
	for {
		cfg := c.tracker.Config()
		served, err := c.client.Discover(ctx, cfg.Groups())
		if err == nil {
			expected = w.confirmAbsences(ctx, cfg.Config, served, expected)
		}
		if ctx.Err() != nil {
			return
		}
		failure.Log(c.log, "API discovery failed; known kinds go on", err)
		if err == nil {
			w.setServed(ctx, served)
		}
		select {
		case <-ctx.Done():
			return
		case <-w.rediscover:
		case <-time.After(discoveryInterval):
		}
	}
}

// settingsResources are those that can carry a hold. They count as served until they are known not to be.
func (w *watchedKinds) settingsResources() []informers.Resource {
	resources := []informers.Resource{informers.NamespacedResource(config.PolicyResource, config.PolicyVersion, config.PolicyKind)}
	for _, s := range kinds.Schedulers() {
		if !slices.Contains(w.collector.options.OmittedSchedulers, s.Resource) {
			resources = append(resources, informers.NamespacedResource(s.Resource, s.Versions[0], s.Kind))
		}
	}
	return resources
}

// confirmAbsences corrects a discovery that lacks an expected resource, since dropping that would
// make its holds invisible. It returns those to expect in the next one.
func (w *watchedKinds) confirmAbsences(ctx context.Context, cfg *config.Config, served *informers.Served,
	expected []informers.Resource) (next []informers.Resource) {
	wanted := append(cfg.Kinds().Resources(), config.PolicyResource)
	for _, scheduler := range kinds.Schedulers() {
		wanted = append(wanted, scheduler.Resource)
	}
	for _, resource := range expected {
		name := resource.GroupResource().String()
		if slices.Contains(wanted, name) && !w.collector.client.ConfirmAbsent(ctx, served, resource, w.scopes()[0]) &&
			len(served.Versions(name)) == 0 {
			next = append(next, resource)
		}
	}
	for _, name := range wanted {
		if resource, listed, _ := served.Find(name); listed {
			next = append(next, resource)
		}
	}
	return next
}

func (w *watchedKinds) setServed(ctx context.Context, served *informers.Served) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lifetime, w.served = ctx, served
	w.reconcile()
}

func (w *watchedKinds) setConfig(cfg *config.Config) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.collector.tracker.SetConfig(cfg)
	w.reconcile()
	select {
	case w.rediscover <- struct{}{}:
	default:
	}
}

func (w *watchedKinds) stopStarting() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lifetime = nil
}

func (w *watchedKinds) discovered() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.served != nil
}

// reconcile starts, replaces and stops only the kinds that differ from what is wanted.
func (w *watchedKinds) reconcile() {
	if w.lifetime == nil {
		return
	}
	cfg := w.collector.tracker.Config()
	// Settings come first, so that no object is judged as if it had none.
	w.reconcileSettings(config.PolicyResource, nil, true)
	for _, scheduler := range kinds.Schedulers() {
		w.reconcileSettings(scheduler.Resource, scheduler, slices.Contains(cfg.Schedulers(), scheduler))
	}
	w.collector.tracker.SetDiscovered()
	catalog := cfg.Kinds()
	wanted := catalog.Resources()
	for resource := range w.running {
		if !slices.Contains(wanted, resource) {
			w.stop(resource)
		}
	}
	var starts []func()
	for _, resource := range wanted {
		if start := w.reconcileKind(catalog, resource); start != nil {
			starts = append(starts, start)
		}
	}
	for _, start := range starts { // only now, so that no owner is judged as if the kinds of its descendants did not exist
		start()
	}
}

// reconcileSettings takes no scheduler for the policies.
func (w *watchedKinds) reconcileSettings(resource string, scheduler *kinds.Scheduler, wanted bool) {
	c, known := w.collector, []string{config.PolicyVersion}
	if scheduler != nil {
		known = scheduler.Versions
	}
	switch api, served, err := w.served.Find(resource, known...); {
	case wanted && (served || err != nil) && slices.Contains(c.options.OmittedSchedulers, resource):
		c.tracker.OmitSettings(resource, scheduler)
	case wanted && err != nil:
		c.tracker.SetSettingsUndiscovered(resource, scheduler, err)
	case wanted && served && api.Namespaced:
		for _, feed := range c.tracker.FollowSettings(resource, scheduler, api, w.scopes()) {
			w.runFeed(feed.Lifetime(), func(ctx context.Context) { informers.Follow(ctx, c.client, feed.Query(), feed) })
		}
	default:
		c.tracker.DropSettings(resource)
	}
}

// reconcileKind returns what starts the kind's feeds, if it needs new ones.
func (w *watchedKinds) reconcileKind(catalog kinds.Catalog, resource string) (start func()) {
	c := w.collector
	definition, api, err := w.choose(catalog, resource)
	if err == nil && (definition == nil || !api.Namespaced && len(c.options.Namespaces) > 0) {
		w.stop(resource)
		return nil
	}
	if w.running[resource] == nil {
		w.start(resource)
	}
	kind := w.running[resource]
	kind.metrics.SetRules(c.tracker.Config().RulesOf(resource))
	kind.failure.Log(c.log.With(zap.String("resource", resource)), "cannot watch a resource", err)
	if err != nil {
		kind.tracked.SetUnwatchable()
		return nil
	}
	if followed, following := kind.tracked.Following(); !following || followed != api {
		return func() { w.startFeeds(kind.tracked, definition, api) }
	}
	return nil
}

// choose returns no definition and no error for a resource that the cluster does not serve.
func (w *watchedKinds) choose(catalog kinds.Catalog, resource string) (*kinds.Kind, informers.Resource, error) {
	groupErr := w.served.Failure(catalog.Of(resource)[0].Group())
	if current := w.running[resource]; groupErr != nil && current != nil { // a watch that works outlasts failed discovery
		api, following := current.tracked.Following()
		if definition, _ := catalog.Choose(resource, []string{api.Version}); following && definition != nil {
			return definition, api, nil
		}
	}
	versions := w.served.Versions(resource)
	if len(versions) == 0 {
		return nil, informers.Resource{}, groupErr
	}
	definition, version := catalog.Choose(resource, versions)
	if definition == nil {
		return nil, informers.Resource{}, fmt.Errorf("no definition fits the served versions %v", versions)
	}
	api := w.served.Resource(resource, version)
	return definition, api, definition.CheckKind(api.Kind)
}

func (w *watchedKinds) start(resource string) {
	c, ctx := w.collector, w.lifetime
	counters := c.options.Metrics.AddResource(resource, vocabulary())
	kind := &watchedKind{tracked: c.tracker.AddKind(resource, counters), metrics: counters}
	w.running[resource] = kind
	for _, due := range kind.tracked.DueQueues() {
		c.running.Go(func() { c.runDeletes(ctx, due) })
	}
}

func (w *watchedKinds) stop(resource string) {
	kind := w.running[resource]
	if kind == nil {
		return
	}
	kind.metrics.Remove()
	kind.tracked.Drop()
	delete(w.running, resource)
	w.collector.log.Info("stopped watching", zap.String("resource", resource))
}

func (w *watchedKinds) startFeeds(kind *tracker.Kind, definition *kinds.Kind, api informers.Resource) {
	c := w.collector
	for _, feed := range kind.NewFeeds(definition, api, w.scopes()) {
		w.runFeed(feed.Lifetime(), func(ctx context.Context) {
			c.awaitSettings(ctx)
			informers.Follow(ctx, c.client, feed.Query(), feed)
		})
	}
}

// awaitSettings gives the policies a head start, since they say which labels a record must keep.
// If they take longer, the namespaces that need it are listed a second time.
func (c *Collector) awaitSettings(ctx context.Context) {
	const longestWait = 2 * time.Second
	for started := time.Now(); c.tracker.SettingsLoading() && time.Since(started) < longestWait; {
		if !sleep(ctx, 5*time.Millisecond) {
			return
		}
	}
}

// scopes are the namespaces to watch, where "" stands for the whole cluster.
func (w *watchedKinds) scopes() []string {
	if namespaces := w.collector.options.Namespaces; len(namespaces) > 0 {
		return namespaces
	}
	return []string{""}
}

// runFeed runs follow until the feed is retired or the daemon stops.
func (w *watchedKinds) runFeed(feedLifetime context.Context, follow func(context.Context)) {
	lifetime := w.lifetime
	w.collector.running.Go(func() {
		ctx, cancel := context.WithCancel(lifetime)
		defer cancel()
		defer context.AfterFunc(feedLifetime, cancel)()
		follow(ctx)
	})
}
