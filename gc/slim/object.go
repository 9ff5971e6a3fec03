// Package slim reduces an object of the cluster to the little that a verdict needs, so that a daemon can keep all of them.
package slim

import (
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// Object is all that a verdict needs to know of one object. It never changes once made.
// There is one for every finished object in the cluster, so it is kept to 48 bytes and one string.
type Object struct {
	text           string // the name, UID, resourceVersion and owner, one after another
	FinishedMicros int64  // Unix microseconds; 0 if the object does not say
	facts          unique.Handle[Facts]
	// These vary more than the facts do, and so are interned apart from them.
	particulars unique.Handle[particulars]
	Labels      KeptLabels
}

type particulars struct {
	parent                    Parent
	otherCleaner              marks.OtherCleaner
	uidAt, versionAt, ownerAt int // in the text
}

// Name is that of the object within its namespace.
func (o *Object) Name() string { return o.text[:o.particulars.Value().uidAt] }

// UID can be empty for an object from a file.
func (o *Object) UID() types.UID {
	return types.UID(o.text[o.particulars.Value().uidAt:o.particulars.Value().versionAt])
}

// ResourceVersion is that of the copy that was reduced.
func (o *Object) ResourceVersion() string {
	return o.text[o.particulars.Value().versionAt:o.particulars.Value().ownerAt]
}

// Owner is the controller, else the first owner, else empty.
func (o *Object) Owner() types.UID { return types.UID(o.text[o.particulars.Value().ownerAt:]) }

// OtherCleaner is the longest of a finished object's own marks for other cleaners.
func (o *Object) OtherCleaner() marks.OtherCleaner { return o.particulars.Value().otherCleaner }

// FinishedAt is zero if the object does not say.
func (o *Object) FinishedAt() time.Time {
	if o.FinishedMicros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(o.FinishedMicros).UTC()
}

// Facts are the answers that an object gave. Thousands of objects give the same ones,
// so they are interned and an Object pays for one pointer.
type Facts struct {
	Resource         string
	Namespace        string
	Outcome          kinds.Outcome
	Problem          string // an expression of the kind failed
	Waiting          bool   // the kind's waitFor is false
	DeletedAt        int64  // Unix seconds; 0 unless terminating
	SoleOwner        bool
	coOwners         string // the UIDs of all the owners of a child that has several, with commas between
	ForeignFinalizer bool   // carries another controller's finalizer
	NoArchive        bool   // opts out
	Service          bool   // a Pod that restarts for ever, and so is no run
	mayHaveRecord    bool   // not a Pod, under a config that archives
	TTL              marks.TTL
	Native           nativeTTL
	Holds            marks.Holds
	Guards           guardMarks
	Rules            ruleAnswers

	ScratchVolumes  bool
	WhyPodsStay     string // empty if a podTTL may take them
	OperatorCleanup ttl.Value
	Tekton          tektonMarks
	fingerprint     config.Fingerprint // of the config that asked
}

// Resource is the full name of the object's resource, such as jobs.batch.
func (o *Object) Resource() string { return o.facts.Value().Resource }

// FullName has the form RESOURCE/NAME.
func (o *Object) FullName() string { return o.Resource() + "/" + o.Name() }

// Namespace is empty for a cluster-scoped object.
func (o *Object) Namespace() string { return o.facts.Value().Namespace }

// Outcome is empty while the object is unfinished.
func (o *Object) Outcome() kinds.Outcome { return o.facts.Value().Outcome }

// Problem says which of the kind's expressions failed on the object, if any did.
func (o *Object) Problem() string { return o.facts.Value().Problem }

// HasForeignFinalizer reports whether another controller's finalizer will delay the object's removal.
func (o *Object) HasForeignFinalizer() bool { return o.facts.Value().ForeignFinalizer }

// Terminating reports whether the object's deletion has begun.
func (o *Object) Terminating() bool { return o.facts.Value().DeletedAt != 0 }

// IsHook reports whether Helm or Argo CD creates the object anew at each release.
func (o *Object) IsHook() bool { return o.facts.Value().Guards.hook }

// NeedsTracking is false for a running object that needs no edit and no warning, whatever its Namespace says,
// and that keeps nothing else and can have no Pod to capture. The daemon does not track those.
// A terminating object always needs it, since it is taken to be gone once it is no longer tracked.
func (o *Object) NeedsTracking() bool {
	f := o.Facts()
	return f.Outcome != "" || f.Problem != "" || f.DeletedAt != 0 || f.Native.Field.Set || f.Native.ParkedPresent ||
		f.TTL.Problem != "" || f.Holds != marks.Holds{} || f.Guards.BadLift != "" ||
		f.OperatorCleanup != ttl.Value{} || o.Scheduler().Kind != nil || f.Guards.ChildOf != "" && f.Resource != kinds.PodResource ||
		f.mayHaveRecord
}

// Facts are what the object answered when it was reduced.
func (o *Object) Facts() Facts { return o.facts.Value() }
