package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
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

// VolumeClaimPaths lists the fields that SlimVolumeClaim reads: the size that it has, and the one that it asks for.
func VolumeClaimPaths() [][]string {
	return [][]string{{"status", "capacity", "storage"}, {"spec", "resources", "requests", "storage"}}
}

// SlimVolumeClaim reduces an unstructured claim. It returns nil for one that has no owner, or is going anyway.
func SlimVolumeClaim(obj metav1.Object) *VolumeClaim {
	claim := &VolumeClaim{Namespace: obj.GetNamespace(), Name: obj.GetName()}
	for _, ref := range obj.GetOwnerReferences() {
		claim.Owners = append(claim.Owners, ref.UID)
	}
	if len(claim.Owners) == 0 || obj.GetDeletionTimestamp() != nil {
		return nil
	}
	if u, isUnstructured := obj.(*unstructured.Unstructured); isUnstructured {
		for _, path := range VolumeClaimPaths() {
			size, _ := nested(u.Object, path...).(string)
			claim.Size = cmp.Or(claim.Size, size)
		}
	}
	return claim
}

func (v *VolumeClaim) String() string {
	return fmt.Sprintf("%s (%s)", v.Name, cmp.Or(v.Size, "of no known size"))
}

// VolumeClaims are those that would go with the object. The scratch ones are so by design, and guard nothing.
func (c *Cascade) VolumeClaims() (lasting, scratch []*VolumeClaim) { return c.claims, c.scratch }

func (c *Cascade) addClaimsOf(owner *Record, known Dependents, unfollowed Unfollowed) {
	into := &c.scratch
	if !owner.Facts().scratchVolumes {
		into, c.claimsDoubt = &c.claims, unfollowed.claims
	}
	for _, claim := range known.VolumeClaims(owner.UID) {
		if owner.reaches(claim.Namespace) {
			*into = append(*into, claim)
		}
	}
}

// volumesKeepUntil is zero if no claim keeps the object, and endOfTime if time alone does not end that.
func (j *Judgement) volumesKeepUntil() time.Time {
	if len(j.cascade.claims) == 0 {
		return time.Time{}
	}
	return j.volumesWouldKeepUntil()
}

// volumesWouldKeepUntil is when the object's own team lets it go. Only they know what is on its volumes,
// so no default of the administrator's counts, and maxTTL cuts nothing short.
func (j *Judgement) volumesWouldKeepUntil() (until time.Time) {
	w := j.winner
	switch {
	case !w.valid() || w.lifetime == forever || j.lifted(guardVolumes):
		return time.Time{}
	case j.allowedByAdministrator():
		return endOfTime
	case w.capped:
		until = j.afterOrNever(w.value)
	}
	if j.rank.Newest && w.ranked.source == SourcePolicy && w.ranked.keepLast() > 0 && j.keepLastFor() < w.ranked.rule.keepLastFor {
		until = laterOf(until, j.afterOrNever(w.ranked.rule.keepLastFor))
	}
	return until
}

func (j *Judgement) allowedByAdministrator() bool {
	return j.winner.allowedBy() == SourceNamespace || j.winner.allowedBy() == SourceRule
}

func (j *inputs) afterOrNever(lifetime Lifetime) time.Time {
	if lifetime == forever || j.finishedAt.IsZero() {
		return endOfTime
	}
	return j.after(lifetime)
}

func (j wording) whyVolumes() string {
	cause, remedy := "maxTTL", ""
	if j.allowedByAdministrator() {
		cause, remedy = "a rule of the config or a Namespace's default", "give it a TTL of its own, or "
		if slices.Contains(j.config.policyResources, j.resource) {
			remedy = "give it a TTL of its own or by a " + PolicyKind + ", or "
		}
	}
	return fmt.Sprintf("it would take %s with it, and %s deletes no volume; to delete it anyway, %sannotate it %s=volumes",
		describeClaims(j.cascade.claims), cause, remedy, IgnoreGuardsAnnotation)
}

// Volumes names the claims that go with the object, as sentences.
func (j Explainer) Volumes() (steps []string) {
	if len(j.cascade.claims) > 0 && !j.keeps(ReasonVolumes) { // that reason names them itself
		steps = append(steps, "Its deletion takes "+describeClaims(j.cascade.claims)+" with it.")
	}
	if len(j.cascade.scratch) > 0 {
		steps = append(steps, "Its deletion takes "+describeClaims(j.cascade.scratch)+" with it, as scratch space.")
	}
	return steps
}

func describeClaims(claims []*VolumeClaim) string {
	const shown = 20
	var names []string
	for _, claim := range claims[:min(shown, len(claims))] {
		names = append(names, claim.String())
	}
	if len(claims) > shown {
		names = append(names, fmt.Sprintf("and %d more", len(claims)-shown))
	}
	if len(claims) == 1 {
		return "the PersistentVolumeClaim " + names[0]
	}
	return "the PersistentVolumeClaims " + strings.Join(names, ", ")
}
