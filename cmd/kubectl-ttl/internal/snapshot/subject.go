package snapshot

import (
	"cmp"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// Subject is an object reduced to what its verdict needs.
type Subject struct {
	Kind      *cluster.ServedKind
	Object    *slim.Object
	Namespace *team.Namespace
	TopOwner  *Subject // It is set for a child that asks to be kept, if the owner was read.
	Selected  bool     // It is false for an object that was read only to rank others against.
	// These two are large, and for most subjects they are zero, which nil stands for.
	rank    *ranking.Rank
	cascade *verdict.Cascade
	family  *family // It is nil unless a podTTL is in use.
}

// Rank is the subject's place in its groups.
func (one *Subject) Rank() ranking.Rank { return ptr.Deref(one.rank, ranking.Rank{}) }

// Cascade is what would go with the subject.
func (one *Subject) Cascade() verdict.Cascade { return ptr.Deref(one.cascade, verdict.Cascade{}) }

func nilIfZero[T any](value T) *T {
	if reflect.ValueOf(value).IsZero() {
		return nil
	}
	return new(value)
}

func (one *Subject) String() string { return cluster.DisplayName(one.Kind.API, one.Object.Name()) }

// SortSubjects orders subjects by namespace, resource and name.
func SortSubjects(subjects []*Subject) {
	slices.SortStableFunc(subjects, func(a, b *Subject) int {
		return cmp.Or(
			cmp.Compare(a.Object.Namespace(), b.Object.Namespace()),
			cmp.Compare(a.Kind.Definition.Resource, b.Kind.Definition.Resource),
			cmp.Compare(a.Object.Name(), b.Object.Name()))
	})
}

// SubjectsByUID indexes the subjects that have a UID.
func SubjectsByUID(subjects []*Subject) map[types.UID]*Subject {
	byUID := map[types.UID]*Subject{}
	for _, one := range subjects {
		if one.Object.UID() != "" { // A file may leave it out.
			byUID[one.Object.UID()] = one
		}
	}
	return byUID
}

// GoesAtOnce reports whether ttlgc deletes the subject now, or leaves it to a TTL field that has passed.
func (eval *Evaluator) GoesAtOnce(one *Subject) bool { return eval.Judgement(one).GoesAtOnce() }
