package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
)

// detach moves a finished run's reference to its scheduler into an annotation, on the local copy and in the patch.
func (s *invocation) detach(ctx context.Context, j *judge, one found, patch *metadataPatch) error {
	var record *slim.Object
	if one.isWorkload() {
		record = slim.Reduce(j.config.Config, one.definition, one.obj)
	}
	if record == nil || record.Scheduler().Kind == nil {
		s.warnf("%s: it has no CronJob to be detached from", one.target)
		return nil
	}
	ref, owners := record.Scheduler(), one.obj.GetOwnerReferences()
	index := slices.IndexFunc(owners, func(owner metav1.OwnerReference) bool {
		return schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind() == schema.GroupKind{Group: ref.Kind.Group(),
			Kind: ref.Kind.Kind}
	})
	switch {
	case ref.Kind.Label != "":
		return fmt.Errorf("%s cannot be detached: %s knows its runs by a label; raise its history limit instead", one.target, ref)
	case index < 0: // it is detached already
		return nil
	case record.Outcome() == "":
		return fmt.Errorf("%s is still running, and %s would count it as active for good: "+
			"hold it now, and detach it once it has finished", one.target, ref)
	case record.HasInstanceLabel():
		return fmt.Errorf("%s cannot be detached: Argo CD would prune a run that has an instance label and no owner; "+
			"hold it without --detach", one.target)
	}
	switch scheduler, err := s.readScheduler(ctx, ref, one.namespace); {
	case err != nil:
		return fmt.Errorf("%s cannot be read, and may still count %s as active; hold it without --detach: %w", ref, one.target, err)
	case scheduler.IsActive(record.UID):
		return fmt.Errorf("%s has yet to see %s finish, and would count it as active for good: try again in a few seconds", ref, one.target)
	}
	moveOwner(one.obj, patch, new(slim.OwnerAnnotationValue(owners[index])), slices.Delete(slices.Clone(owners), index, index+1))
	return nil
}

// detachUnasked makes a new hold work on the runs that neither the daemon nor admission keeps from their scheduler: all but Jobs.
// Where it cannot, the hold is still made, and its verdict warns of the history limit.
func (s *invocation) detachUnasked(ctx context.Context, j *judge, e edit, one found, patch *metadataPatch) {
	holds := e.annotations[marks.HoldAnnotation] != nil || e.annotations[marks.HoldUntilAnnotation] != nil
	if !holds || !one.isWorkload() || one.definition.Resource == "jobs.batch" {
		return
	}
	if kind := slim.Reduce(j.config.Config, one.definition, one.obj).Scheduler().Kind; kind == nil || len(kind.Limits) == 0 {
		return
	}
	// Admission lets only those detach a run who may delete it.
	if !s.mayNot(ctx, authorizationv1.ResourceAttributes{
		Verb: "delete", Group: one.api.Group, Resource: one.api.Resource, Namespace: one.namespace, Name: one.name,
	}) {
		_ = s.detach(ctx, j, one, patch)
	}
}

// readScheduler asks the API server, since the judge lacks the schedulers that it could not list and those that the daemon disregards.
func (s *invocation) readScheduler(ctx context.Context, ref team.SchedulerRef, namespace string) (*team.Scheduler, error) {
	api, served, err := s.served.Find(ref.Kind.Resource, ref.Kind.Versions...)
	if err != nil || !served {
		return nil, cmp.Or(err, errNotServed)
	}
	obj, err := s.client.GetWhole(ctx, api, namespace, ref.Name)
	if err != nil {
		return nil, err
	}
	return team.SlimScheduler(ref.Kind, obj), nil
}

// attach undoes detach, if that very scheduler is still there. A Job is left to the daemon, which also sees a hold end by itself.
func (s *invocation) attach(j *judge, one found, patch *metadataPatch) {
	if !one.isWorkload() || one.definition.Resource == "jobs.batch" {
		return
	}
	owner, subject := slim.DetachedOwner(one.definition, one.obj), j.subject(one.servedKind, one.obj, true)
	if owner != nil && j.config.MayAttach(subject.record, s.namespaces[one.namespace].With(j.settings.in(one.namespace)), j.now) {
		moveOwner(one.obj, patch, nil, append(one.obj.GetOwnerReferences(), *owner))
	}
}

func moveOwner(obj metav1.Object, patch *metadataPatch, annotation *string, owners []metav1.OwnerReference) {
	patch.Annotations = maps.Clone(patch.Annotations)
	patch.Annotations[marks.OwnerAnnotation] = annotation
	patch.OwnerReferences, patch.ResourceVersion = &owners, obj.GetResourceVersion() // a merge patch replaces the whole list
	annotate(obj, patch.Annotations)
	obj.SetOwnerReferences(owners)
}
