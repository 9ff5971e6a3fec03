package verdict

import (
	"cmp"
	"slices"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
)

// Saving is how far an object's record has got. Only the daemon knows, and everyone else takes it to be Saved.
type Saving uint8

// The stages.
const (
	Saved Saving = iota
	Unsaved
	SavingFails
)

// MayArchive is false for the resources whose content is never saved, even where they are a kind of one's own.
func MayArchive(resource string) bool { return resource != "configmaps" && resource != "secrets" }

// needsRecord is also true of a running object that will need one. A child is in its owner's, so a rule that selects it selects that owner.
func (j *Judgement) needsRecord() bool {
	return (j.matched.archivedBy != nil || j.cascade.selected) && !j.NoArchive && !j.ns.NoArchive && MayArchive(j.Resource) &&
		!j.Service && !j.isChild() && !j.judge.Excludes(j.Namespace)
}

// archivedBy is the rule that selects the object or one of its descendants, if that is known.
func (j *Judgement) archivedBy() *config.Rule {
	return cmp.Or(j.matched.archivedBy, j.cascade.archivedBy)
}

// surelyArchived is false if the rules with archive only may match.
func (j *inputs) surelyArchived() bool {
	for i, r := range j.judge.RulesByResource[j.Resource] {
		if r.Spec.Archive && j.matches(i, r) {
			return true
		}
	}
	return false
}

// NeedsRecord reports whether an object is a run that is to be saved once it has finished.
// selectedBeneath says that a rule selects one of its descendants.
func (judge *Judge) NeedsRecord(object *slim.Object, ns *team.Namespace, selectedBeneath bool) bool {
	j := judge.decide(&Case{Object: object, Namespace: ns, Cascade: Cascade{selected: selectedBeneath}})
	return j.needsRecord()
}

// CapturedInVain reports whether a rule with archive waited for the run's last status, and then did not match.
func (judge *Judge) CapturedInVain(object *slim.Object, ns *team.Namespace) bool {
	j := judge.decide(&Case{Object: object, Namespace: ns})
	for i, r := range judge.RulesByResource[j.Resource] {
		if r.Spec.Archive && j.ruleAnswer(i, r) == slim.RuleNotInTheEnd {
			return true
		}
	}
	return false
}

// SelectsForArchive reports whether a rule with archive matches the object itself.
func (judge *Judge) SelectsForArchive(object *slim.Object, ns *team.Namespace) bool {
	return judge.archivingRule(object, func(string) *team.Namespace { return ns }) != nil
}

// archivingRule looks the Namespace up only if it must, since this is asked of each descendant.
func (judge *Judge) archivingRule(object *slim.Object, namespaces func(string) *team.Namespace) *config.Rule {
	rules := judge.RulesByResource[object.Resource()]
	if !slices.ContainsFunc(rules, func(r *config.Rule) bool { return r.Spec.Archive }) {
		return nil
	}
	j := inputs{Facts: object.Facts()}
	if ns := namespaces(j.Namespace); ns != nil {
		j.ns = *ns
	}
	if j.NoArchive || j.ns.NoArchive || !j.Fit(judge.Config) {
		return nil
	}
	for i, r := range rules {
		if r.Spec.Archive && (j.matches(i, r) || j.Outcome != "" && j.ruleAnswer(i, r) == slim.RuleUnknown) {
			return r
		}
	}
	return nil
}

// SelectedForArchive reports whether a rule with archive selects a descendant.
func (c Cascade) SelectedForArchive() bool { return c.selected }

// WithSelectedDescendant is for the daemon, which also knows of the Pods that still run, and of those that are gone.
func (c Cascade) WithSelectedDescendant() Cascade {
	c.selected = true
	return c
}
