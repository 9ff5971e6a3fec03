package slim

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// This file has the guard volumes.

// VolumeClaimResource is read, and never deleted from.
const VolumeClaimResource = "persistentvolumeclaims"

// VolumeClaim is all that is kept of a PersistentVolumeClaim. It fits every config, and never changes once made.
type VolumeClaim struct {
	Namespace, Name string
	Size            string // as a quantity; empty if it has none
	Owners          []types.UID
}

// VolumeClaimPaths lists the fields that ReduceVolumeClaim reads: the size that it has, and the one that it asks for.
func VolumeClaimPaths() [][]string {
	return [][]string{{"status", "capacity", "storage"}, {"spec", "resources", "requests", "storage"}}
}

// ReduceVolumeClaim reduces an unstructured claim. It returns nil for one that has no owner, or is going anyway.
func ReduceVolumeClaim(obj metav1.Object) *VolumeClaim {
	claim := &VolumeClaim{Namespace: obj.GetNamespace(), Name: obj.GetName()}
	for _, ref := range obj.GetOwnerReferences() {
		claim.Owners = append(claim.Owners, ref.UID)
	}
	if len(claim.Owners) == 0 || obj.GetDeletionTimestamp() != nil {
		return nil
	}
	for _, path := range VolumeClaimPaths() {
		size, _ := nested(kinds.Content(obj), path...).(string)
		claim.Size = cmp.Or(claim.Size, size)
	}
	return claim
}

func (v *VolumeClaim) String() string {
	return fmt.Sprintf("%s (%s)", v.Name, cmp.Or(v.Size, "of no known size"))
}
