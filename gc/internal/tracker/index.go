package tracker

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/internal/keyed"
	"github.com/ttlgc/ttlgc/gc/internal/teams"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// index finds entries by their UID, their owners and their scheduler. Package verdict walks cascades
// through its exported methods, under the tracker's lock.
type index struct {
	teams      *teams.Store
	byUID      *keyed.Set[types.UID, entry]
	childrenOf map[types.UID]entrySet            // by each owner
	volumesOf  map[types.UID][]*slim.VolumeClaim // by each owner
	runsOf     map[schedulerKey]entrySet
}

// schedulerKey names a scheduler in the whole cluster.
type schedulerKey struct {
	namespace string
	team.SchedulerRef
}

func newIndex(store *teams.Store) *index {
	return &index{
		teams: store, byUID: keyed.New(func(e *entry) types.UID { return e.object.UID() }),
		childrenOf: map[types.UID]entrySet{},
		volumesOf:  map[types.UID][]*slim.VolumeClaim{}, runsOf: map[schedulerKey]entrySet{},
	}
}

func (x *index) add(e *entry) {
	x.byUID.Put(e)
	for _, owner := range e.object.Owners() {
		addTo(x.childrenOf, owner, e)
	}
	if ref := e.object.Scheduler(); ref.Kind != nil {
		addTo(x.runsOf, schedulerKey{e.partition.namespace, ref}, e)
	}
}

func (x *index) remove(e *entry) {
	if x.byUID.Get(e.object.UID()) == e {
		x.byUID.Delete(e.object.UID())
	}
	for _, owner := range e.object.Owners() {
		removeFrom(x.childrenOf, owner, e)
	}
	removeFrom(x.runsOf, schedulerKey{e.partition.namespace, e.object.Scheduler()}, e)
}

func (x *index) addVolume(claim *slim.VolumeClaim) {
	for _, owner := range claim.Owners {
		x.volumesOf[owner] = append(x.volumesOf[owner], claim)
	}
}

func (x *index) removeVolume(claim *slim.VolumeClaim) {
	for _, owner := range claim.Owners {
		x.volumesOf[owner] = slices.DeleteFunc(x.volumesOf[owner], func(other *slim.VolumeClaim) bool { return other == claim })
		if len(x.volumesOf[owner]) == 0 {
			delete(x.volumesOf, owner)
		}
	}
}

func (x *index) hasDependents(owner types.UID) bool {
	return x.childrenOf[owner].len()+len(x.volumesOf[owner]) > 0
}

// syncedObject returns an object with its Namespace, or nil unless it is known to fit the config.
func (x *index) syncedObject(uid types.UID) (*slim.Object, *team.Namespace) {
	if e := x.byUID.Get(uid); e != nil && e.partition.synced() {
		return e.object, x.teams.Namespace(e.partition.namespace)
	}
	return nil, nil
}

func (x *index) Object(uid types.UID) *slim.Object {
	if e := x.byUID.Get(uid); e != nil {
		return e.object
	}
	return nil
}

func (x *index) Children(owner types.UID) (children []*slim.Object) {
	for child := range x.childrenOf[owner].all {
		children = append(children, child.object)
	}
	return children
}

func (x *index) VolumeClaims(owner types.UID) []*slim.VolumeClaim { return x.volumesOf[owner] }

func (x *index) Namespace(name string) *team.Namespace { return x.teams.Namespace(name) }

// firstOwner prefers the controller, and is nil if none of an object's owners is tracked.
func (x *index) firstOwner(object *slim.Object) *entry {
	for _, uid := range append([]types.UID{object.Owner()}, object.Owners()...) {
		if e := x.byUID.Get(uid); e != nil {
			return e
		}
	}
	return nil
}

// descendants gives those with several owners too. Each comes after one of its owners, and siblings in the order of their finish.
func (x *index) descendants(owner *slim.Object) (all []witness.Reference) {
	seen := map[types.UID]bool{owner.UID(): true}
	var addBeneath func(uid types.UID)
	addBeneath = func(uid types.UID) {
		for _, e := range slices.SortedFunc(x.childrenOf[uid].all, func(a, b *entry) int {
			return cmp.Or(cmp.Compare(a.object.FinishedMicros, b.object.FinishedMicros), cmp.Compare(a.object.Name(), b.object.Name()))
		}) {
			if !seen[e.object.UID()] && owner.Reaches(e.partition.namespace) {
				seen[e.object.UID()], all = true, append(all, e.reference())
				addBeneath(e.object.UID())
			}
		}
	}
	addBeneath(owner.UID())
	return all
}

// Child is a tracked object with one owner, and with all that it owns in turn.
type Child struct {
	API      informers.Resource
	Object   *slim.Object
	Children []Child
}

// tree copies all that an owner's deletion would take, for use outside the lock.
func (x *index) tree(owner *slim.Object, depth int) (children []Child) {
	for e := range x.childrenOf[owner.UID()].all {
		// Kubernetes follows no reference that leads out of the owner's namespace.
		reachable := owner.Namespace() == "" || owner.Namespace() == e.partition.namespace
		if reachable && depth < verdict.DeepestTree && e.object.SoleOwner() != "" {
			children = append(children, Child{e.partition.kind.api, e.object, x.tree(e.object, depth+1)})
		}
	}
	return children
}
