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
func (o *Object) SoleOwner() types.UID {
	if !o.Facts().SoleOwner {
		return ""
	}
	return o.Owner()
}

// Owners are all those of a child, and none for any other object.
func (o *Object) Owners() (owners []types.UID) {
	f := o.Facts()
	switch {
	case f.Guards.ChildOf == "":
		return nil
	case f.SoleOwner:
		return []types.UID{o.Owner()}
	}
	for uid := range strings.SplitSeq(f.coOwners, ",") {
		owners = append(owners, types.UID(uid))
	}
	return owners
}

// Reaches is false for another namespace than the owner's, since Kubernetes follows no reference that leads there.
func (o *Object) Reaches(namespace string) bool {
	return o.Namespace() == "" || o.Namespace() == namespace
}

// IsParkableChild reports whether the hold of an owner would park the object's native TTL.
func (o *Object) IsParkableChild() bool {
	f := o.Facts()
	return f.Guards.ChildOf != "" && f.Native.Parkable && (f.Native.Field.Set || f.Native.ParkedPresent)
}

// IsRunningPod is true for a Pod that has not finished. It keeps no owner, held or not.
func (o *Object) IsRunningPod() bool { return o.Facts().IsRunningPod() }

// IsRunningPod is true for a Pod that has not finished.
func (f Facts) IsRunningPod() bool { return f.Resource == kinds.PodResource && f.Outcome == "" }

// SameForOwners reports whether two versions of one object give its owners the same Cascade. Either may be nil.
// The likely case is a finished Pod that comes or goes, and that must not cost a walk over all its siblings.
func (o *Object) SameForOwners(other *Object, ownsAny bool) bool {
	if o == nil || other == nil {
		one := cmp.Or(o, other)
		return one == nil || !ownsAny && one.Outcome() != "" && !one.mayKeepOwners()
	}
	return o.HeldAlike(other) && o.otherCleanerAlike(other) && (o.Outcome() == "") == (other.Outcome() == "") &&
		(o.Terminating() == other.Terminating() || o.Outcome() != "" && !o.mayKeepOwners()) && slices.Equal(o.Owners(), other.Owners())
}

// mayKeepOwners is for a finished object. A Tekton run may be covered by its Namespace's mark.
func (o *Object) mayKeepOwners() bool {
	return o.HasHold() || o.OtherCleaner().Mark != "" || marks.NamespaceMarksCover(o.Resource())
}

func (o *Object) otherCleanerAlike(other *Object) bool {
	return o.OtherCleaner() == other.OtherCleaner() && o.Facts().Guards.Lifted == other.Facts().Guards.Lifted
}

// HeldAlike reports whether two versions of one object have the same holds. Either may be nil, and then has none.
func (o *Object) HeldAlike(other *Object) bool { return o.OwnHolds() == other.OwnHolds() }

// OwnHolds leaves out those that the object inherits. Nil has none.
func (o *Object) OwnHolds() marks.Holds {
	if o == nil {
		return marks.Holds{}
	}
	return o.Facts().Holds
}

// HasHold is true for an object with a hold of its own, be it misspelt or over.
func (o *Object) HasHold() bool { return o.OwnHolds() != marks.Holds{} }

// AsksToBeKept reports whether a child has a hold or a TTL of its own, which its owner may defeat.
func (o *Object) AsksToBeKept() bool {
	f := o.Facts()
	return f.Guards.ChildOf != "" && (f.TTL.Present || o.HasHold())
}

// HoldCommand is the command that holds the object.
func (o *Object) HoldCommand() string {
	return HoldCommand(words.KubectlTarget(o.Resource(), o.Namespace(), o.Name()))
}

// HoldCommand is the command that holds an object, which is named as by words.KubectlTarget.
func HoldCommand(target string) string {
	return fmt.Sprintf("kubectl ttl hold %s --reason keep", target)
}
