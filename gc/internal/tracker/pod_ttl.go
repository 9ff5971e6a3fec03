package tracker

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// Under a podTTL, the verdict on a Pod rests on its owners. This file keeps the two in step.

func (t *Tracker) ownersOf(e *entry) verdict.Owners {
	return t.judge.OwnersOf(e.object, t.index, func(uid types.UID) (*slim.Object, ranking.Rank) {
		if owner := t.index.byUID.Get(uid); owner != nil && owner.partition.synced() {
			return owner.object, owner.rank()
		}
		return nil, ranking.Rank{}
	}, t.coverage.unfollowedIn(e.partition.namespace))
}

// podsBeneath gives none unless a podTTL could reach them. One that is unfinished has none, so a run that goes on costs nothing.
func (t *Tracker) podsBeneath(owner *slim.Object) []*slim.Object {
	if t.index.childrenOf[owner.UID()].len() == 0 || owner.Outcome() == "" || !t.judge.UsesPodTTL(t.teams.Rules(owner.Namespace())) {
		return nil
	}
	return slices.DeleteFunc(verdict.DescendantsOf(owner, t.index), func(one *slim.Object) bool {
		return one.Resource() != kinds.PodResource || one.Terminating()
	})
}

// awaitsRecord is true while the Pods of a run may hold something that its record lacks. A review that is pending
// may be about to find that a rule selects the run, for a descendant that has just come or under a change.
func (t *Tracker) awaitsRecord(run *entry) bool {
	_, unsaved := t.Saves.unsaved[run.partition.namespace][run]
	return unsaved || run.uncompared ||
		t.judge.Archives() && (t.delay.IsDue(run, t.clock.Now()) || !run.saved && t.unsettled(run.partition.namespace))
}

// Owners are all that the verdict on a claimed Pod rests on, if that goes by a podTTL. Each stands alone, so that
// the Pods of one run can share its read.
func (c *Claim) Owners() (all []Others) {
	t := c.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, object := range c.owners {
		if e := t.index.byUID.Get(object.UID()); e != nil && e.partition.synced() { // Otherwise Confirm refuses the claim.
			all = append(all, e.partition.others([]*slim.Object{object}))
		}
	}
	return all
}
