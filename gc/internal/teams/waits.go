package teams

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/internal/events"
)

// AnnounceWaits raises an Event for each wait in grace, on the Namespace and on the policy or scheduler that it stops,
// and brings the status of the policies up to date.
func (n *Notices) AnnounceWaits(all []grace.Waiting) {
	before := n.waits
	if len(before) == 0 { // No earlier Event has a wait left to be about.
		n.waitEvents = map[types.UID]*events.Raised{}
	}
	n.waits = map[string][]grace.Waiting{}
	for _, waiting := range all {
		n.waits[waiting.Namespace] = append(n.waits[waiting.Namespace], waiting)
	}
	for name, waits := range n.waits {
		if slices.ContainsFunc(waits, func(w grace.Waiting) bool { return w.Unapproved.Unrecorded }) {
			n.waits[name] = before[name] // The next examination settles it.
			continue
		}
		if known := n.store.namespaces[name]; known != nil && !n.tracker.DryRun() {
			n.raiseWaits(known, waits)
		}
		if !sets.New(waits...).Equal(sets.New(before[name]...)) {
			n.reportPolicies(name)
		}
	}
	for name := range before {
		if _, still := n.waits[name]; !still {
			n.reportPolicies(name)
		}
	}
}

// ForgetWaits is for a change of leader.
func (n *Notices) ForgetWaits() { n.waits, n.waitEvents = nil, nil }

// InGrace counts the objects of the announced waits, for each namespace that has some.
func (n *Notices) InGrace() map[string]int {
	counts := map[string]int{}
	for namespace, waits := range n.waits {
		if objects := grace.SumOf(waits).Objects; objects > 0 {
			counts[namespace] = objects
		}
	}
	return counts
}

// raiseWaits sends one Event for each change. The count in it is that of the moment.
func (n *Notices) raiseWaits(known *knownNamespace, waits []grace.Waiting) {
	byObject := map[corev1.ObjectReference][]grace.Waiting{}
	for _, waiting := range waits {
		if about, found := n.reference(known.name, known.itemOf(waiting.Origin)); found {
			byObject[about] = append(byObject[about], waiting)
		}
	}
	n.raiseWaitsOn(known.reference(), waits)
	for about, waits := range byObject {
		n.raiseWaitsOn(about, waits)
	}
}

func (n *Notices) raiseWaitsOn(about corev1.ObjectReference, waits []grace.Waiting) {
	if n.waitEvents[about.UID] == nil {
		n.waitEvents[about.UID] = &events.Raised{}
	}
	total := grace.SumOf(waits)
	n.events.RaiseOnce(about, fmt.Sprint(total.Unapproved.Latest()), total.Notice(), n.waitEvents[about.UID])
}

// itemOf finds the policy or the scheduler that a TTL comes from. It is zero for any other origin.
func (k *knownNamespace) itemOf(origin grace.Origin) itemID {
	if p := k.inForce.Rules.Policy(origin.Policy); p != nil {
		return policyItem(p)
	}
	if s := k.inForce.Rules.Scheduler(origin.Scheduler); s != nil {
		return schedulerItem(s)
	}
	return itemID{}
}
