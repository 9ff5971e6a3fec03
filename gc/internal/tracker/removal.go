package tracker

import (
	"time"

	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// removal is an accepted delete whose object is still there.
type removal struct {
	acceptedAt time.Time
	ended      func(gone bool)
}

// Deleting must come just before the DELETE, since the name can come back before the reply does.
// It takes the time at which the fresh copy was asked for, and that of its reply by the server's clock.
func (c *Claim) Deleting(askedAt, serverNow time.Time) {
	t := c.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	c.entry.ensureProgress().aliveAt = askedAt
	t.recreations.deleting(c.Object, serverNow)
}

// Deleted follows the object from its accepted delete. It calls ended once: when the watch shows
// the object gone, or with false when it is no longer followed. That call holds the tracker's lock.
func (c *Claim) Deleted(ended func(gone bool)) {
	t, e := c.tracker, c.entry
	t.mu.Lock()
	defer t.mu.Unlock()
	e.ensureProgress().removal = &removal{acceptedAt: t.clock.Now(), ended: ended}
	if e.gone { // The watch was faster than the reply, or the whole kind was dropped.
		t.endRemoval(e, e.partition.synced())
	}
	t.review(e)
}

// noticeRestore is for an entry that a list has shown. An etcd restore may have brought it back after its delete.
func (t *Tracker) noticeRestore(e *entry) {
	if e.deleteAccepted() && !e.object.Terminating() {
		t.endRemoval(e, false)
		t.review(e)
	}
}

func (t *Tracker) endRemoval(e *entry, gone bool) {
	pending := e.progress.removal
	e.progress.removal = nil
	if gone {
		e.partition.kind.metrics.Gone(max(0, t.clock.Since(pending.acceptedAt)))
	}
	pending.ended(gone)
}

// Descendants returns those of an owner, with the Judge in force. There are none while this replica may not delete.
func (t *Tracker) Descendants(owner *slim.Object) (*verdict.Judge, []Child) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.mayWrite() || t.paused() {
		return t.judge, nil
	}
	return t.judge, t.index.tree(owner, 0)
}
