package tracker

import (
	"bytes"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// shortestLifecycle is the soonest that a bucket's own rules can remove a record.
const shortestLifecycle = 24 * time.Hour

// Runs answers the Witness: which run an object belongs to, and whether that is to be saved.
type Runs struct {
	tracker *Tracker
	witness witness.Witness // nil without an archive
}

// LineageOf takes an object, and then the Pods above it that still run, since the tracker does not know those.
func (r *Runs) LineageOf(chain ...*slim.Object) (found witness.Lineage) {
	t := r.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	top, kind := chain[len(chain)-1], t.kinds[chain[len(chain)-1].Resource()]
	if t.dryRun() || kind == nil || slices.ContainsFunc(chain, optsOut) {
		return witness.Lineage{}
	}
	for range verdict.DeepestTree {
		if len(top.Owners()) == 0 {
			break
		}
		owner := t.index.firstOwner(top)
		if owner == nil && !t.judge.GoesWithOwner(top, t.teams.Namespace(top.Namespace())) { // A rule has made it a run of its own.
			break
		}
		if owner == nil || !owner.partition.synced() {
			found.Membership = witness.Undecided
			return found
		}
		if top, kind = owner.object, owner.partition.kind; optsOut(top) {
			return witness.Lineage{}
		}
		chain, found.Ancestors = append(chain, top), append(found.Ancestors, owner.reference())
	}
	if top.Namespace() != "" && t.teams.Namespace(top.Namespace()) == nil {
		found.Membership = witness.Undecided
		return found
	}
	e := t.index.byUID.Get(top.UID())
	if !r.wants(e, chain) {
		return witness.Lineage{}
	}
	found.Membership, found.Saved = witness.Member, e != nil && e.saved
	found.Run = witness.Run{Identity: IdentityOf(top, t.teams.Namespace(top.Namespace())), Metrics: kind.metrics}
	return found
}

func optsOut(object *slim.Object) bool { return object.Facts().NoArchive }

// wants reports whether the last object of a chain is a run that is to be saved. Its entry is nil if it is a Pod that runs.
func (r *Runs) wants(e *entry, chain []*slim.Object) bool {
	t, top := r.tracker, chain[len(chain)-1]
	selected := slices.ContainsFunc(chain[:len(chain)-1], func(one *slim.Object) bool {
		return t.judge.SelectsForArchive(one, t.teams.Namespace(one.Namespace()))
	})
	if e != nil {
		if selected && !t.selectedBeneath.Has(e) {
			t.selectedBeneath.Insert(e)
			t.delay.Schedule(e, t.clock.Now())
		}
		_, unsaved := t.Saves.unsaved[e.partition.namespace][e]
		selected = selected || t.selectedBeneath.Has(e) || unsaved
		if e.deleteAccepted() || !t.leader && top.Outcome() != "" && t.clock.Since(top.FinishedAt()) > witness.StandbyMemory {
			return false
		}
	}
	return t.judge.NeedsRecord(top, t.teams.Namespace(top.Namespace()), selected)
}

// EndedPods gives the finished Pods beneath the runs that go on and are to be saved. A list shows no such Pod ending.
func (r *Runs) EndedPods() (pods []*slim.Object) {
	t := r.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, kind := range t.kinds {
		for _, p := range kind.partitions {
			for _, e := range p.entries.All() {
				if t.yield(lookCost); !e.gone && e.object.Outcome() == "" && len(e.object.Owners()) == 0 && p.synced() && r.needsRecord(e) {
					pods = append(pods, verdict.DescendantsOf(e.object, t.index)...)
				}
			}
		}
	}
	return slices.DeleteFunc(pods, func(one *slim.Object) bool { return one.Resource() != kinds.PodResource })
}

// needsRecord is also true of a run that goes on, and will need one.
func (r *Runs) needsRecord(e *entry) bool {
	t := r.tracker
	return t.judge.NeedsRecord(e.object, t.teams.Namespace(e.partition.namespace), t.cascadeOf(e).SelectedForArchive())
}

// mayBeSaved is asked of a run that has parts. Whether a rule has selected a Pod that is gone cannot be known after a restart,
// so that is assumed unless the parts have another cause.
func (r *Runs) mayBeSaved(e *entry) bool {
	t := r.tracker
	ns := t.teams.Namespace(e.partition.namespace)
	if t.judge.CapturedInVain(e.object, ns) {
		return r.needsRecord(e)
	}
	return t.judge.Archives() && t.judge.NeedsRecord(e.object, ns, true)
}

// ClaimOn takes the run that some parts belong to.
func (r *Runs) ClaimOn(scope record.Scope, uid types.UID) witness.PartsClaim {
	t := r.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	e, doubt := t.index.byUID.Get(uid), t.synced() != nil
	for _, kind := range t.kinds {
		doubt = doubt || !kind.ready()
	}
	switch {
	case !t.worksIn(scope.Namespace):
		return witness.OutOfScope
	case doubt, e != nil && r.mayBeSaved(e):
		return witness.MayBeClaimed
	case t.teams.Namespace(scope.Namespace).UID() != scope.UID:
		return witness.Foreign
	}
	return witness.Unclaimed
}

// Captured says that there is something for a run's record which the cluster may not have. It ends any wait for that.
func (r *Runs) Captured(uid types.UID) {
	t := r.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.index.byUID.Get(uid)
	if e == nil {
		return
	}
	// An earlier leader has captured a Pod that is gone, so a rule must have selected that.
	if !t.judge.NeedsRecord(e.object, t.teams.Namespace(e.partition.namespace), t.selectedBeneath.Has(e)) && r.mayBeSaved(e) {
		t.selectedBeneath.Insert(e)
		t.review(e)
	}
	if e.object.Outcome() != "" {
		t.Saves.captured(e)
	}
}

// Lost counts a run whose parts have made no record. It reports false for one that is still there, and so has only opted out.
func (r *Runs) Lost(resource string, run types.UID) bool {
	t := r.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	gone := t.index.byUID.Get(run) == nil
	if kind := t.kinds[resource]; kind != nil && gone {
		kind.metrics.Lost()
	}
	return gone
}

// Synced is true once every kind has been listed, or has failed.
func (r *Runs) Synced() bool {
	r.tracker.mu.Lock()
	defer r.tracker.mu.Unlock()
	return r.tracker.synced() == nil
}

// MayDelete is the Tracker's.
func (r *Runs) MayDelete() bool { return r.tracker.MayDelete() }

// Term is 0 unless this replica may write records. It differs each time that it takes over.
func (r *Runs) Term() int {
	t := r.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.mayWrite() {
		return 0
	}
	return t.Changes.term
}

// SetWitness must come before the first feed.
func (r *Runs) SetWitness(w witness.Witness) { r.witness = w }

// end tells the witness of an object that is gone, or that runs again. It takes the object's last state, if the watch has shown that.
func (r *Runs) end(e *entry, last informers.Raw) {
	t := r.tracker
	if r.witness == nil || !e.partition.synced() || !t.judge.Archives() || t.dryRun() {
		return
	}
	_, unsaved := t.Saves.unsaved[e.partition.namespace][e]
	needed, age := unsaved, t.clock.Since(e.object.FinishedAt())
	switch {
	case !t.leader && e.object.Outcome() != "": // Only the store can tell whether the leader has saved it.
		if needed = r.needsRecord(e); age > witness.StandbyMemory {
			last.Data = nil
		}
	case !needed && !e.saved && e.object.Outcome() != "" && t.unsettled(e.partition.namespace) && !e.deleteAccepted():
		needed = r.needsRecord(e) // The pass may have been about to find that.
	case e.saved && e.gone && age > shortestLifecycle && (e.progress == nil || e.progress.aliveAt.IsZero()):
		needed = r.needsRecord(e) // Someone else has deleted it, and so no one has looked whether its record is still there.
	}
	switch {
	case needed:
		last.Data = bytes.Clone(last.Data)
		r.witness.RunWent(witness.Departure{
			Run: witness.Run{Identity: t.Saves.identity(e), Metrics: e.partition.kind.metrics}, Last: last,
			Descendants: t.index.descendants(e.object),
			PodsKnown:   t.coverage.podsKnown(e), Restarted: !e.gone, ProbablySaved: !unsaved,
		})
	case e.gone && len(e.object.Owners()) == 0:
		r.witness.Forget(e.object.UID())
	}
}
