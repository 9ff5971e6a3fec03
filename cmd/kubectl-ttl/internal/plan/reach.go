package plan

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// This file warns of the proposed rules that reach nothing of what they name, where it takes the cluster to tell.

// triedRule is a rule of the proposed config, or of a proposed policy.
type triedRule struct {
	*config.Rule
	namespace string // It is that of the policy.
}

// keyUse is one place where a rule reads a label, with what the objects there have under that key.
type keyUse struct {
	rule                  triedRule
	field, key, advice    string
	asLabel, asAnnotation bool
}

func (u *keyUse) note(labels, annotations map[string]string) {
	_, isLabel := labels[u.key]
	_, isAnnotation := annotations[u.key]
	u.asLabel, u.asAnnotation = u.asLabel || isLabel, u.asAnnotation || isAnnotation
}

// keyUses are in the order of the rules.
type keyUses struct {
	all, ofNamespaces []*keyUse
	byResource        map[string][]*keyUse
}

func newKeyUses(cfg *config.Config, rules []triedRule) *keyUses {
	uses := &keyUses{byResource: map[string][]*keyUse{}}
	for _, r := range rules {
		add := func(field, advice string, keys []string) []*keyUse {
			first := len(uses.all)
			for _, key := range keys {
				uses.all = append(uses.all, &keyUse{rule: r, field: field, key: key, advice: advice})
			}
			return uses.all[first:]
		}
		ofObjects, ofNamespaces := r.SelectorKeys()
		read := slices.Concat(add("selector", config.AnnotationInSelector, ofObjects),
			add("groupBy", config.AnnotationInGroupBy, r.Spec.GroupBy))
		for _, resource := range cfg.ResourcesOf(r.Rule) {
			uses.byResource[resource] = append(uses.byResource[resource], read...)
		}
		uses.ofNamespaces = append(uses.ofNamespaces, add("namespaceSelector", config.AnnotationInNamespaceSelector, ofNamespaces)...)
	}
	return uses
}

func (u *keyUses) noteObject(resource string, obj metav1.Object) {
	if len(u.byResource[resource]) == 0 {
		return
	}
	labels, annotations, namespace := obj.GetLabels(), obj.GetAnnotations(), obj.GetNamespace()
	for _, use := range u.byResource[resource] {
		if r := use.rule; r.Policy == "" && r.CoversNamespace(namespace) || r.Policy != "" && r.namespace == namespace {
			use.note(labels, annotations)
		}
	}
}

func (u *keyUses) noteNamespace(obj metav1.Object) {
	for _, use := range u.ofNamespaces {
		use.note(obj.GetLabels(), obj.GetAnnotations())
	}
}

func (u *keyUses) warnings() (warnings []string) {
	for _, use := range u.all {
		if use.asAnnotation && !use.asLabel {
			warnings = append(warnings, fmt.Sprintf("%s: %s in its %s is only ever an annotation here, %s",
				use.rule, use.key, use.field, use.advice))
		}
	}
	return warnings
}

// matchCounts say what becomes of the objects that one rule matches.
type matchCounts struct {
	all, excluded, children int
	child, owner            string // These are the resources of one of the children, and of its topmost owner if that is known.
}

// ruleMatches counts by the name of the rule, and has no entry for one that matches nothing.
func (s *scenario) ruleMatches() map[string]*matchCounts {
	counts, judge := map[string]*matchCounts{}, s.eval.Judge
	byUID := snapshot.SubjectsByUID(s.subjects)
	for _, one := range s.subjects {
		names := s.eval.Judgement(one).MatchedRules()
		if len(names) == 0 {
			continue
		}
		excluded := judge.Excludes(one.Object.Namespace())
		isChild := judge.GoesWithOwner(one.Object, one.Namespace) && s.eval.Verdict(one).Run == nil // It has no podTTL.
		for _, name := range names {
			if counts[name] == nil {
				counts[name] = &matchCounts{}
			}
			c := counts[name]
			switch c.all++; {
			case excluded:
				c.excluded++
			case isChild:
				if c.children++; c.owner == "" {
					c.child, c.owner = one.Object.Resource(), judge.WatchedByKind[one.Object.Facts().Guards.ChildOf]
					if top := s.eval.TopOwner(one, byUID); top != nil {
						c.owner = top.Object.Resource()
					}
				}
			}
		}
	}
	return counts
}

func unusedRules(rules []triedRule, matches map[string]*matchCounts) []string {
	unused := []string{}
	for _, r := range rules {
		if matches[r.FullName()] == nil {
			unused = append(unused, r.FullName())
		}
	}
	return unused
}

// futileRules warns of those that match objects, and can delete none of them.
func futileRules(judge *verdict.Judge, rules []triedRule, matches map[string]*matchCounts) (warnings []string) {
	for _, r := range rules {
		switch c := matches[r.FullName()]; {
		case c == nil:
		case c.excluded == c.all:
			warnings = append(warnings,
				fmt.Sprintf("%s reaches nothing here: all that it matches is in namespaces that ttlgc leaves alone", r))
		case c.excluded+c.children == c.all && (r.TTL.Present || r.Spec.KeepAtMost != "") && !r.PodTTL.Present:
			warnings = append(warnings, fmt.Sprintf("%s deletes nothing here: it reaches only children, which go with their owners; %s",
				r, judge.AdviceOnChildren(c.child, c.owner)))
		}
	}
	return warnings
}
