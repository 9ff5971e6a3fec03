package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/ttlgc/ttlgc/gc/ttl"
)

func (p *eventPruner) translate(d *draft) error {
	fault := p.fault
	switch {
	case p.global != nil:
		fault = cmp.Or(fault, checkKeys(p.global.Unknown), p.global.Limits.check(), checkLevel(p.global.Level))
	case len(p.configMaps) > 0:
		fault = cmp.Or(fault, fmt.Errorf("its namespaces' ConfigMaps need %s or the TektonConfig beside them", globalConfigMap))
	case fault == nil:
		return nil
	}
	if fault != nil {
		d.gapf("all of Tekton's event-based pruner: %v", fault)
		return nil
	}
	d.add(keepRuns("pruner-system", "The pruner's sweeps leave these namespaces alone.",
		"kube-system", "kube-*", "openshift-*", "tekton-pipelines", "tekton-operator"))
	namespaces := slices.AppendSeq(slices.Collect(maps.Keys(p.global.Namespaces)), maps.Keys(p.configMaps))
	slices.Sort(namespaces)
	readsConfigMaps := p.global.Level == levelNamespace
	for _, namespace := range slices.Compact(namespaces) {
		readsConfigMaps = readsConfigMaps || p.global.Namespaces[namespace].Level == levelNamespace
		if checkNamespaceName(strings.ReplaceAll(namespace, "*", "x")) != nil {
			return fmt.Errorf("in the config of Tekton's pruner, %w", checkNamespaceName(namespace))
		}
		rules, err := p.rulesIn(d, namespace)
		if err != nil {
			d.gapf("Tekton's pruner in the namespace %s, whose runs are kept: %v", namespace, err)
			rules = []rule{keepRuns("pruner-"+namespace, "Not translated. It keeps these runs from the rules below.", namespace)}
		}
		d.add(rules...)
	}
	if usual := p.global.Limits.applyTo(d, allRuns("pruner")); usual.deletes() {
		d.add(usual)
	}
	if readsConfigMaps && len(p.configMaps) == 0 {
		d.warn("a namespace's own ConfigMap can keep runs for longer, and none is in the files. Give any that this finds too: " +
			"kubectl get configmaps -A --field-selector metadata.name=" + namespaceConfigMap + " -o yaml")
	}
	return nil
}

// rulesIn follows the pruner's look-up. Each of the three limits comes from the first entry that matches a run,
// or else from what lies beneath. A namespace that the global config lists takes nothing from that config's own limits.
func (p *eventPruner) rulesIn(d *draft, namespace string) (rules []rule, err error) {
	listed, isListed := p.global.Namespaces[namespace]
	own, hasOwn := p.configMaps[namespace]
	if err := cmp.Or(listed.check(), own.check()); err != nil {
		return nil, err
	}
	if strings.Contains(namespace, "*") {
		return nil, errors.New("the pruner takes no patterns, so this entry had no effect: write the rule that you meant")
	}
	beneath, entries := p.global.Limits, listed
	if isListed {
		beneath = listed.Limits
	}
	switch level := cmp.Or(listed.Level, p.global.Level); {
	case level == levelGlobal:
		d.notef("The settings for %s are left out: with enforcedConfigLevel: global, the pruner ignores them.", namespace)
		return nil, nil
	case level == levelNamespace:
		if len(listed.PipelineRuns)+len(listed.TaskRuns) > 0 {
			d.notef("The global config's selectors for %s are left out: the pruner ignores them.", namespace)
		}
		beneath, entries = own.Limits.over(beneath), own
	case hasOwn:
		return nil, errors.New("the pruner reads its ConfigMap only with enforcedConfigLevel: namespace")
	}
	for i, specs := range [...][]runsSpec{entries.PipelineRuns, entries.TaskRuns} {
		kind := runKinds()[i]
		var byName, bySelector []rule // A name comes before any selector.
		for _, spec := range specs {
			r := rule{Name: "pruner-" + namespace + "-" + kind.resource, Resources: []string{kind.resource},
				Namespaces: []string{namespace}}
			for _, selector := range spec.Selectors {
				if r.Selector, r.When, err = selector.match(); err != nil {
					return nil, err
				}
				bySelector = append(bySelector, spec.Limits.over(beneath).applyTo(d, r))
			}
			if spec.Name == "" {
				continue
			}
			if r.Selector, r.When, err = (runSelector{Labels: labels.Set{kind.nameLabel: spec.Name}}).match(); err != nil {
				return nil, err
			}
			r.Name = "pruner-" + namespace + "-" + spec.Name
			lenient, differs := spec.limitsByName(beneath)
			if differs {
				r.commentf("The pruner may ignore historyLimit beside a name, so the namespace's limit counts where that keeps more.")
			}
			byName = append(byName, lenient.applyTo(d, r))
		}
		if len(byName) > 0 {
			r := keepRuns("pruner-"+namespace+"-renamed", "This annotation gives a run another name for the rules below.", namespace)
			r.Resources, r.When = []string{kind.resource}, hasAnnotation("pruner.tekton.dev/resourceNameLabelKey")
			rules = append(rules, r)
		}
		rules = slices.Concat(rules, byName, bySelector)
	}
	if reflect.DeepEqual(beneath.over(limits{}), p.global.Limits.over(limits{})) {
		return rules, nil // The last rule says the same.
	}
	if isListed {
		d.notef("As in the pruner, a namespace that the global config lists takes none of that config's own limits.")
	}
	return append(rules, beneath.applyTo(d, allRuns("pruner-"+namespace, namespace))), nil
}

// limitsByName takes the more lenient reading of historyLimit beside a name: the pruner's manual has it count, and its code does not.
func (s runsSpec) limitsByName(beneath limits) (lenient limits, differs bool) {
	lenient = s.Limits.over(beneath)
	s.Limits.History = nil
	ignoring := s.Limits.over(beneath)
	higher := func(a, b *whole) *whole {
		if a == nil || b == nil || *a < 0 || *b < 0 {
			return nil
		}
		return new(max(*a, *b))
	}
	differs = !reflect.DeepEqual(lenient, ignoring)
	lenient.Successful, lenient.Failed = higher(lenient.Successful, ignoring.Successful), higher(lenient.Failed, ignoring.Failed)
	return lenient, differs
}

func (s runSelector) match() (selector, when string, err error) {
	parsed, err := labels.ValidatedSelectorFromSet(s.Labels)
	if err != nil {
		return "", "", fmt.Errorf("a name or matchLabels can match no run: %w", err)
	}
	var tests []string
	for _, key := range slices.Sorted(maps.Keys(s.Annotations)) {
		tests = append(tests, fmt.Sprintf("%s == optional.of(%q)", annotationOf(key), s.Annotations[key]))
	}
	return parsed.String(), strings.Join(tests, " && "), nil
}

// over fills each limit that is not set from another level. The result has no History.
func (l limits) over(beneath limits) limits {
	return limits{
		TTL:        cmp.Or(l.TTL, beneath.TTL),
		Successful: cmp.Or(l.Successful, l.History, beneath.Successful, beneath.History),
		Failed:     cmp.Or(l.Failed, l.History, beneath.Failed, beneath.History),
	}
}

// applyTo gives a rule its ttl and keepAtMost. The pruner deletes a run as soon as either lets it, and so does ttlgc.
func (l limits) applyTo(d *draft, r rule) rule {
	l = l.over(limits{})
	if r.TTL = never; l.TTL != nil && *l.TTL >= 0 {
		r.TTL = ttl.Lifetime(time.Duration(*l.TTL) * time.Second).String()
	}
	var byOutcome []string
	for i, limit := range []*whole{l.Successful, l.Failed} {
		switch outcome := [...]string{"succeeded", "failed"}[i]; {
		case limit == nil || *limit < 0:
		case *limit == 0:
			r.TTL += "," + outcome + "=0s"
		default:
			byOutcome = append(byOutcome, fmt.Sprintf("%s=%d", outcome, *limit))
			d.notef("History limits ranked runs by creation, and ttlgc does by finish, so where runs overlap it can keep other ones. " +
				"It counts each rule's runs, and the cancelled ones, apart.")
			if l.TTL != nil {
				d.notef("A run that the pruner has marked with its TTL stays that long, whatever the count.")
			}
		}
	}
	if r.KeepAtMost = counts(strings.Join(byOutcome, ",")); len(byOutcome) == 2 && *l.Successful == *l.Failed {
		r.KeepAtMost = counts(fmt.Sprint(*l.Failed))
	}
	return r
}
