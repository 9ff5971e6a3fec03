package tracker

import (
	"time"
	"unique"

	"github.com/ttlgc/ttlgc/gc/internal/events"
	"github.com/ttlgc/ttlgc/gc/internal/workqueue"
	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/slim"
)

// entry is one tracked object, for as long as its UID lasts. There is one for every finished
// object in the cluster, so it is kept to 64 bytes.
type entry struct {
	record    *slim.Object
	partition *partition    // never changes, so it may be read without the lock
	place     *ranking.Slot // nil outside the groups of keepLast and keepAtMost
	progress  *progress     // nil until there is something to remember
	shownAs   unique.Handle[gaugeClass]
	recheck   workqueue.Deadline
	since     uint32 // Unix seconds at which it became due or terminating
	claimed   task   // the tasks that workers have in hand
	expired   bool   // has been counted as an expiration
	listed    bool   // seen by the list that is being applied
	saved     bool   // its present run has a record in the archive
	gone      bool
}

// progress is what has been done about an entry.
type progress struct {
	warnings    events.Raised
	attempts    int         // in a row, without success
	backOff     *time.Timer // while it runs, the entry is not queued
	patchFailed bool
	parks       int         // in a row, each undone by someone else
	parkBackOff *time.Timer // which no change of the object cuts short
	removal     *removal    // set once a delete was accepted
	aliveAt     time.Time   // a worker that went on to delete it saw it alive after this

	saveBackOff   *time.Timer // while it runs, the entry is not queued to be saved
	recordFoundAt time.Time   // when its record was last seen while it was due
}

// idle reports that there is nothing to remember.
func (p *progress) idle() bool {
	return p.warnings.Empty() && p.attempts == 0 && p.parks == 0 && !p.patchFailed &&
		p.backOff == nil && p.parkBackOff == nil && p.saveBackOff == nil && p.removal == nil
}

func (p *progress) endSaveBackOff() {
	if p.saveBackOff != nil {
		p.saveBackOff.Stop()
		p.saveBackOff = nil
	}
}

func (e *entry) ensureProgress() *progress {
	if e.progress == nil {
		e.progress = &progress{}
	}
	return e.progress
}

func (e *entry) deleteAccepted() bool { return e.progress != nil && e.progress.removal != nil }

func (e *entry) backingOff() bool { return e.progress != nil && e.progress.backOff != nil }

// endBackOff is for when what caused it may have changed.
func (e *entry) endBackOff() {
	if e.backingOff() {
		e.progress.backOff.Stop()
		e.progress.backOff = nil
	}
}

func (e *entry) rank() ranking.Rank { return e.place.Rank(e.record) }

// partition is the entries of one kind in one namespace.
type partition struct {
	kind      *Kind
	namespace string
	entries   map[string]*entry // by name
	rankings  ranking.Rankings
}

func (p *partition) feed() *Feed { return p.kind.feedOf(p.namespace) }

// synced is false while the records may have been made for another config.
func (p *partition) synced() bool {
	f := p.feed()
	return f != nil && f.synced
}
