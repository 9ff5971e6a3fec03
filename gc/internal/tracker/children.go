package tracker

import (
	"time"

	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// deepestTree bounds a walk along owner references, which can form a cycle.
const deepestTree = 8

// Child is a tracked object with one owner, and with all that it owns in turn.
type Child struct {
	API      informers.Resource
	Record   *slim.Object
	Children []Child
}

// Descendants returns those of an owner, with the config in force. There are none while this replica may not delete.
func (t *Tracker) Descendants(owner *slim.Object) (*verdict.Judge, []Child) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.leader || t.paused() || t.dryRun() {
		return t.config, nil
	}
	return t.config, t.descendants(owner, 0)
}

func (t *Tracker) descendants(owner *slim.Object, depth int) (children []Child) {
	for e := range t.childrenOf[owner.UID] {
		// Kubernetes follows no reference that leads out of the owner's namespace.
		if depth < deepestTree && e.record.SoleOwner() != "" && (owner.Namespace() == "" || owner.Namespace() == e.partition.namespace) {
			children = append(children, Child{e.partition.kind.api, e.record, t.descendants(e.record, depth+1)})
		}
	}
	return children
}

// dependentsLoading is true for the first moments in which another kind is being listed.
// A record that was made then could lack descendants.
func (t *Tracker) dependentsLoading(e *entry) bool {
	const longestWait = 5 * time.Second
	if e.partition.kind.resource == podResource {
		return false
	}
	for _, kind := range t.kinds {
		if f := kind.feedOf(e.partition.namespace); f != nil && !f.synced && !f.failure.Failing() && time.Since(f.created) < longestWait {
			return true
		}
	}
	return false
}

// podsKnown is false if e could own Pods that are not being watched.
func (t *Tracker) podsKnown(e *entry) bool {
	pods := t.kinds[podResource]
	return pods != nil && (e.partition.kind == pods || pods.feedOf(e.partition.namespace).up())
}

// warnDoomedChildren warns e and each of its descendants that asks to outlive its topmost owner.
func (t *Tracker) warnDoomedChildren(e *entry, depth int) {
	if e.record.AsksToBeKept() {
		if top := t.topOwner(e); top != nil {
			if warning, doomed := t.config.Decide(t.caseOf(e)).OwnerWarning(t.config.Decide(t.caseOf(top))); doomed {
				t.warn(e, warning)
			}
		}
	}
	for child := range t.childrenOf[e.record.UID] {
		if depth < deepestTree && child.record.SoleOwner() != "" && child.partition.synced() {
			t.warnDoomedChildren(child, depth+1)
		}
	}
}

// topOwner returns the entry whose deletion would take e, or nil if that is not tracked.
func (t *Tracker) topOwner(e *entry) *entry {
	for range deepestTree {
		owner := t.byUID[e.record.SoleOwner()]
		if owner == nil || !owner.partition.synced() {
			return nil
		}
		if !t.config.GoesWithOwner(owner.record, t.namespace(owner.partition.namespace)) {
			return owner
		}
		e = owner
	}
	return nil
}
