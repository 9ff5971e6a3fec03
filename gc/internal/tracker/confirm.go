package tracker

import (
	"time"

	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// Tracked is what the tracker knows of a claimed object at one moment, for a worker's last check.
type Tracked struct {
	Config  *verdict.Judge
	Record  *slim.Object // nil if the object is no longer tracked
	Groups  ranking.Groups
	Rank    ranking.Rank
	Patch   verdict.Edit
	Saving  verdict.Saving
	Cascade verdict.Cascade
	// Wanted says that the tracker's own verdict still asks for the claimed task, on this replica.
	Wanted bool
}

// Judge takes a fresh copy of the object, and of its Namespace, with all else as the tracker has it.
func (t Tracked) Judge(fresh *slim.Object, ns *team.Namespace, now time.Time) *verdict.Judgement {
	return t.Config.Decide(verdict.Case{Object: fresh, Namespace: ns, Rank: t.Rank, Cascade: t.Cascade, Saving: t.Saving, Now: now})
}

// Confirm gives the tracker a fresh copy of the object, or nil if it is gone, and returns what the
// tracker then knows. It returns false if the config has since changed what a record holds.
func (c *Claim) Confirm(fresh *slim.Object) (Tracked, bool) {
	t, e := c.queue.tracker, c.entry
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.feed.retired() {
		return Tracked{}, false
	}
	t.applyFresh(e, c.Record, fresh)
	tracked := Tracked{Config: t.config}
	if e.gone {
		return tracked, true
	}
	v := t.verdict(e)
	tracked.Record, tracked.Groups, tracked.Rank, tracked.Patch = e.record, e.place.Groups(), e.rank(), v.Edit
	tracked.Saving, tracked.Cascade = t.savingOf(e), t.cascadeOf(e)
	tracked.Wanted = t.taskFor(e, &v) == c.queue.task && (c.queue.task != deleteTask || e.rankTrusted())
	return tracked, true
}

// applyFresh lets a fresh read stand in for the watch event that has yet to come. The read is
// only known to be the newer of the two if the entry still has the record that it had before.
func (t *Tracker) applyFresh(e *entry, before, fresh *slim.Object) (applied bool) {
	if e.gone || e.record != before || fresh != nil && fresh.ResourceVersion == before.ResourceVersion {
		return false
	}
	t.update(e.partition.kind, e.partition.namespace, before.Name, ifItMatters(fresh))
	return true
}

// Patched records an edit that the API server accepted. It spaces out the parking of an object
// whose controller keeps undoing it.
func (c *Claim) Patched(edit verdict.Edit, before *slim.Object) {
	const parksWorthAWarning = 3
	t, e := c.queue.tracker, c.entry
	t.mu.Lock()
	defer t.mu.Unlock()
	p := e.ensureProgress()
	if e.record.ResourceVersion == before.ResourceVersion { // the watch event ends this wait
		t.reviewAfter(e, &p.backOff, time.Second)
	}
	if edit == verdict.Restore {
		p.parks = 0
	}
	if edit != verdict.Park {
		return
	}
	t.reviewAfter(e, &p.parkBackOff, backOffAfter(p.parks))
	p.parks++
	if p.parks >= parksWorthAWarning {
		t.warn(e, marks.Warning{
			Reason: verdict.OverrideIneffective,
			Message: "something keeps undoing ttlgc's parking of spec.ttlSecondsAfterFinished, " +
				"so that field still applies; remove it from the manifest",
		})
	}
}
