package verdict

import (
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
)

// heldAgainstCronJob is true for a Job that the admission policy keeps from its CronJob's history limit.
func (j *inputs) heldAgainstCronJob() bool { return j.madeByCronJob() && j.Holds.Active(j.now) }

// detachesOnceFinished takes a hold on the Job or on its Pod: a hold on much more would fill the namespace with Jobs.
func (j *inputs) detachesOnceFinished() bool {
	return j.madeByCronJob() && (j.Holds.Active(j.now) || j.descendantHeld()) && j.scheduler != nil && !j.Guards.OfAnApp
}

// ownerEdit returns the edit that takes a finished Job from Kubernetes' controllers now, or hands it back.
func (j editor) ownerEdit() Edit {
	switch {
	case j.Outcome == "" || j.DeletedAt != 0 || j.schedulerUnread() != "":
	case j.needsHoldEnded():
		return EndHold
	case j.scheduler == nil || !j.madeByCronJob():
	// A CronJob would count a Job that it lost while active as running for good, and under Forbid never start another.
	case !j.run.Detached && j.detachesOnceFinished() && !j.scheduler.IsActive(j.uid):
		return Detach
	case j.mayAttach():
		return Attach
	}
	return ""
}

// MayAttach reports whether a detached run can go back to its scheduler: nothing holds it, and that very scheduler is live.
func (c *Judge) MayAttach(r *slim.Object, ns *team.Namespace, now time.Time) bool {
	j := c.decide(&Case{Object: r, Namespace: ns, Now: now})
	return editor{&j}.mayAttach()
}

func (j editor) mayAttach() bool {
	return j.run.Detached && j.scheduler != nil && !j.scheduler.Terminating && !j.keptByAHold() && !j.holdsInDoubt()
}

// ownerPatchBody is a strategic merge patch, which leaves a Job's other owners alone.
func (p Edit) ownerPatchBody(r *slim.Object) ([]byte, error) {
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
	ref := reference{OwnerReference: metav1.OwnerReference{APIVersion: "batch/v1", Kind: run.Kind.Kind, Name: run.Name, UID: run.UID}}
	if run.Controller {
		ref.Controller = new(true)
	}
	var annotation *string // null removes a key
	if p == Detach {
		annotation, ref.Directive = new(slim.OwnerAnnotationValue(ref.OwnerReference)), "delete"
	}
	patch.Metadata.ResourceVersion, patch.Metadata.OwnerReferences = r.ResourceVersion, []reference{ref}
	patch.Metadata.Annotations = map[string]*string{marks.OwnerAnnotation: annotation}
	return json.Marshal(patch)
}
