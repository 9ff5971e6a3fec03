package tracker

import (
	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/slim"
)

// update applies one change to an object: its new record, or nil if it is not to be tracked.
// It also reviews the members of its groups that move up or down as a result.
func (t *Tracker) update(kind *Kind, namespace, name string, record *slim.Object) {
	var moved []*slim.Object
	old := kind.find(namespace, name)
	if old != nil {
		moved = t.unrank(old)
	}
	switch {
	case record != nil:
		e := t.put(kind, record)
		moved = append(moved, t.rank(e)...)
		t.review(e)
	case old != nil:
		t.remove(old)
	}
	for _, other := range moved {
		t.review(kind.find(namespace, other.Name))
	}
}

// put stores a record and takes no verdict.
func (t *Tracker) put(kind *Kind, record *slim.Object) *entry {
	e := kind.find(record.Namespace(), record.Name)
	switch {
	case e != nil && e.record == record:
		return e
	case e != nil && e.record.UID == record.UID:
		t.unrank(e)
		t.unindex(e)
		if e.record.Outcome() != record.Outcome() || !e.record.FinishedAt().Equal(record.FinishedAt()) {
			t.endRun(e)
		}
		t.reviewKinSoon(e.record, record)
		t.noteEdit(e.record, record)
		e.record = record
		e.endBackOff()
	default:
		if e != nil {
			t.remove(e)
		}
		t.reviewKinSoon(nil, record)
		e = &entry{record: record, partition: kind.ensurePartition(record.Namespace())}
	}
	delete(e.partition.entries, record.Name) // or the key would keep the old record's string alive
	e.partition.entries[record.Name] = e
	t.index(e)
	return e
}

func (t *Tracker) remove(e *entry) {
	t.endRun(e)
	e.gone = true
	e.endBackOff()
	t.unrank(e)
	t.unindex(e)
	t.unschedule(e)
	t.reviewKinSoon(e.record, nil)
	delete(t.warned, e)
	t.grace.examiner.Forget(e.record)
	p := e.partition
	delete(p.entries, e.record.Name)
	if len(p.entries) == 0 {
		delete(p.kind.partitions, p.namespace)
	}
	if e.deleteAccepted() {
		t.endRemoval(e, true)
	}
}

func (t *Tracker) index(e *entry) {
	t.byUID[e.record.UID] = e
	for _, owner := range e.record.Owners() {
		addTo(t.childrenOf, owner, e)
	}
	if ref := e.record.Scheduler(); ref.Kind != nil {
		addTo(t.runsOf, schedulerKey{e.partition.namespace, ref}, e)
	}
}

func (t *Tracker) unindex(e *entry) {
	if t.byUID[e.record.UID] == e {
		delete(t.byUID, e.record.UID)
	}
	for _, owner := range e.record.Owners() {
		removeFrom(t.childrenOf, owner, e)
	}
	removeFrom(t.runsOf, schedulerKey{e.partition.namespace, e.record.Scheduler()}, e)
}

func addTo[K comparable](index map[K]map[*entry]struct{}, key K, e *entry) {
	if index[key] == nil {
		index[key] = map[*entry]struct{}{}
	}
	index[key][e] = struct{}{}
}

func removeFrom[K comparable](index map[K]map[*entry]struct{}, key K, e *entry) {
	delete(index[key], e)
	if len(index[key]) == 0 {
		delete(index, key)
	}
}

// rank puts e in the groups that it now belongs to, and returns the records that it displaced.
func (t *Tracker) rank(e *entry) (demoted []*slim.Object) {
	p := e.partition
	groups := t.config.GroupsOf(e.record, t.namespace(p.namespace))
	if e.place.Groups() == groups {
		return nil
	}
	t.unrank(e)
	if p.rankings == nil {
		p.rankings = ranking.Rankings{}
	}
	e.place, demoted = p.rankings.Add(e.record, groups)
	return demoted
}

// unrank takes e out of its groups, and returns the records that moved up in its place.
func (t *Tracker) unrank(e *entry) (promoted []*slim.Object) {
	promoted = e.partition.rankings.Remove(e.record, e.place)
	e.place = nil
	return promoted
}

// refresh takes every verdict of a partition again. All ranks are settled first,
// so that no verdict rests on a group that is half built.
func (t *Tracker) refresh(p *partition) {
	if p.synced() {
		for _, e := range p.entries {
			t.rank(e)
		}
	}
	for _, e := range p.entries {
		t.review(e)
	}
}
