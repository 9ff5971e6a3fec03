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
	Records []*slim.Object
	// Query lists them, among at least that many objects.
	Query informers.Query
	Among int

	feed *Feed
}

func (p *partition) others(records []*slim.Object) Others {
	f := p.feed()
	query := f.query
	query.Namespace = p.namespace
	return Others{Records: records, Query: query, Among: len(p.entries), feed: f}
}

// Correct takes a fresh copy of one of the records' objects, or nil if it is gone. It reports whether that was news to the tracker.
func (o Others) Correct(before *slim.Object, obj metav1.Object) bool {
	var fresh *slim.Object
	if obj != nil {
		if obj.GetResourceVersion() == before.ResourceVersion {
			return false
		}
		fresh = slim.Reduce(o.feed.config, o.feed.definition, obj)
	}
	t := o.feed.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	if fresh != nil {
		fresh = t.keepLabels(fresh, obj)
	}
	e := o.feed.kind.find(before.Namespace(), before.Name)
	return o.feed.retired() || e != nil && t.applyFresh(e, before, fresh)
}

// Descendants are all that the claimed object's cascade rests on.
func (c *Claim) Descendants() (all []Others) {
	t := c.queue.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	byPartition := map[*partition][]*slim.Object{}
	for _, record := range verdict.DescendantsOf(c.Record, dependents{t}) {
		p := t.kinds[record.Resource()].partitions[record.Namespace()]
		if p.synced() && !record.Terminating() { // the owner is in doubt while a kind is listed again
			byPartition[p] = append(byPartition[p], record)
		}
	}
	for p, records := range byPartition {
		all = append(all, p.others(records))
	}
	return all
}

// UnprovenGroups are those that have pushed the claimed object out. There are none while the watch is known to have
// brought all but the changes of the last moment, as it is throughout a drain.
func (c *Claim) UnprovenGroups(moment time.Duration) []ranking.Group {
	c.queue.tracker.mu.Lock()
	defer c.queue.tracker.mu.Unlock()
	if time.Since(c.feed.currentAsOf) < moment {
		return nil
	}
	return c.entry.place.PushedOutOf(c.entry.record)
}

// Newest are all the members that one of UnprovenGroups keeps.
func (c *Claim) Newest(group ranking.Group) Others {
	c.queue.tracker.mu.Lock()
	defer c.queue.tracker.mu.Unlock()
	p := c.entry.partition
	if c.feed.retired() || p.rankings[group] == nil {
		return Others{}
	}
	return p.others(p.rankings[group].Kept())
}

// noteEcho takes the event of a deletion. Events come in order, so if a worker has seen that object alive,
// the watch has now brought all that happened before.
func (f *Feed) noteEcho(obj metav1.Object) {
	e := f.kind.find(obj.GetNamespace(), obj.GetName())
	if e != nil && e.record.UID == obj.GetUID() && e.progress != nil && e.progress.aliveAt.After(f.currentAsOf) {
		f.currentAsOf = e.progress.aliveAt
	}
}
