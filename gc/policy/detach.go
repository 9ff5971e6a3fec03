package policy

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// A CronJob prunes the Jobs that name it as their owner. So while a finished Job is held,
// that reference waits in OwnerAnnotation, and verdicts take the annotation for it.

const cronJobResource = "cronjobs.batch"

// DetachedOwner returns the reference in a run's OwnerAnnotation, or nil if there is none that counts.
func DetachedOwner(kind *kinds.Kind, obj metav1.Object) *metav1.OwnerReference {
	if ref := readDetachedOwner(kind, obj.GetAnnotations(), obj.GetOwnerReferences()); ref != nil && schedulerOfRuns(kind, *ref) != nil {
		return ref
	}
	return nil
}

// readDetachedOwner disregards text that is no JSON object, which is someone's own use of the key.
// Any other reference than a scheduler's becomes one of an unknown owner, which keeps the object.
func readDetachedOwner(kind *kinds.Kind, annotations map[string]string, owners []metav1.OwnerReference) *metav1.OwnerReference {
	text := annotations[OwnerAnnotation]
	if !strings.HasPrefix(text, "{") || slices.ContainsFunc(owners, func(ref metav1.OwnerReference) bool {
		return ref.Controller != nil && *ref.Controller || schedulerOfRuns(kind, ref) != nil
	}) {
		return nil
	}
	var ref metav1.OwnerReference
	err := json.Unmarshal([]byte(text), &ref)
	if s := schedulerOfRuns(kind, ref); err != nil || s == nil || s.Label != "" || ref.Name == "" || ref.UID == "" {
		return &metav1.OwnerReference{Kind: "thing that its annotation " + OwnerAnnotation + " does not name properly"}
	}
	ref.BlockOwnerDeletion = nil // setting it can need a right on the owner
	return &ref
}

// OwnerAnnotationValue is the text that stands for a reference in OwnerAnnotation.
func OwnerAnnotationValue(ref metav1.OwnerReference) string {
	ref.BlockOwnerDeletion = nil
	text, _ := json.Marshal(ref) // it always encodes
	return string(text)
}

// HasInstanceLabel is true for a run that must keep its owner: under label tracking, Argo CD would prune it otherwise.
func (r *Record) HasInstanceLabel() bool { return r.Facts().guards.ofAnApp }

func (j *inputs) madeByCronJob() bool {
	return j.run.Kind != nil && j.run.Kind.Resource == cronJobResource
}

// heldAgainstCronJob is true for a Job that the admission policy keeps from its CronJob's history limit.
func (j *inputs) heldAgainstCronJob() bool { return j.madeByCronJob() && j.holds.Active(j.now) }

// detachesOnceFinished takes a hold on the Job or on its Pod: a hold on much more would fill the namespace with Jobs.
func (j *inputs) detachesOnceFinished() bool {
	return j.madeByCronJob() && (j.holds.Active(j.now) || j.descendantHeld()) && j.scheduler != nil && !j.guards.ofAnApp
}

// keptByAHold also counts the holds of descendants, which a scheduler would delete with the run.
func (j *inputs) keptByAHold() bool { return j.held() || j.descendantHeld() }

// ownerPatch returns the edit that takes a finished Job from Kubernetes' controllers now, or hands it back.
func (j editor) ownerPatch() NativePatch {
	switch {
	case j.outcome == "" || j.deletedAt != 0 || j.schedulerUnread() != "":
	case j.needsHoldEnded():
		return EndHold
	case j.scheduler == nil || !j.madeByCronJob():
	// A CronJob would count a Job that it lost while active as running for good, and under Forbid never start another.
	case !j.run.detached && j.detachesOnceFinished() && !j.scheduler.IsActive(j.uid):
		return Detach
	case j.mayAttach():
		return Attach
	}
	return ""
}

// MayAttach reports whether a detached run can go back to its scheduler: nothing holds it, and that very scheduler is live.
func (c *Judge) MayAttach(r *Record, ns *Namespace, now time.Time) bool {
	j := c.decide(&Case{Record: r, Namespace: ns, Now: now})
	return editor{&j}.mayAttach()
}

func (j editor) mayAttach() bool {
	return j.run.detached && j.scheduler != nil && !j.scheduler.terminating && !j.keptByAHold() && !j.holdsInDoubt()
}

// ownerPatchBody is a strategic merge patch, which leaves a Job's other owners alone.
func (p NativePatch) ownerPatchBody(r *Record) ([]byte, error) {
	type reference struct {
		metav1.OwnerReference
		Directive string `json:"$patch,omitempty"`
	}
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
			OwnerReferences []reference        `json:"ownerReferences"`
		} `json:"metadata"`
	}
	run := r.Parent()
	ref := reference{OwnerReference: metav1.OwnerReference{APIVersion: "batch/v1", Kind: run.Kind.Kind, Name: run.Name, UID: run.uid}}
	if run.controller {
		ref.Controller = new(true)
	}
	var annotation *string // null removes a key
	if p == Detach {
		annotation, ref.Directive = new(OwnerAnnotationValue(ref.OwnerReference)), "delete"
	}
	patch.Metadata.ResourceVersion, patch.Metadata.OwnerReferences = r.ResourceVersion, []reference{ref}
	patch.Metadata.Annotations = map[string]*string{OwnerAnnotation: annotation}
	return json.Marshal(patch)
}

// Body is the patch that makes any of the edits, provided that the object is still the version that r was made from.
func (p NativePatch) Body(r *Record) (format types.PatchType, body []byte, err error) {
	switch p {
	case Detach, Attach:
		body, err = p.ownerPatchBody(r)
		return types.StrategicMergePatchType, body, err
	case EndHold:
		body, err = endHoldBody(r)
	default:
		body, err = p.fieldPatchBody(r)
	}
	return types.MergePatchType, body, err
}
