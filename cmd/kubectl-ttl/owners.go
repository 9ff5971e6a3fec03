package main

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/slim"
)

// deepestTree bounds a walk up the owners, since owner references can form a cycle.
const deepestTree = 8

// linkOwners gives each child that asks to be kept its topmost owner, if that is among the subjects.
func (j *judge) linkOwners(subjects []*subject) {
	if !slices.ContainsFunc(subjects, func(one *subject) bool { return one.record.AsksToBeKept() }) {
		return
	}
	byUID := subjectsByUID(subjects)
	for _, one := range subjects {
		if one.record.AsksToBeKept() {
			one.topOwner = j.topOwner(one, byUID)
		}
	}
}

func subjectsByUID(subjects []*subject) map[types.UID]*subject {
	byUID := map[types.UID]*subject{}
	for _, one := range subjects {
		if one.record.UID != "" { // a file may leave it out
			byUID[one.record.UID] = one
		}
	}
	return byUID
}

// topOwner returns the subject whose deletion would take one with it, or nil.
func (j *judge) topOwner(one *subject, byUID map[types.UID]*subject) *subject {
	top := byUID[one.record.SoleOwner()]
	for depth := 0; top != nil && depth < deepestTree && j.config.GoesWithOwner(top.record, top.namespace); depth++ {
		top = byUID[top.record.SoleOwner()]
	}
	return top
}

// fetchOwners reads the chain of owners above each child that passes a test, as far as the user may.
func (s *invocation) fetchOwners(ctx context.Context, j *judge, objects []found, wanted func(*slim.Object) bool) (owners []found) {
	read := map[types.UID]bool{}
	for _, one := range objects {
		read[one.obj.GetUID()] = true
	}
	for _, one := range objects {
		if !wanted(slim.Reduce(j.config.Config, one.definition, one.obj)) {
			continue
		}
		for ref := j.config.GoverningOwner(one.obj); ref != nil && !read[ref.UID]; {
			read[ref.UID] = true
			owner, err := s.fetchOne(ctx, j, j.config.ResourceOf(*ref), one.namespace, ref.Name)
			if err != nil {
				s.warnf("cannot read the owner of %s: %v", one.target, err)
				break
			}
			owners, ref = append(owners, owner), j.config.GoverningOwner(owner.obj)
		}
	}
	return owners
}

func (s *invocation) fetchOne(ctx context.Context, j *judge, resource, namespace, name string) (found, error) {
	kind, err := s.serve(j.config.Kinds(), resource)
	if err != nil {
		return found{}, err
	}
	all, err := s.fetch(ctx, j.config, []target{{servedKind: kind, namespace: namespace, name: name}})
	if err != nil {
		return found{}, err
	}
	return all[0], nil
}
