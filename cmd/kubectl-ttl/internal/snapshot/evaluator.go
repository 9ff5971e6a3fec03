package snapshot

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// Evaluator takes verdicts under one config at one time. Objects go through Reduce and then Rank before they can be judged.
type Evaluator struct {
	Judge *verdict.Judge
	Now   time.Time
	// Rules are those that have been read, or a copy with a change that is being tried.
	Rules *TeamRules
	// DoubtsOwners warns a child that asks to be kept even where its owner was not read.
	DoubtsOwners bool
	// SkipsDependents spares a hold, which is urgent, the lists of all that its objects may own.
	SkipsDependents bool
	// Unfollowed names the kinds that the daemon cannot watch, which keep whatever could own one.
	Unfollowed verdict.Unfollowed

	pruners    *pruners
	dependents dependents
	// others were listed only because they may own a subject that a podTTL takes.
	others []*Subject
	kinds  map[cluster.ServedKind]*cluster.ServedKind // Subjects share these, to stay small.
}

// Reduce makes a subject, which keeps nothing of the decoded object. The rules of its namespace must have been read.
func (eval *Evaluator) Reduce(kind cluster.ServedKind, obj metav1.Object, selected bool) *Subject {
	one := eval.subjectOf(kind, obj)
	one.Selected = selected
	eval.dependents.add(one.Object)
	return one
}

func (eval *Evaluator) subjectOf(kind cluster.ServedKind, obj metav1.Object) *Subject {
	if eval.kinds[kind] == nil {
		eval.kinds[kind] = new(kind)
	}
	object := slim.Reduce(eval.Judge.Config, kind.Definition, obj)
	object = slim.KeepLabels(eval.Judge.Config, object, obj, eval.Rules.byNamespace[obj.GetNamespace()])
	return &Subject{Kind: eval.kinds[kind], Object: object}
}

// AddVolumeClaim shows the evaluator a PersistentVolumeClaim that the caller has read itself.
func (eval *Evaluator) AddVolumeClaim(obj metav1.Object) { eval.dependents.addClaim(obj) }

// Rank gives each subject its Namespace with the team's rules, its rank in its groups, and its cascade.
func (eval *Evaluator) Rank(subjects []*Subject, namespaces map[string]*team.Namespace) {
	subjects = eval.withOthers(subjects)
	rankings, slots := ranking.Rankings{}, make([]*ranking.Slot, len(subjects))
	filled := map[string]*team.Namespace{}
	known := eval.dependents.byOwner(func(name string) *team.Namespace {
		if filled[name] == nil {
			filled[name] = namespaces[name].With(eval.Rules.In(name))
		}
		return filled[name]
	})
	for i, one := range subjects {
		one.Namespace = known.Namespace(one.Object.Namespace())
		one.cascade = nilIfZero(eval.Judge.CascadeOf(one.Object, known, eval.Unfollowed))
		slots[i], _ = rankings.Add(one.Object, eval.Groups(one))
	}
	for i, one := range subjects {
		one.rank = nilIfZero(slots[i].Rank(one.Object))
	}
	eval.linkOwners(subjects)
	eval.linkPods(subjects, known)
}

// Groups returns the keepLast and keepAtMost groups that a subject is in.
func (eval *Evaluator) Groups(one *Subject) ranking.Groups {
	return eval.Judge.GroupsOf(one.Object, one.Namespace)
}

// Judgement decides on a subject. Nothing is cached, since a long list could not afford to keep the results.
func (eval *Evaluator) Judgement(one *Subject) *verdict.Judgement {
	return eval.Judge.Decide(verdict.Case{
		Object: one.Object, Namespace: one.Namespace, Rank: one.Rank(), Cascade: one.Cascade(), Owners: eval.ownersOf(one),
		Pruners: eval.pruners.covering(one.Object), Now: eval.Now,
	})
}

// Verdict returns a subject's verdict, with its OwnerWarning among the warnings.
func (eval *Evaluator) Verdict(one *Subject) verdict.Verdict {
	v := eval.Judgement(one).Verdict()
	if warning, outlived := eval.OwnerWarning(one); outlived {
		v.Warnings = append(v.Warnings, warning)
	}
	v.Warnings = append(v.Warnings, eval.PrunedWithOwner(one)...)
	return v
}

// PrunedWithOwner says which of Tekton's pruners may delete a held child with its owner.
func (eval *Evaluator) PrunedWithOwner(one *Subject) []marks.Warning {
	if one.TopOwner == nil {
		return nil
	}
	return eval.Judgement(one).PrunedWithOwner(eval.Judgement(one.TopOwner))
}

// OwnerWarning says that a child asks to be kept for longer than its owner is, if that is so.
func (eval *Evaluator) OwnerWarning(one *Subject) (marks.Warning, bool) {
	switch owner := one.TopOwner; {
	case owner != nil:
		return eval.Judgement(one).OwnerWarning(eval.Judgement(owner))
	case eval.DoubtsOwners && eval.Judge.GoesWithOwner(one.Object, one.Namespace):
		return eval.Judgement(one).OwnerWarning(nil)
	}
	return marks.Warning{}, false
}

// Summary explains a subject's verdict in a sentence or two.
func (eval *Evaluator) Summary(one *Subject) string {
	return eval.Judgement(one).Explainer().Summary()
}
