package tracker

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// Others are tracked objects, of one kind and namespace, that a claimed object's verdict rests on. A worker reads them
// afresh, since a watch that has gone silent would not show their changes.
type Others struct {
	Objects []*slim.Object
	// Query lists them, among at least that many objects.
	Query informers.Query
	Among int

	feed *Feed
}

func (p *partition) others(objects []*slim.Object) Others {
	f := p.feed()
	query := f.Query()
	query.Namespace = p.namespace
	return Others{Objects: objects, Query: query, Among: p.entries.Len(), feed: f}
}

// Correct takes a fresh copy of one of the Objects, or nil if it is gone. It reports whether that was news to the tracker.
func (o Others) Correct(before *slim.Object, obj metav1.Object) bool {
	var fresh *slim.Object
	if obj != nil {
		if obj.GetResourceVersion() == before.ResourceVersion() {
			return false
		}
		fresh = o.feed.reduce(obj)
	}
	t := o.feed.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	if fresh != nil {
		fresh = t.Labels.keep(fresh, obj)
	}
	e := o.feed.kind.find(before.Namespace(), before.Name())
	switch {
	case o.feed.Retired():
		return true
	case e == nil:
		return fresh != nil && fresh.NeedsTracking()
	}
	// If the watch has changed the entry meanwhile, it may be catching up, and so still be behind the fresh copy.
	return t.applyFresh(e, before, fresh) || fresh == nil || fresh.ResourceVersion() != e.object.ResourceVersion()
}

// Descendants are all that the claimed object's cascade rests on.
func (c *Claim) Descendants() (all []Others) {
	t := c.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	byPartition := map[*partition][]*slim.Object{}
	for _, object := range verdict.DescendantsOf(c.Object, t.index) {
		p := t.kinds[object.Resource()].partitions[object.Namespace()]
		if p.synced() && !object.Terminating() { // While a kind is listed again, the owner is in doubt anyway.
			byPartition[p] = append(byPartition[p], object)
		}
	}
	for p, objects := range byPartition {
		all = append(all, p.others(objects))
	}
	return all
}

// UnprovenGroups are those that have pushed the claimed object out. There are none while the watch is known to have
// brought all but the changes of the last moment, as it is throughout a drain.
func (c *Claim) UnprovenGroups(moment time.Duration) []ranking.Group {
	c.tracker.mu.Lock()
	defer c.tracker.mu.Unlock()
	if c.pushedOutOf = new(c.entry.slot.PushedOutOf(c.entry.object)); time.Since(c.feed.currentAsOf) < moment {
		return nil
	}
	return *c.pushedOutOf
}

// Newest are all the members that one of UnprovenGroups keeps.
func (c *Claim) Newest(group ranking.Group) Others {
	c.tracker.mu.Lock()
	defer c.tracker.mu.Unlock()
	p := c.entry.partition
	if c.feed.Retired() || p.rankings[group] == nil {
		return Others{}
	}
	return p.others(p.rankings[group].Kept())
}

// noteDeletion takes the watch event of a deletion. Events come in order, so if a worker has seen that object alive,
// the watch has now brought all that happened before.
func (f *Feed) noteDeletion(obj metav1.Object) {
	e := f.kind.find(obj.GetNamespace(), obj.GetName())
	if e != nil && e.object.UID() == obj.GetUID() && e.progress != nil && e.progress.aliveAt.After(f.currentAsOf) {
		f.currentAsOf = e.progress.aliveAt
	}
}
