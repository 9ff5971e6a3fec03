package tracker

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/internal/events"
	"github.com/ttlgc/ttlgc/gc/internal/keyed"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/gc/internal/workqueue"
	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/slim"
)

// entry is one tracked object, for as long as its UID lasts. There is one for every finished
// object in the cluster, so it is kept to 64 bytes.
type entry struct {
	object           *slim.Object
	partition        *partition    // It never changes, so it may be read without the lock.
	slot             *ranking.Slot // nil outside the groups of keepLast and keepAtMost
	progress         *progress     // nil until there is something to remember
	recheck          workqueue.Deadline
	toDelete, toSave workqueue.Place
	since            uint32 // Unix seconds at which it became due or terminating
	shownAs          shownClass
	claimed          taskSet // the tasks that workers have in hand
	expired          bool    // It has been counted as an expiration.
	listed           bool    // The list that is being applied has shown it.
	saved            bool    // Its present run has a record in the archive.
	// uncompared says that the record may lack something that the cluster has. They are compared before the object goes.
	uncompared bool
	// holdable says that a pause or an unexamined change can hold the object up, so that it is to be reviewed when those end.
	holdable bool
	gone     bool
}

// progress is what has been done about an entry.
type progress struct {
	warnings events.Raised
	// writing holds back deletes and patches alike, since each changes what the other would find. A change of the object ends it.
	writing backOff
	// parking holds back the next parking of an object whose last one may be undone. No change of the object ends it.
	parking backOff
	saving  backOff

	removal *removal  // set once a delete was accepted
	aliveAt time.Time // A worker that went on to delete the object saw it alive after this.
	// recordedFinish is the finish under which a Pod has its record, if the finish has moved since.
	recordedFinish time.Time
	saveFailedAt   time.Duration // see unsaved.failed
}

// idle reports that there is nothing to remember.
func (p *progress) idle() bool {
	return p.warnings.Empty() && p.writing == backOff{} && p.parking == backOff{} && p.saving == backOff{} && p.removal == nil &&
		p.recordedFinish.IsZero() && p.aliveAt.IsZero()
}

func (e *entry) ensureProgress() *progress {
	if e.progress == nil {
		e.progress = &progress{}
	}
	return e.progress
}

// recorded reports that nothing more is to be saved before the object may go.
func (e *entry) recorded() bool { return e.saved && !e.uncompared }

func (e *entry) reference() witness.Reference {
	o := e.object
	return witness.Reference{
		API: e.partition.kind.api, Namespace: o.Namespace(), Name: o.Name(), UID: o.UID(), Owners: o.Owners(), Finished: o.Outcome() != "",
	}
}

func (e *entry) deleteAccepted() bool { return e.progress != nil && e.progress.removal != nil }

// writeBackOff returns a copy, which is zero for an entry with no progress.
func (e *entry) writeBackOff() backOff {
	if e.progress == nil {
		return backOff{}
	}
	return e.progress.writing
}

// endWriteBackOff is for when its cause may have changed. The count of attempts stays.
func (e *entry) endWriteBackOff() (ended bool) {
	if e.progress == nil || !e.progress.writing.timer.Running() {
		return false
	}
	e.progress.writing.timer.Stop()
	return true
}

func (e *entry) setHoldable(holdable bool) {
	if holdable && !e.holdable {
		e.partition.holdable++
	} else if !holdable && e.holdable {
		e.partition.holdable--
	}
	e.holdable = holdable
}

func (e *entry) rank() ranking.Rank { return e.slot.Rank(e.object) }

// rankTrusted is false while the watch may have missed the removal of newer members of e's groups.
func (e *entry) rankTrusted() bool { return e.slot == nil || e.partition.feed().caughtUp() }

// unrank takes e out of its groups, and returns the objects that moved up in its place.
func (e *entry) unrank() (promoted []*slim.Object) {
	promoted = e.partition.rankings.Remove(e.object, e.slot)
	e.slot = nil
	return promoted
}

// partition is the entries of one kind in one namespace.
type partition struct {
	kind      *Kind
	namespace string
	entries   *keyed.Set[string, entry] // by name
	rankings  ranking.Rankings
	holdable  int                // of the entries
	shown     map[shownClass]int // the entries of each class
}

func (p *partition) feed() *Feed { return p.kind.feedOf(p.namespace) }

// synced is false while the slim objects may have been made for another config.
func (p *partition) synced() bool {
	f := p.feed()
	return f != nil && f.synced
}

// unchanged returns the tracked object if that was made from this very version of obj. The partition may be nil.
func (p *partition) unchanged(obj metav1.Object) *slim.Object {
	if p == nil {
		return nil
	}
	e := p.entries.Get(obj.GetName())
	if e != nil && e.object.UID() == obj.GetUID() && e.object.ResourceVersion() == obj.GetResourceVersion() {
		return e.object
	}
	return nil
}
