package verdict

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
)

// This file walks up from a child to its owners.

// DeepestTree bounds a walk along owner references, which can form a cycle.
const DeepestTree = 8

// TopOwner returns the object whose deletion would take child with it: the first of its sole owners that does not itself go with an owner.
// The result is nil if the chain has a cycle, or an owner for which lookUp returns nil. lookUp also gives the owner's Namespace.
func (judge *Judge) TopOwner(child *slim.Object, lookUp func(types.UID) (*slim.Object, *team.Namespace)) *slim.Object {
	for range DeepestTree {
		owner, namespace := lookUp(child.SoleOwner())
		if owner == nil || !judge.GoesWithOwner(owner, namespace) {
			return owner
		}
		child = owner
	}
	return nil
}

// Owners is all that lies above a finished Pod, up to its run. The zero value is that of an object that no podTTL can reach.
type Owners struct {
	all []owner
	// mayBeUnlisted says that an owner is missing, and that its kind may be one that is not being followed.
	mayBeUnlisted bool
}

type owner struct {
	object *slim.Object
	rank   ranking.Rank
	// cascade has only the owner's own claims. A walk over all its descendants would be made again for each of its Pods.
	cascade Cascade
}

// Objects lists the owners, the nearest first.
func (o Owners) Objects() (objects []*slim.Object) {
	for _, one := range o.all {
		objects = append(objects, one.object)
	}
	return objects
}

// UsesPodTTL reports whether the config, or one of those policies, has a podTTL.
func (judge *Judge) UsesPodTTL(rules team.Rules) bool { return judge.HasPodTTL || rules.HasPodTTL }

// OwnersOf gives none unless it finds every owner, at every level. lookUp returns nil for one that is not known.
func (judge *Judge) OwnersOf(pod *slim.Object, known Dependents, lookUp func(types.UID) (*slim.Object, ranking.Rank),
	unfollowed Unfollowed) (owners Owners) {
	if pod.Resource() != kinds.PodResource || pod.Outcome() == "" || pod.Owner() == "" {
		return Owners{}
	}
	ns := known.Namespace(pod.Namespace())
	if ns == nil || !judge.UsesPodTTL(ns.Rules) {
		return Owners{}
	}
	for pending := pod.Owners(); len(pending) > 0; pending = pending[1:] {
		object, rank := lookUp(pending[0])
		switch {
		case object == nil:
			return Owners{mayBeUnlisted: unfollowed.beneathOthers != ""}
		case !object.Reaches(pod.Namespace()), object.UID() == pod.UID(), len(owners.all) == DeepestTree:
			return Owners{}
		case slices.ContainsFunc(owners.all, func(seen owner) bool { return seen.object == object }):
			continue
		}
		one := owner{object, rank, Cascade{descendantsDoubt: unfollowed.beneath(object.Resource())}}
		one.cascade.addClaimsOf(object, known, unfollowed)
		if owners.all = append(owners.all, one); judge.GoesWithOwner(object, ns) {
			pending = append(pending, object.Owners()...)
		}
	}
	return owners
}
