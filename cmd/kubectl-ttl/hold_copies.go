package main

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/policy"
	"github.com/ttlgc/ttlgc/informers"
)

// Tekton and others copy an owner's annotations to its descendants, and never remove them. Such a copy
// of a hold would keep the owner for good, so a release removes it too. A hold with another value is someone's own.

func isHoldKey(key string) bool {
	return key == policy.HoldAnnotation || key == policy.HoldUntilAnnotation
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
	held, ownersOf := s.heldChildren(ctx, j, scopesOf(owners))
	for _, one := range held {
		if released[one.obj.GetUID()] != nil {
			continue
		}
		for _, ancestor := range ancestorsOf(one.obj.GetUID(), ownersOf) {
			if released[ancestor] == nil {
				continue
			}
			if changes := e.onCopies(released[ancestor], one.obj); (edit{annotations: changes}).changesHold() {
				before := j.subject(one.servedKind, one.obj, true)
				annotate(one.obj, changes)
				copies = append(copies, pendingEdit{one, before, metadataPatch{UID: one.obj.GetUID(), Annotations: changes}})
				break
			}
		}
	}
	return copies
}

// heldChildren also returns the owners of every child. It reads running Pods too, whose holds count once they finish.
func (s *invocation) heldChildren(ctx context.Context, j *judge, scopes []string) (held []found, ownersOf map[types.UID][]types.UID) {
	ownersOf = map[types.UID][]types.UID{}
	var unread skippedKinds
	for _, namespace := range scopes {
		for _, t := range s.everyKind(j.config, namespace) {
			_, err := s.client.List(ctx, informers.Query{Resource: t.api, Namespace: namespace}, func(obj metav1.Object) {
				record := j.config.Slim(t.definition, obj)
				if ownersOf[record.UID] = record.Owners(); len(record.Owners()) > 0 && record.HasHold() {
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
	return held, ownersOf
}

// ancestorsOf names each once, though owner references can form a cycle.
func ancestorsOf(uid types.UID, ownersOf map[types.UID][]types.UID) []types.UID {
	all := []types.UID{uid}
	for next := 0; next < len(all); next++ {
		for _, owner := range ownersOf[all[next]] {
			if !slices.Contains(all, owner) {
				all = append(all, owner)
			}
		}
	}
	return all[1:]
}
