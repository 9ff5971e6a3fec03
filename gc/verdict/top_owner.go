package verdict

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
)

// DeepestTree bounds a walk along owner references, which can form a cycle.
const DeepestTree = 8

// TopOwner returns the object whose deletion would take child with it: the first of its sole owners that does not itself go with an owner.
// The result is nil if the chain has a cycle, or an owner for which lookUp returns nil. lookUp also gives the owner's Namespace.
func (c *Judge) TopOwner(child *slim.Object, lookUp func(types.UID) (*slim.Object, *team.Namespace)) *slim.Object {
	for range DeepestTree {
		owner, namespace := lookUp(child.SoleOwner())
		if owner == nil || !c.GoesWithOwner(owner, namespace) {
			return owner
		}
		child = owner
	}
	return nil
}
