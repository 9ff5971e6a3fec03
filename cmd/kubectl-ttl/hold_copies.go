package main

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// Tekton and others copy an owner's annotations to its descendants, and never remove them. Such a copy
// of a hold would keep the owner for good, so a release removes it too. A hold with another value is someone's own.

func isHoldKey(key string) bool {
	return key == marks.HoldAnnotation || key == marks.HoldUntilAnnotation
}

// changesHold reports whether the edit sets or removes one.
func (e edit) changesHold() bool {
	for key := range e.annotations {
		if isHoldKey(key) {
			return true
		}
	}
	return false
}

// holdCopies returns the edits of the descendants that carry a copy of a hold which pending edits release.
// The originals show, for each of those, the annotations that it had.
func (s *invocation) holdCopies(ctx context.Context, j *judge, e edit, pending []pendingEdit,
	originals map[types.UID]metav1.Object) (copies []pendingEdit) {
	if !e.changesHold() || !e.onlyRemoves() {
		return nil
	}
	released := map[types.UID]metav1.Object{}
	var owners []*subject
	for _, one := range pending {
		if one.before != nil && one.before.record.HasHold() {
			released[one.obj.GetUID()], owners = originals[one.obj.GetUID()], append(owners, one.before)
		}
	}
	held, known := s.heldChildren(ctx, j, owners)
	for _, one := range held {
		if released[one.obj.GetUID()] != nil {
			continue
		}
		for _, ancestor := range verdict.AncestorsOf(known.Object(one.obj.GetUID()).Owners(), known) {
			if released[ancestor.UID] == nil {
				continue
			}
			if changes := e.onCopies(released[ancestor.UID], one.obj); (edit{annotations: changes}).changesHold() {
				before := j.subject(one.servedKind, one.obj, true)
				annotate(one.obj, changes)
				copies = append(copies, pendingEdit{one, before, metadataPatch{UID: one.obj.GetUID(), Annotations: changes}})
				break
			}
		}
	}
	return copies
}

// heldChildren returns those beside the owners, and who owns what there. It reads running Pods too, whose holds count once they finish.
func (s *invocation) heldChildren(ctx context.Context, j *judge, owners []*subject) (held []found, _ family) {
	all := newDependents()
	var unread skippedKinds
	for _, namespace := range scopesOf(owners) {
		for _, t := range s.everyKind(j.config, namespace) {
			_, err := s.client.List(ctx, informers.Query{Resource: t.api, Namespace: namespace}, func(obj metav1.Object) {
				record := slim.Reduce(j.config.Config, t.definition, obj)
				if all.add(record); len(record.Owners()) > 0 && record.HasHold() {
					held = append(held, found{target{servedKind: t.servedKind, namespace: obj.GetNamespace(), name: obj.GetName()}, obj})
				}
			})
			if err != nil {
				unread.add(t.definition.Resource, err)
			}
		}
	}
	if len(unread.resources) > 0 {
		s.warnf("cannot list %s, so any copies of the hold among those stay, and keep their owner: %v",
			strings.Join(unread.resources, ", "), unread.cause)
	}
	return held, all.byOwner(nil)
}
