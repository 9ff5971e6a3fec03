package verdict

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
)

// This file decides when a run leaves its scheduler's history and when it goes back, and makes the patch for both.
// The daemon does so for a CronJob's Jobs, and the plugin for the other kinds and for `hold --detach`.

// ownerEdit returns the edit that takes a finished Job from Kubernetes' controllers now, or hands it back.
func (j editor) ownerEdit() Edit {
	switch {
	case j.Outcome == "" || j.DeletedAt != 0 || j.schedulerUnread() != "":
	case j.needsHoldEnded():
		return EndHold
	case j.scheduler == nil || !j.madeByCronJob():
	case j.detachesOnceFinished() && obstacleToDetaching(&j.Facts, j.run, j.scheduler.IsActive(j.uid)) == NoObstacle:
		return Detach
	case j.mayAttach():
		return Attach
	}
	return ""
}

// heldAgainstCronJob is true for a Job that the admission policy keeps from its CronJob's history limit.
func (j *inputs) heldAgainstCronJob() bool { return j.madeByCronJob() && j.Holds.Active(j.now) }

// detachesOnceFinished counts only a hold on the Job or on its Pod, since a hold on much more would fill the namespace with Jobs.
func (j *inputs) detachesOnceFinished() bool {
	return j.madeByCronJob() && (j.Holds.Active(j.now) || j.descendantHeld()) && j.scheduler != nil && !j.Guards.OfAnApp
}

// Obstacle is a reason not to detach a run from its scheduler.
type Obstacle int

// The obstacles are in the order in which they are looked for.
const (
	NoObstacle Obstacle = iota
	// NoScheduler says that no scheduler made the object.
	NoScheduler
	// KnownByLabel says that the scheduler finds its runs by a label, so the reference makes no difference.
	KnownByLabel
	// NothingToDetach says that the run is detached already, or is being deleted.
	NothingToDetach
	// StillRunning says that the run has not finished. A CronJob would count a Job that it lost while active
	// as running for good, and under Forbid it would never start another.
	StillRunning
	// HasInstanceLabel says that Argo CD would prune the run once it had no owner.
	HasInstanceLabel
	// StillActive says that the scheduler has yet to see the run finish, with the same effect as StillRunning.
	StillActive
)

// ObstacleToDetaching returns the first reason not to detach a run. With a nil scheduler it looks for all but StillActive,
// and the caller must then read the scheduler and ask again before it detaches.
func ObstacleToDetaching(run *slim.Object, scheduler *team.Scheduler) Obstacle {
	return obstacleToDetaching(new(run.Facts()), run.Parent(), scheduler.IsActive(run.UID()))
}

func obstacleToDetaching(run *slim.Facts, parent slim.Parent, active bool) Obstacle {
	switch {
	case parent.Kind == nil:
		return NoScheduler
	case parent.Kind.Label != "":
		return KnownByLabel
	case parent.Detached || run.DeletedAt != 0:
		return NothingToDetach
	case run.Outcome == "":
		return StillRunning
	case run.Guards.OfAnApp:
		return HasInstanceLabel
	case active:
		return StillActive
	}
	return NoObstacle
}

// MayAttach reports whether a detached run can go back to its scheduler: it has finished, nothing holds it,
// and that very scheduler is live.
func (c *Judge) MayAttach(object *slim.Object, ns *team.Namespace, now time.Time) bool {
	j := c.decide(&Case{Object: object, Namespace: ns, Now: now})
	return editor{&j}.mayAttach()
}

func (j editor) mayAttach() bool {
	return j.run.Detached && j.Outcome != "" && j.DeletedAt == 0 &&
		j.scheduler != nil && !j.scheduler.Terminating && !j.keptByAHold() && !j.holdsInDoubt()
}

// MetadataPatch is a JSON merge patch of an object's metadata.
type MetadataPatch struct {
	// UID and ResourceVersion are preconditions, if they are set.
	UID             types.UID `json:"uid,omitempty"`
	ResourceVersion string    `json:"resourceVersion,omitempty"`
	// Annotations has nil for a key that is to be removed.
	Annotations map[string]*string `json:"annotations"`
	// OwnerReferences replaces the whole list unless it is nil, so it needs ResourceVersion.
	OwnerReferences []metav1.OwnerReference `json:"ownerReferences,omitzero"`
}

// Body encodes the patch.
func (m MetadataPatch) Body() ([]byte, error) {
	return json.Marshal(map[string]MetadataPatch{"metadata": m})
}

// OwnerPatch makes Detach or Attach, which the caller has found to be allowed. The run is the reduction of decoded.
// The result is a merge patch, because custom resources take no strategic one.
func (p Edit) OwnerPatch(run *slim.Object, decoded metav1.Object) (MetadataPatch, error) {
	owners := append([]metav1.OwnerReference{}, decoded.GetOwnerReferences()...) // The copy is never nil, which would leave the list alone.
	var annotation *string
	if p == Detach {
		index := slices.IndexFunc(owners, func(ref metav1.OwnerReference) bool {
			return kinds.SchedulerOf(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()) == run.Parent().Kind
		})
		if index < 0 {
			return MetadataPatch{}, errors.New("it has no reference to a scheduler")
		}
		annotation = new(slim.OwnerAnnotationValue(owners[index]))
		owners = slices.Delete(owners, index, index+1)
	} else {
		var ref metav1.OwnerReference
		if err := json.Unmarshal([]byte(decoded.GetAnnotations()[marks.OwnerAnnotation]), &ref); err != nil {
			return MetadataPatch{}, fmt.Errorf("reading %s: %w", marks.OwnerAnnotation, err)
		}
		ref.BlockOwnerDeletion = nil // Setting it can need a right on the owner.
		owners = append(owners, ref)
	}
	return MetadataPatch{
		ResourceVersion: decoded.GetResourceVersion(), Annotations: map[string]*string{marks.OwnerAnnotation: annotation},
		OwnerReferences: owners,
	}, nil
}
