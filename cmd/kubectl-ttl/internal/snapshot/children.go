package snapshot

import "github.com/ttlgc/ttlgc/gc/verdict"

// CountChildren gives the number of descendants, at any depth, of each subject that has any. Running Pods do not count.
func (eval *Evaluator) CountChildren(subjects []*Subject) map[*Subject]int {
	known, counts := eval.dependents.byOwner(nil), map[*Subject]int{}
	for _, one := range subjects {
		if n := len(verdict.DescendantsOf(one.Object, known)); n > 0 {
			counts[one] = n
		}
	}
	return counts
}

// GoesWithOwner reports whether only its owner's deletion takes the subject, so that its own TTL is not its fate.
func (eval *Evaluator) GoesWithOwner(one *Subject, v verdict.Verdict) bool {
	return one.Object.Facts().Guards.ChildOf != "" && v.Run == nil && eval.Judge.GoesWithOwner(one.Object, one.Namespace)
}
