package tracker

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/internal/keyed"
	"github.com/ttlgc/ttlgc/gc/internal/workqueue"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/informers"
	"github.com/ttlgc/ttlgc/metrics"
)

// Kind is a resource that the config wants and the cluster serves.
type Kind struct {
	tracker  *Tracker
	resource string
	metrics  *metrics.Resource
	// Due objects wait apart by propagation, so that slow cascades hold up no background delete.
	foreground, background *Queue

	partitions  map[string]*partition // by namespace
	feeds       map[string]*Feed      // by namespace, or one under "" for the whole cluster
	api         informers.Resource
	fingerprint config.Fingerprint
	unwatchable bool
}

// AddKind starts tracking a resource. It has no objects until its feeds have synced.
func (t *Tracker) AddKind(resource string, counters *metrics.Resource) *Kind {
	t.mu.Lock()
	defer t.mu.Unlock()
	foreground := newQueue(t, deleting{t}, workqueue.Options[*entry]{
		Metrics: workqueue.NewMetrics(resource, t.options.Metrics.Queues()), Place: func(e *entry) *workqueue.Place { return &e.toDelete },
	})
	t.kinds[resource] = &Kind{
		tracker: t, resource: resource, metrics: counters, partitions: map[string]*partition{},
		foreground: foreground, background: queueOver(t, deleting{t}, foreground.entries.Sibling()),
	}
	t.coverage.update()
	return t.kinds[resource]
}

// DueQueues give the kind's objects that are to be deleted.
func (k *Kind) DueQueues() []*Queue { return []*Queue{k.foreground, k.background} }

// Following returns the API version that the kind's feeds follow, if it has any.
func (k *Kind) Following() (api informers.Resource, following bool) {
	k.tracker.mu.Lock()
	defer k.tracker.mu.Unlock()
	return k.api, len(k.feeds) > 0
}

// NewFeeds replaces the kind's feeds by one for each namespace; "" stands for the whole cluster.
// The definition must be of the config in force. Until a feed has synced, its objects are left alone.
func (k *Kind) NewFeeds(definition *kinds.Kind, api informers.Resource, namespaces []string) []*Feed {
	t := k.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	k.retireFeeds()
	k.api, k.fingerprint, k.unwatchable, k.feeds = api, t.judge.Fingerprint(definition.Resource), false, map[string]*Feed{}
	var feeds []*Feed
	for _, namespace := range namespaces {
		k.feeds[namespace] = newFeed(k, definition, namespace)
		feeds = append(feeds, k.feeds[namespace])
	}
	t.coverage.update()
	return feeds
}

// SetUnwatchable retires the kind's feeds and forgets its objects.
func (k *Kind) SetUnwatchable() {
	k.tracker.mu.Lock()
	defer k.tracker.mu.Unlock()
	k.unwatchable = true
	k.clear()
}

// Drop ends the tracking of the kind, and shuts its queues down.
func (k *Kind) Drop() {
	k.tracker.mu.Lock()
	defer k.tracker.mu.Unlock()
	k.clear()
	k.foreground.ShutDown()
	k.background.ShutDown()
	delete(k.tracker.kinds, k.resource)
	k.tracker.coverage.update()
}

// clear yields. The owners are in doubt before it does, since they are about to lose sight of their descendants.
func (k *Kind) clear() {
	k.retireFeeds()
	k.tracker.coverage.update()
	for _, p := range k.partitions {
		for _, e := range p.entries.All() {
			if k.tracker.yield(verdictCost); e.gone {
				continue
			}
			if e.deleteAccepted() { // The object may still exist, so its removal must not be counted.
				k.tracker.endRemoval(e, false)
			}
			k.tracker.remove(e, informers.Raw{})
		}
	}
}

func (k *Kind) retireFeeds() {
	for _, f := range k.feeds {
		f.Retire()
	}
	k.feeds = nil
}

// fits reports whether the kind's slim objects are what cfg would make of the same objects.
func (k *Kind) fits(cfg *config.Config) bool {
	definition, _ := cfg.Kinds().Choose(k.resource, []string{k.api.Version})
	return definition != nil && cfg.Fingerprint(definition.Resource) == k.fingerprint
}

// listed reports whether every object of the kind has a verdict, be it from a watch that has since failed.
func (k *Kind) listed() bool {
	for _, f := range k.feeds {
		if !f.synced {
			return false
		}
	}
	return len(k.feeds) > 0
}

// failing is false while a first list is under way, which is part of every start.
func (k *Kind) failing() bool {
	return k.unwatchable || slices.ContainsFunc(slices.Collect(maps.Values(k.feeds)), (*Feed).Failing)
}

// ready reports whether changes are being followed in all the kind's namespaces.
func (k *Kind) ready() bool {
	for _, f := range k.feeds {
		if !f.up() {
			return false
		}
	}
	return len(k.feeds) > 0
}

// feedOf returns the feed that covers a namespace, or nil.
func (k *Kind) feedOf(namespace string) *Feed {
	if f := k.feeds[""]; f != nil {
		return f
	}
	return k.feeds[namespace]
}

func (k *Kind) find(namespace, name string) *entry {
	if p := k.partitions[namespace]; p != nil {
		return p.entries.Get(name)
	}
	return nil
}

func (k *Kind) ensurePartition(namespace string) *partition {
	if k.partitions[namespace] == nil {
		k.partitions[namespace] = &partition{
			kind: k, namespace: namespace, entries: keyed.New(func(e *entry) string { return e.object.Name() }),
			shown: map[shownClass]int{},
		}
	}
	return k.partitions[namespace]
}

func (k *Kind) reference(object *slim.Object) corev1.ObjectReference {
	return corev1.ObjectReference{
		APIVersion: k.api.GroupVersion().String(), Kind: k.api.Kind,
		Namespace: object.Namespace(), Name: object.Name(), UID: object.UID(),
	}
}

// Synced fails until the Namespaces are known, every kind has synced or failed, and what it has brought is judged.
func (t *Tracker) Synced() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.judgingAll() {
		return errors.New("waiting for every object to be judged")
	}
	return t.synced()
}

func (t *Tracker) synced() error {
	if !t.teams.HasNamespaces() {
		return errors.New("waiting to read Namespaces")
	}
	if resource := t.teams.Loading(); resource != "" {
		return fmt.Errorf("waiting for %s to sync", resource)
	}
	if loading, _ := t.coverage.volumesState(); loading {
		return fmt.Errorf("waiting for %s to sync", slim.VolumeClaimResource)
	}
	for _, kind := range t.kinds {
		waiting := len(kind.feeds) == 0 && !kind.unwatchable
		for _, f := range kind.feeds {
			waiting = waiting || !f.up() && !f.Failing()
		}
		if waiting {
			return fmt.Errorf("waiting for %s to sync", kind.resource)
		}
	}
	return nil
}
