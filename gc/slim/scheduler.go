package slim

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/team"
)

// Parent is the scheduler that made an object.
type Parent struct {
	team.SchedulerRef
	UID        types.UID // empty if the scheduler knows its runs by a label
	Controller bool
	Detached   bool // the reference is in OwnerAnnotation
}

// Parent is the zero value unless a scheduler made the object.
func (o *Object) Parent() Parent { return o.particulars.Value().parent }

// Scheduler names the one that made the object, if any did.
func (o *Object) Scheduler() team.SchedulerRef {
	if made := o.Parent(); made.Kind != nil {
		return made.SchedulerRef
	}
	return team.SchedulerRef{}
}

// IsRunOf tells a scheduler from an earlier one of the same name.
func (o *Object) IsRunOf(s *team.Scheduler) bool {
	made := o.Parent()
	return s != nil && made.SchedulerRef == s.SchedulerRef && (made.UID == "" || s.UID == "" || made.UID == s.UID) // a file may lack UIDs
}

// SchedulerOf is Scheduler for an object that has not been reduced.
func SchedulerOf(resource string, obj metav1.Object) team.SchedulerRef {
	owners := obj.GetOwnerReferences()
	if detached := readDetachedOwner(resource, obj.GetAnnotations(), owners); detached != nil {
		owners = append(slices.Clip(owners), *detached)
	}
	return readScheduler(resource, obj.GetLabels(), owners, false).SchedulerRef
}

// schedulerOfRuns returns the kind of scheduler that a reference names, provided that it makes runs of that resource.
func schedulerOfRuns(resource string, ref metav1.OwnerReference) *kinds.Scheduler {
	if s := kinds.SchedulerOf(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()); s != nil && s.Runs == resource {
		return s
	}
	return nil
}

// readScheduler finds the scheduler that made an object. With detached, the last of the owners is from OwnerAnnotation.
func readScheduler(resource string, objectLabels map[string]string, owners []metav1.OwnerReference, detached bool) Parent {
	for _, ref := range owners {
		switch s := schedulerOfRuns(resource, ref); {
		case s == nil:
		case s.Label != "":
			return Parent{SchedulerRef: team.SchedulerRef{Kind: s, Name: cmp.Or(objectLabels[s.Label], ref.Name)}}
		default:
			return Parent{team.SchedulerRef{Kind: s, Name: ref.Name}, ref.UID, ref.Controller != nil && *ref.Controller, detached}
		}
	}
	for _, s := range kinds.Schedulers() {
		if s.Runs == resource && s.Label != "" && objectLabels[s.Label] != "" {
			return Parent{SchedulerRef: team.SchedulerRef{Kind: s, Name: objectLabels[s.Label]}}
		}
	}
	return Parent{}
}

// readDetachedOwner disregards text that is no JSON object, which is someone's own use of the key.
// Any other reference than a scheduler's becomes one of an unknown owner, which keeps the object.
func readDetachedOwner(resource string, annotations map[string]string, owners []metav1.OwnerReference) *metav1.OwnerReference {
	text := annotations[marks.OwnerAnnotation]
	if !strings.HasPrefix(text, "{") || slices.ContainsFunc(owners, func(ref metav1.OwnerReference) bool {
		return ref.Controller != nil && *ref.Controller || schedulerOfRuns(resource, ref) != nil
	}) {
		return nil
	}
	var ref metav1.OwnerReference
	err := json.Unmarshal([]byte(text), &ref)
	if s := schedulerOfRuns(resource, ref); err != nil || s == nil || s.Label != "" || ref.Name == "" || ref.UID == "" {
		return &metav1.OwnerReference{Kind: "thing that its annotation " + marks.OwnerAnnotation + " does not name properly"}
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
