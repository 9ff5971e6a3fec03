package pacer

// Demand is what is known of one deletion's cost to the cluster's garbage collector.
type Demand struct {
	Resource, Namespace string
	Foreground          bool
	HasFinalizer        bool // The object will wait for another controller, and only then be swept.
	Dependents
	UnknownPods bool // Pods are not watched, or have not synced yet
	// OnlyPods says that the kind, as a rule, owns nothing but Pods. It matters only while the lag cannot be measured.
	OnlyPods bool
}

// Dependents counts an owner's tracked descendants, at every level.
type Dependents struct {
	SweptPods, SweptOthers int // which ttlgc deletes itself
	Left                   int // to the garbage collector
}

// Plus adds two counts.
func (d Dependents) Plus(other Dependents) Dependents {
	return Dependents{d.SweptPods + other.SweptPods, d.SweptOthers + other.SweptOthers, d.Left + other.Left}
}

// weight is the cost in units of about three requests, which is what a foreground delete with no
// dependents takes. A swept Pod costs next to nothing, another swept child one request, and one that is left up to four.
func (d Demand) weight() int {
	const unknownPods = 4
	weight := 1 + d.SweptPods/6 + (d.SweptOthers+4*d.Left)/3
	if d.UnknownPods {
		weight += unknownPods
	}
	return weight
}

// goesInWaves is true for a tree whose Pods lie beneath other objects. The garbage collector queues such a Pod when ttlgc deletes
// its owner, a moment before ttlgc deletes the Pod. A worker that is free then spends a request on it, but one that comes later
// sees that it is going, and spends none. Deletions that start together keep all workers busy for that moment.
func (d Demand) goesInWaves() bool { return d.Foreground && d.SweptOthers > 0 && d.SweptPods > 0 }

// takesSlots is true if the object will be seen terminating.
func (d Demand) takesSlots() bool { return d.Foreground || d.HasFinalizer }
