package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ttlgc/ttlgc/gc/config/internal/yamlfile"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// This file warns of rules that cannot reach what they name, as far as that is known without a cluster.

// Rules lists the config's rules in order.
func (c *Config) Rules() []*Rule { return c.rules }

// ResourcesOf lists the watched resources that a rule of the config or of a policy is for.
func (c *Config) ResourcesOf(r *Rule) []string {
	return slices.DeleteFunc(c.kinds.Resources(), func(resource string) bool {
		if r.Policy != "" {
			return !c.RuleNamesResource(r, resource)
		}
		return !slices.Contains(c.RulesByResource[resource], r)
	})
}

// ExcludesAnyNamespace reports whether excludeNamespaces has an entry.
func (c *Config) ExcludesAnyNamespace() bool { return len(c.file.ExcludeNamespaces) > 0 }

// MissingNamespaces takes the names of all the Namespaces, and warns of each entry of excludeNamespaces that matches none.
// A misspelt one leaves the namespace that was meant open to every rule.
func (c *Config) MissingNamespaces(names []string) (warnings []string) {
	for _, pattern := range c.file.ExcludeNamespaces {
		if !slices.ContainsFunc(names, func(name string) bool { return matchesAny([]string{pattern}, name) }) {
			warnings = append(warnings, "excludeNamespaces has "+pattern+", but no such namespace exists")
		}
	}
	return warnings
}

// PodTTLReaches reports whether a podTTL on that resource has any effect.
func (c *Config) PodTTLReaches(resource string) bool {
	return c.watches(kinds.PodResource) &&
		slices.ContainsFunc(c.kinds.Of(resource), func(k *kinds.Kind) bool { return k.WhyPodsStay() == "" })
}

func (c *Config) watches(resource string) bool { return len(c.kinds.Of(resource)) > 0 }

func (c compiler) lintReach() {
	for i, name := range c.file.ExcludeNamespaces {
		// Many real names are near kube-system, such as kueue-system, so only a single slip counts.
		if levenshtein.ComputeDistance(name, metav1.NamespaceSystem) == 1 && !c.ExcludesNamespace(metav1.NamespaceSystem) {
			c.Warnf(yamlfile.Element("excludeNamespaces", i), "%s does not exclude %s: is it misspelt?", name, metav1.NamespaceSystem)
		}
	}
	for i, r := range c.rules {
		at := yamlfile.Element("rules", i)
		c.lintNamespaces(at, r)
		c.lintExpressions(at, r)
		c.lintRuleReach(at, r, c.rules[i+1:])
		if r.PodTTL.Present && !c.watches(kinds.PodResource) {
			c.Warnf(at+".podTTL", "has no effect, because pods is not watched: add it to the top-level resources")
		}
	}
}

// lintRuleReach has what holds for the rules of policies too. The later rules are those that this one comes before.
func (c compiler) lintRuleReach(at string, r *Rule, later []*Rule) {
	c.lintSelector(at+".selector", r.Selector, AnnotationInSelector)
	for _, key := range r.Spec.GroupBy {
		if isKnownAnnotation(key) {
			c.Warnf(at+".groupBy", "%s is an annotation, %s", key, AnnotationInGroupBy)
		}
	}
	c.lintChildren(at, r)
	if r.PodTTL.Present && c.watches(kinds.PodResource) {
		c.lintPodTTL(at+".podTTL", r, later)
	}
}

func isPattern(name string) bool { return strings.ContainsAny(name, "*?[") }

func (c compiler) lintNamespaces(at string, r *Rule) {
	const system = metav1.NamespaceSystem
	missesSystem := !r.CoversNamespace(system) && !c.ExcludesNamespace(system)
	excluded := Rule{Spec: RuleSpec{Namespaces: c.file.ExcludeNamespaces}}
	for i, pattern := range r.Spec.Namespaces {
		alone := Rule{Spec: RuleSpec{Namespaces: []string{pattern}}}
		switch at := yamlfile.Element(at+".namespaces", i); {
		case !isPattern(pattern) && c.ExcludesNamespace(pattern), c.ExcludesAnyNamespace() && excluded.covers(&alone):
			c.Warnf(at, "the rule reaches nothing in %s, because excludeNamespaces comes before every rule", pattern)
		case missesSystem && strings.Trim(pattern, "*") != "" && matchesAny(alone.Spec.Namespaces, system):
			c.Warnf(at, "%s does not reach %s, which no pattern does: name it too, or put it in excludeNamespaces", pattern, system)
		}
	}
	if r.namespaceSelector == nil {
		return
	}
	at += ".namespaceSelector"
	c.lintSelector(at, r.namespaceSelector, AnnotationInNamespaceSelector)
	switch name, exact := r.namespaceSelector.RequiresExactMatch(corev1.LabelMetadataName); {
	case exact && c.ExcludesNamespace(name):
		c.Warnf(at, "the rule reaches nothing in %s, because excludeNamespaces comes before every rule", name)
	case exact && name == system && missesSystem:
		c.Warnf(at, "the rule reaches nothing, because only namespaces: [%s] reaches that namespace", system)
	}
}

// These end a sentence which says that a key is an annotation.
const (
	AnnotationInSelector          = "and a selector reads only labels: set it as a label, or match it with `when` in the config"
	AnnotationInNamespaceSelector = "and a namespaceSelector reads only labels: set it as a label"
	AnnotationInGroupBy           = "and groupBy reads only labels, so keepLast sees one group and keepAtMost none: group by a label"
)

// isKnownAnnotation is true for the keys that their tools set as annotations, and never as labels.
func isKnownAnnotation(key string) bool {
	return slices.Contains([]string{
		marks.TTLAnnotation, marks.HoldAnnotation, marks.HoldUntilAnnotation, marks.IgnoreGuardsAnnotation, marks.ArchiveAnnotation,
		"batch.kubernetes.io/cronjob-scheduled-timestamp", "cronjob.kubernetes.io/instantiate", "kubernetes.io/description",
		"helm.sh/hook", "helm.sh/hook-delete-policy", "helm.sh/resource-policy",
		"meta.helm.sh/release-name", "meta.helm.sh/release-namespace",
		"argocd.argoproj.io/hook", "argocd.argoproj.io/tracking-id", "argocd.argoproj.io/sync-options",
		"workflows.argoproj.io/scheduled-time", "results.tekton.dev/stored", "chains.tekton.dev/signed",
		"pipelinesascode.tekton.dev/max-keep-runs", "pipelinesascode.tekton.dev/on-event", "pipelinesascode.tekton.dev/repo-url",
		"operator.tekton.dev/prune.skip", "janitor/ttl", "janitor/expires", "openshift.io/requester",
	}, key)
}

func (c compiler) lintSelector(at string, selector labels.Selector, advice string) {
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		key := requirement.Key()
		if isKnownAnnotation(key) {
			c.Warnf(at, "%s is an annotation, %s", key, advice)
		}
		if value, exact := selector.RequiresExactMatch(key); exact && !requirement.Matches(labels.Set{key: value}) {
			c.Warnf(at, "matches nothing, because a comma means and, and no value of %s passes all its tests: for either of two, "+
				"write %[1]s in (a,b)", key)
		}
	}
}

// childLabels gives, by resource, the labels that an owner's controller puts on what it makes, each with that owner's resource.
func childLabels() map[string]map[string]string {
	const pipelineRuns, taskRuns, workflows = "pipelineruns.tekton.dev", "taskruns.tekton.dev", "workflows.argoproj.io"
	const jobSetName, jobSets = "jobset.sigs.k8s.io/jobset-name", "jobsets.jobset.x-k8s.io"
	return map[string]map[string]string{
		kinds.PodResource: {
			"job-name": kinds.JobResource, "batch.kubernetes.io/job-name": kinds.JobResource,
			"controller-uid": kinds.JobResource, "batch.kubernetes.io/controller-uid": kinds.JobResource, jobSetName: kinds.JobResource,
			"workflows.argoproj.io/workflow": workflows, "workflows.argoproj.io/completed": workflows,
			"tekton.dev/taskRun": taskRuns, "tekton.dev/task": taskRuns,
			"tekton.dev/pipelineRun": taskRuns, "tekton.dev/pipeline": taskRuns,
			"volcano.sh/job-name": "jobs.batch.volcano.sh",
		},
		kinds.JobResource: {jobSetName: jobSets},
		taskRuns:          {"tekton.dev/pipelineRun": pipelineRuns, "tekton.dev/pipeline": pipelineRuns},
	}
}

func (c compiler) lintChildren(at string, r *Rule) {
	resources := c.ResourcesOf(r)
	if len(resources) != 1 || !r.TTL.Present && !r.PodTTL.Present && r.Spec.KeepAtMost == "" {
		return
	}
	owners := childLabels()[resources[0]]
	requirements, _ := r.Selector.Requirements()
	for _, requirement := range requirements {
		needsLabel := !requirement.Matches(labels.Set{})
		if owner := owners[requirement.Key()]; needsLabel && owner != "" && c.watches(owner) {
			c.Warnf(at+".selector", "%s marks the children of %s, which go with their owner, so the rule deletes only orphans: %s",
				requirement.Key(), owner, c.AdviceOnChildren(resources[0], owner))
			return
		}
	}
}

// AdviceOnChildren says what to write instead of a rule for the children of an owner.
func (c *Config) AdviceOnChildren(child, owner string) string {
	if child == kinds.PodResource && c.PodTTLReaches(owner) {
		return "to remove the Pods sooner than their run, give a rule for " + owner + " a podTTL"
	}
	return "write the rule for " + owner
}

func (c compiler) lintPodTTL(at string, r *Rule, later []*Rule) {
	resources := c.ResourcesOf(r)
	reaches := slices.ContainsFunc(resources, c.PodTTLReaches)
	for _, resource := range resources {
		if !c.PodTTLReaches(resource) && (!reaches || !slices.Contains(r.Spec.Resources, "*")) {
			c.Warnf(at, "has no effect on %s: %s", resource, c.kinds.Of(resource)[0].WhyPodsStay())
		}
	}
	if slices.Equal(resources, []string{kinds.PodResource}) && r.Spec.Selector == "" && r.When == nil {
		c.Warnf(at, "reaches only the Pods that a Pod owns: it belongs in a rule for their owners, such as jobs")
	}
	// A long podTTL has its uses where keepLast spares runs, and where it stands in the way of a shorter one.
	if !reaches || r.Spec.KeepLast > 0 || slices.ContainsFunc(later, func(other *Rule) bool { return other.PodTTL.Present }) {
		return
	}
	for _, outcome := range kinds.Outcomes() {
		run, pods := r.TTL.Value.Of(outcome), r.PodTTL.Value.Of(outcome)
		if pods.Set && (!run.Set || pods.Value < run.Value || run.Value == ttl.Forever) {
			return
		}
	}
	c.Warnf(at, "is never shorter than the rule's ttl, and a run takes its Pods with it: shorten it, or lengthen the ttl")
}

// SelectorKeys lists the keys that the rule's selector and its namespaceSelector read.
func (r *Rule) SelectorKeys() (ofObjects, ofNamespaces []string) {
	keysOf := func(text string) []string {
		keys := map[string]bool{}
		requirements, _ := labels.ParseToRequirements(text) // It was checked at load.
		for _, requirement := range requirements {
			keys[requirement.Key()] = true
		}
		return slices.Sorted(maps.Keys(keys))
	}
	return keysOf(r.Spec.Selector), keysOf(r.Spec.NamespaceSelector)
}
