package tracker

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// update applies one change to an object. It takes nil for one that is gone, and also forgets one that needs no tracking.
// It reviews the object, and the members of its groups that move up or down as a result.
func (t *Tracker) update(kind *Kind, namespace, name string, object *slim.Object) {
	var moved []*slim.Object
	old := kind.find(namespace, name)
	if old != nil {
		moved = old.unrank()
	}
	switch {
	case object != nil && object.NeedsTracking():
		e := t.put(kind, object)
		moved = append(moved, t.rank(e)...)
		t.review(e)
	case old != nil:
		t.remove(old, informers.Raw{})
	}
	t.reviewMoved(kind, namespace, moved)
}

// drop forgets an object that is gone, and takes its last state.
func (t *Tracker) drop(e *entry, last informers.Raw) {
	moved := e.unrank()
	t.remove(e, last)
	t.reviewMoved(e.partition.kind, e.partition.namespace, moved)
}

func (t *Tracker) reviewMoved(kind *Kind, namespace string, moved []*slim.Object) {
	for _, other := range moved {
		t.review(kind.find(namespace, other.Name()))
	}
}

// applyFresh lets a fresh read stand in for the watch event that has yet to come. The read is
// only known to be the newer of the two if the entry still has the object that it had before.
func (t *Tracker) applyFresh(e *entry, before, fresh *slim.Object) (applied bool) {
	if e.gone || e.object != before || fresh != nil && fresh.ResourceVersion() == before.ResourceVersion() {
		return false
	}
	t.update(e.partition.kind, e.partition.namespace, before.Name(), fresh)
	return true
}

// put stores an object and takes no verdict.
func (t *Tracker) put(kind *Kind, object *slim.Object) *entry {
	e := kind.find(object.Namespace(), object.Name())
	switch {
	case e != nil && e.object == object:
		return e
	case e != nil && e.object.UID() == object.UID():
		e.unrank()
		t.index.remove(e)
		if e.object.Outcome() != object.Outcome() {
			t.Runs.end(e, informers.Raw{})
			t.Saves.endRun(e)
			t.Saves.descendantChanged(object)
		} else if e.object.FinishedMicros != object.FinishedMicros {
			t.Saves.finishMoved(e)
		}
		t.reviewRelativesSoon(e.object, object)
		t.Changes.noteEdit(e.object, object)
		e.object = object
		e.endWriteBackOff()
	default:
		if e != nil {
			t.remove(e, informers.Raw{})
		}
		t.Saves.descendantChanged(object)
		t.reviewRelativesSoon(nil, object)
		e = &entry{object: object, partition: kind.ensurePartition(object.Namespace())}
		e.partition.entries.Put(e)
	}
	t.index.add(e)
	return e
}

// remove takes the object's last state, if the watch has shown that.
func (t *Tracker) remove(e *entry, last informers.Raw) {
	e.gone = true
	t.Runs.end(e, last)
	t.Saves.endRun(e)
	e.endWriteBackOff()
	e.unrank()
	t.index.remove(e)
	t.unschedule(e)
	t.reviewRelativesSoon(e.object, nil)
	delete(t.reporter.warned, e)
	t.selectedBeneath.Delete(e)
	e.setHoldable(false)
	e.show(notJudged)
	t.Changes.examiner.Forget(e.object)
	p := e.partition
	p.entries.Delete(e.object.Name())
	if p.entries.Len() == 0 {
		delete(p.kind.partitions, p.namespace)
	}
	if e.deleteAccepted() {
		t.endRemoval(e, true)
	}
}

// rank puts e in the groups that it now belongs to, and returns the objects that move up or down as a result.
func (t *Tracker) rank(e *entry) (moved []*slim.Object) {
	p := e.partition
	if e.gone || !p.synced() {
		return nil
	}
	groups := t.judge.GroupsOf(e.object, t.teams.Namespace(p.namespace))
	if e.slot.Groups() == groups {
		return nil
	}
	promoted := e.unrank()
	if p.rankings == nil {
		p.rankings = ranking.Rankings{}
	}
	e.slot, moved = p.rankings.Add(e.object, groups)
	return append(promoted, moved...)
}

// reviewRelativesSoon reviews the owners and descendants whose verdict a change of an object can alter. Before or after may be nil.
func (t *Tracker) reviewRelativesSoon(before, after *slim.Object) {
	changed := cmp.Or(after, before)
	if !before.HeldAlike(after) {
		beneath := verdict.DescendantsOf(changed, t.index)
		t.reviewSoon(slices.DeleteFunc(beneath, func(child *slim.Object) bool { return !child.IsParkableChild() }))
	}
	if before != nil && (after == nil || after.Outcome() == "") { // A review of what has finished reaches its Pods by itself.
		t.reviewSoon(t.podsBeneath(before))
	}
	if before.SameForOwners(after, t.index.hasDependents(changed.UID())) {
		return
	}
	review := t.reviewOwnersSoon
	if after == nil || after.Terminating() {
		review = t.reviewOwnersLater
	}
	for _, object := range [...]*slim.Object{before, after} {
		if object != nil {
			review(object.Owners())
		}
	}
}

// reviewOwnersLater is for a dependent that goes, and so can only free its owners. Their review walks all their descendants,
// so it waits the longer the more they have. A drain of those would otherwise cost the square of their number.
func (t *Tracker) reviewOwnersLater(owners []types.UID) {
	const perHundredChildren = 50 * time.Millisecond
	children := 0
	for _, owner := range verdict.AncestorsOf(owners, t.index) {
		children += t.index.childrenOf[owner.UID()].len()
		t.delay.ScheduleBy(t.index.byUID.Get(owner.UID()), t.clock.Now().Add(time.Duration(children/100)*perHundredChildren))
	}
}

func (t *Tracker) reviewOwnersSoon(owners []types.UID) {
	t.reviewSoon(verdict.AncestorsOf(owners, t.index))
}

// reviewSoon goes through the delay, so that a burst of changes costs one review, and none falls in the middle
// of a list. A claim takes its own verdict, so nothing is wrongly deleted meanwhile.
func (t *Tracker) reviewSoon(objects []*slim.Object) {
	for _, object := range objects {
		if e := t.index.byUID.Get(object.UID()); e != nil {
			t.delay.Schedule(e, t.clock.Now())
		}
	}
}
