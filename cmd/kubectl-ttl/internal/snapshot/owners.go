package snapshot

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
)

// linkOwners gives each child that asks to be kept its topmost owner, if that is among the subjects.
func (eval *Evaluator) linkOwners(subjects []*Subject) {
	if !slices.ContainsFunc(subjects, func(one *Subject) bool { return one.Object.AsksToBeKept() }) {
		return
	}
	byUID := SubjectsByUID(subjects)
	for _, one := range subjects {
		if one.Object.AsksToBeKept() {
			one.TopOwner = eval.TopOwner(one, byUID)
		}
	}
}

// TopOwner returns the subject whose deletion would take the child with it, or nil.
func (eval *Evaluator) TopOwner(child *Subject, byUID map[types.UID]*Subject) *Subject {
	top := eval.Judge.TopOwner(child.Object, func(uid types.UID) (*slim.Object, *team.Namespace) {
		if owner := byUID[uid]; owner != nil {
			return owner.Object, owner.Namespace
		}
		return nil, nil
	})
	if top == nil {
		return nil
	}
	return byUID[top.UID()]
}

// FetchOwners reads the chain of owners above each child that passes a test, as far as the user may.
func (s *Snapshot) FetchOwners(ctx context.Context, eval *Evaluator, objects []cluster.Fetched,
	wanted func(*slim.Object) bool) (owners []cluster.Fetched) {
	read := map[types.UID]bool{}
	for _, one := range objects {
		read[one.Object.GetUID()] = true
	}
	for _, one := range objects {
		if !wanted(slim.Reduce(eval.Judge.Config, one.Definition, one.Object)) {
			continue
		}
		for ref := eval.Judge.GoverningOwner(one.Object); ref != nil && !read[ref.UID]; {
			read[ref.UID] = true
			owner, err := s.fetchOne(ctx, eval, eval.Judge.ResourceOf(*ref), one.Namespace, ref.Name)
			if err != nil {
				s.streams.Warnf("cannot read the owner of %s: %v", one.Target, err)
				break
			}
			owners, ref = append(owners, owner), eval.Judge.GoverningOwner(owner.Object)
		}
	}
	return owners
}

func (s *Snapshot) fetchOne(ctx context.Context, eval *Evaluator, resource, namespace, name string) (cluster.Fetched, error) {
	kind, err := s.conn.ServedKind(eval.Judge.Kinds(), resource)
	if err != nil {
		return cluster.Fetched{}, err
	}
	all, err := s.Fetch(ctx, eval.Judge, []cluster.Target{{ServedKind: kind, Namespace: namespace, Name: name}}, "")
	if err != nil {
		return cluster.Fetched{}, err
	}
	return all[0], nil
}
