package tracker

import (
	"cmp"
	"maps"
	"slices"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// This file gives each verdict the object's cascade, and takes the verdict again when that changes.

func (t *Tracker) cascadeOf(e *entry) verdict.Cascade {
	return t.config.CascadeOf(e.record, dependents{t}, t.unfollowedIn(e.partition.namespace))
}

// dependents shows the tracker's indexes to the policy.
type dependents struct{ tracker *Tracker }

func (d dependents) Object(uid types.UID) *slim.Object {
	if e := d.tracker.byUID[uid]; e != nil {
		return e.record
	}
	return nil
}

func (d dependents) Children(owner types.UID) (children []*slim.Object) {
	for child := range d.tracker.childrenOf[owner] {
		children = append(children, child.record)
	}
	return children
}

func (d dependents) VolumeClaims(owner types.UID) []*slim.VolumeClaim {
	return d.tracker.volumesOf[owner]
}

func (d dependents) Namespace(name string) *team.Namespace { return d.tracker.namespace(name) }

// reviewKinSoon takes an object's records before and after a change. One of them may be nil.
func (t *Tracker) reviewKinSoon(before, after *slim.Object) {
	changed := cmp.Or(after, before)
	if !before.HeldAlike(after) {
		beneath := verdict.DescendantsOf(changed, dependents{t})
		t.reviewSoon(slices.DeleteFunc(beneath, func(r *slim.Object) bool { return !r.IsParkableChild() }))
	}
	if before.SameForOwners(after, len(t.childrenOf[changed.UID])+len(t.volumesOf[changed.UID]) > 0) {
		return
	}
	for _, record := range [...]*slim.Object{before, after} {
		if record != nil {
			t.reviewOwnersSoon(record.Owners())
		}
	}
}

func (t *Tracker) reviewOwnersSoon(owners []types.UID) {
	t.reviewSoon(verdict.AncestorsOf(owners, dependents{t}))
}

// reviewSoon goes through the delay heap, so that a burst of changes costs one review, and none falls in the middle
// of a list. A worker takes its own verdict, so nothing is wrongly deleted meanwhile.
func (t *Tracker) reviewSoon(records []*slim.Object) {
	for _, record := range records {
		if e := t.byUID[record.UID]; e != nil {
			t.delay.Schedule(e, t.clock.Now())
		}
	}
}

func (t *Tracker) unfollowedIn(namespace string) verdict.Unfollowed {
	if f := t.volumeFeedOf(namespace); f != nil {
		return f.unfollowed
	}
	return verdict.Unfollowed{}.WithLoading(slim.VolumeClaimResource).WithLoading(podResource)
}

// followingChanged is called whenever a feed comes, goes, or changes its health.
func (t *Tracker) followingChanged() {
	resources := slices.Sorted(maps.Keys(t.kinds))
	for scope, volumes := range t.volumeFeeds {
		var now verdict.Unfollowed
		var failing []string
		add := func(resource string, up, failed bool) {
			switch {
			case failed:
				now, failing = now.WithFailing(resource), append(failing, resource)
			case !up:
				now = now.WithLoading(resource)
			}
		}
		for _, resource := range resources {
			f := t.kinds[resource].feedOf(scope)
			add(resource, f.up(), t.kinds[resource].unwatchable || f != nil && f.failure.Failing())
		}
		add(slim.VolumeClaimResource, volumes.up, volumes.failure.Failing())
		before := volumes.unfollowed
		if volumes.unfollowed = now; now != before {
			t.signalChange()
		}
		if len(failing) > 0 && !volumes.anyFailing {
			volumes.log.Warn("what may own an object that cannot be read is kept for now", zap.Strings("unread", failing))
		}
		volumes.anyFailing = len(failing) > 0
		if !now.KeepsAlike(before) {
			t.refreshScope(scope)
		}
	}
}

// refreshScope takes "" for the whole cluster.
func (t *Tracker) refreshScope(scope string) {
	for _, kind := range t.kinds {
		for _, p := range kind.partitions {
			if scope == "" || scope == p.namespace {
				t.refresh(p)
			}
		}
	}
}
