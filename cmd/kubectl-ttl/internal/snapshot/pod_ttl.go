package snapshot

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// family is where the subjects of one ranking find their owners, as a podTTL needs.
type family struct {
	byUID map[types.UID]*Subject
	known verdict.Dependents
}

func (eval *Evaluator) usesPodTTL(one *Subject) bool {
	return eval.Judge.UsesPodTTL(eval.Rules.byNamespace[one.Object.Namespace()])
}

// withOthers adds those of the evaluator's others that no subject stands for.
func (eval *Evaluator) withOthers(subjects []*Subject) []*Subject {
	if len(eval.others) == 0 {
		return subjects
	}
	present := map[objectName]bool{}
	for _, one := range subjects {
		present[nameOf(one.Object)] = true
	}
	others := slices.DeleteFunc(slices.Clone(eval.others), func(one *Subject) bool { return present[nameOf(one.Object)] })
	return slices.Concat(subjects, others)
}

func (eval *Evaluator) linkPods(subjects []*Subject, known verdict.Dependents) {
	var all *family
	if slices.ContainsFunc(subjects, eval.usesPodTTL) {
		all = &family{SubjectsByUID(subjects), known}
	}
	for _, one := range subjects {
		one.family = all
	}
}

func (eval *Evaluator) ownersOf(one *Subject) verdict.Owners {
	if one.family == nil {
		return verdict.Owners{}
	}
	return eval.Judge.OwnersOf(one.Object, one.family.known, func(uid types.UID) (*slim.Object, ranking.Rank) {
		if owner := one.family.byUID[uid]; owner != nil {
			return owner.Object, owner.Rank()
		}
		return nil, ranking.Rank{}
	}, eval.Unfollowed)
}
