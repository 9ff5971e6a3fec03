package slim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/words"
)

// SoleOwner is the object's only owner, and is empty if it has none or several.
func (r *Object) SoleOwner() types.UID {
	if !r.Facts().SoleOwner {
		return ""
	}
	return r.Owner
}

// Owners are all those of a child, and none for any other object.
func (r *Object) Owners() (owners []types.UID) {
	f := r.Facts()
	switch {
	case f.Guards.ChildOf == "":
		return nil
	case f.SoleOwner:
		return []types.UID{r.Owner}
	}
	for uid := range strings.SplitSeq(f.coOwners, ",") {
		owners = append(owners, types.UID(uid))
	}
	return owners
}

// Reaches is false for another namespace than the owner's, since Kubernetes follows no reference that leads there.
func (r *Object) Reaches(namespace string) bool {
	return r.Namespace() == "" || r.Namespace() == namespace
}

// IsParkableChild reports whether the hold of an owner would park the object's native TTL.
func (r *Object) IsParkableChild() bool {
	f := r.Facts()
	return f.Guards.ChildOf != "" && f.Native.Parkable && (f.Native.Field.Set || f.Native.ParkedPresent)
}

// IsRunningPod is true for a Pod that has not finished. It keeps no owner, held or not.
func (r *Object) IsRunningPod() bool { return r.Facts().IsRunningPod() }

func (f Facts) IsRunningPod() bool { return f.Resource == kinds.PodResource && f.Outcome == "" }

// SameForOwners reports whether two records of one object give its owners the same Cascade. Either may be nil.
// The likely case is a finished Pod that comes or goes, and that must not cost a walk over all its siblings.
func (r *Object) SameForOwners(other *Object, ownsAny bool) bool {
	if r == nil || other == nil {
		one := cmp.Or(r, other)
		return one == nil || !ownsAny && one.Outcome() != "" && !one.HasHold()
	}
	return r.HeldAlike(other) && (r.Outcome() == "") == (other.Outcome() == "") &&
		(r.Terminating() == other.Terminating() || r.Outcome() != "" && !r.HasHold()) && slices.Equal(r.Owners(), other.Owners())
}

// HeldAlike reports whether two records of one object have the same holds. Either may be nil, and then has none.
func (r *Object) HeldAlike(other *Object) bool { return r.OwnHolds() == other.OwnHolds() }

func (r *Object) OwnHolds() marks.Holds {
	if r == nil {
		return marks.Holds{}
	}
	return r.Facts().Holds
}

// HasHold is true for an object with a hold of its own, be it misspelt or over.
func (r *Object) HasHold() bool { return r.OwnHolds() != marks.Holds{} }

// AsksToBeKept reports whether a child has a hold or a TTL of its own, which its owner may defeat.
func (r *Object) AsksToBeKept() bool {
	f := r.Facts()
	return f.Guards.ChildOf != "" && (f.TTL.Present || r.HasHold())
}

// HoldCommand is the command that holds the object.
func (r *Object) HoldCommand() string {
	return HoldCommand(words.KubectlTarget(r.Resource(), r.Namespace(), r.Name))
}

func HoldCommand(target string) string {
	return fmt.Sprintf("kubectl ttl hold %s --reason keep", target)
}
