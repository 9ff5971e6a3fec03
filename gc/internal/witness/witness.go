// Package witness has what the tracker shows to those who capture for the archive, and what it answers them.
package witness

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/informers"
	"github.com/ttlgc/ttlgc/metrics"
)

// StandbyMemory is how long a standby keeps what it has seen, in case the leader has died before saving it.
const StandbyMemory = time.Minute

// Witness is shown what a record will need, and the cluster may no longer have by then. It is called only while a rule archives.
type Witness interface {
	// Saw gets each state of each Pod, and the last state of any other descendant. It is called without the tracker's lock.
	Saw(Sighting)
	// ListedPods follows the sightings of one whole list. An empty namespace stands for all. It is called without that lock too.
	ListedPods(namespace string)
	// RunWent is called under that lock, so it must not call the tracker.
	RunWent(Departure)
	// Forget is for a run that went unfinished, or with its record. It is called under that lock too.
	Forget(run types.UID)
}

// Sighting is one state of an object, as a watch or a list has shown it.
type Sighting struct {
	Object       *slim.Object
	Raw          informers.Raw // Its data is valid only during the call.
	Listed, Gone bool
}

// Reference names one object of a run.
type Reference struct {
	API             informers.Resource
	Namespace, Name string
	UID             types.UID
	Owners          []types.UID
	Finished        bool
}

// Run is an object that has, or will have, a record of its own.
type Run struct {
	// Identity has no outcome and no finish while the run goes on.
	Identity record.Identity
	Metrics  *metrics.Resource
}

// UID is that of the run's own object.
func (r Run) UID() types.UID { return types.UID(r.Identity.UID) }

// Finished is false while the run goes on.
func (r Run) Finished() bool { return r.Identity.Outcome != "" }

// Departure is a finished run that went, or started again, before its record was known to be whole.
type Departure struct {
	Run
	// Last is its last state. It has no data if the watch missed that.
	Last        informers.Raw
	Descendants []Reference
	PodsKnown   bool
	Restarted   bool
	// ProbablySaved is for a run that a standby saw go, or whose record was written long ago.
	ProbablySaved bool
}

// Membership says whether an object belongs to a run that is to be saved.
type Membership uint8

// Undecided is for an object whose owner or Namespace a watch has yet to bring, or that has outlived its owner.
const (
	Outside Membership = iota
	Undecided
	Member
)

// Lineage is the way from an object up to its run.
type Lineage struct {
	Membership
	Run Run
	// Ancestors are the tracked ones. For an Undecided object, they are those that were found.
	Ancestors []Reference
	// Saved says that the run has a record already, which only something new can better.
	Saved bool
}

// PartsClaim says whether a run may yet need the parts that the store has of it.
type PartsClaim uint8

// MayBeClaimed also stands for doubt. Foreign is for a Namespace that is gone, or is another cluster's.
const (
	MayBeClaimed PartsClaim = iota
	Unclaimed
	Foreign
	OutOfScope
)
