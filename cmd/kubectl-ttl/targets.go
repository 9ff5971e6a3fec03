package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// target is what the arguments ask for: one object, or with no name all that the selector matches.
type target struct {
	servedKind
	namespace string
	name      string
	implied   bool // the kind was not named
}

func (t target) isWorkload() bool { return t.definition != nil }

func (t target) isNamespace() bool { return t.api == informers.Namespaces() }

func (t target) isPolicy() bool { return t.api.GroupResource().String() == config.PolicyResource }

func (t target) String() string { return displayName(t.api, t.name) }

// displayName is an object's name as kubectl prints it.
func displayName(api informers.Resource, name string) string {
	return strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(api.Kind)+"."+api.Group, ".")+"/"+name, "/")
}

type reference struct{ kind, name string }

// splitArguments reads kubectl's forms: KIND/NAME..., KIND NAME... and KIND[,KIND].
func splitArguments(args []string) ([]reference, error) {
	var references []reference
	if slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "/") }) {
		for _, arg := range args {
			kind, name, _ := strings.Cut(arg, "/")
			if kind == "" || name == "" || strings.Contains(name, "/") {
				return nil, fmt.Errorf("%q is not KIND/NAME", arg)
			}
			references = append(references, reference{kind, name})
		}
		return references, nil
	}
	if len(args) == 0 {
		return nil, nil
	}
	for kind := range strings.SplitSeq(args[0], ",") {
		if len(args) == 1 {
			references = append(references, reference{kind: kind})
		}
		for _, name := range args[1:] {
			if name == "" { // an unset shell variable must not mean every object
				return nil, errors.New("an object's name is empty")
			}
			references = append(references, reference{kind, name})
		}
	}
	return references, nil
}

// targets resolves arguments. With none, it gives every watched kind that the cluster serves.
func (s *invocation) targets(ctx context.Context, cfg *verdict.Judge, args []string) ([]target, error) {
	references, err := splitArguments(args)
	if err != nil {
		return nil, err
	}
	if _, err := s.labelSelector(); err != nil {
		return nil, err
	}
	namespace, err := s.namespace()
	if err != nil {
		return nil, err
	}
	if err := s.discover(ctx, cfg); err != nil {
		return nil, err
	}
	if len(references) == 0 {
		return s.everyKind(cfg, namespace), nil
	}
	var targets []target
	for _, ref := range references {
		t := target{name: ref.name}
		if t.servedKind, err = s.resolve(cfg, ref.kind); err != nil {
			return nil, err
		}
		switch {
		case ref.name != "" && s.selector != "":
			return nil, errors.New("give names or a selector, not both")
		case ref.name != "" && s.allNamespaces && t.api.Namespaced:
			return nil, errors.New("an object cannot be named across all namespaces")
		case t.api.Namespaced:
			t.namespace = namespace
		}
		if !slices.Contains(targets, t) {
			targets = append(targets, t)
		}
	}
	return targets, nil
}

func (s *invocation) everyKind(cfg *verdict.Judge, namespace string) []target {
	var targets []target
	for _, resource := range cfg.Kinds().Resources() {
		switch kind, err := s.serve(cfg.Kinds(), resource); {
		case errors.Is(err, errNotServed):
		case err != nil:
			s.warnf("skipped %s: %v", resource, err)
		case kind.api.Namespaced || namespace == "":
			targets = append(targets, target{servedKind: kind, namespace: namespace, implied: true})
		}
	}
	return targets
}

func (s *invocation) resolve(cfg *verdict.Judge, typed string) (servedKind, error) {
	if slices.Contains([]string{"ns", "namespace", "namespaces"}, strings.ToLower(typed)) {
		return servedKind{api: informers.Namespaces()}, nil
	}
	if name, _ := strings.CutSuffix(strings.ToLower(typed), "."+config.PolicyGroup); slices.Contains(policyNames(), name) {
		api, served, err := s.served.Find(config.PolicyResource, config.PolicyVersion)
		if !served {
			return servedKind{}, fmt.Errorf("%s: %w", config.PolicyResource, cmp.Or(err, errNotServed))
		}
		return servedKind{api: api}, nil
	}
	resource, err := cfg.KnownKinds().Resolve(typed)
	if scheduler := kinds.SchedulerNamed(typed); err != nil && scheduler != nil {
		return s.resolveScheduler(cfg, scheduler)
	}
	if err != nil {
		resource = s.served.Expand(strings.ToLower(typed))
		if len(cfg.KnownKinds().Of(resource)) == 0 {
			return servedKind{}, err
		}
	}
	if len(cfg.Kinds().Of(resource)) == 0 {
		if cfg.KnownKinds().Of(resource)[0].IsOptional() {
			return servedKind{}, fmt.Errorf("%s: %s", resource, onlyIfNamed)
		}
		return servedKind{}, fmt.Errorf("ttlgc does not watch %s: the config's resources leave it out", resource)
	}
	kind, err := s.serve(cfg.Kinds(), resource)
	if err != nil {
		return servedKind{}, fmt.Errorf("%s: %w", resource, err)
	}
	return kind, nil
}

func policyNames() []string { return []string{"retentionpolicy", "retentionpolicies", "ttlpolicy"} }

func (s *invocation) labelSelector() (labels.Selector, error) {
	selector, err := labels.Parse(s.selector)
	if err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	return selector, nil
}

// requireSelection refuses arguments that would reach every object of a kind by accident.
func (s *invocation) requireSelection(targets []target) error {
	if s.selector == "" && (len(targets) == 0 || slices.ContainsFunc(targets, func(t target) bool { return t.name == "" })) {
		return errors.New("say which objects: KIND/NAME, KIND NAME, or KIND -l SELECTOR")
	}
	return nil
}

func refuseUnjudged(targets []target) error {
	if slices.ContainsFunc(targets, target.isNamespace) {
		return errors.New("ttlgc does not delete Namespaces; `kubectl ttl list -n NAME` shows what is in one")
	}
	if slices.ContainsFunc(targets, target.isPolicy) {
		return errors.New("ttlgc does not delete RetentionPolicies; `kubectl ttl list` shows which of their rules applies to what")
	}
	return nil
}

// found is an object with the target that names it alone.
type found struct {
	target
	obj metav1.Object
}

// fetch reads the targets' objects.
func (s *invocation) fetch(ctx context.Context, cfg *verdict.Judge, targets []target) ([]found, error) {
	s.readSettings(ctx, cfg, targets)
	var all []found
	var skipped skippedKinds
	for _, t := range targets {
		keep := func(obj metav1.Object) {
			one := t
			one.namespace, one.name = obj.GetNamespace(), obj.GetName()
			all = append(all, found{one, obj})
		}
		if t.name == "" {
			_, err := s.client.List(ctx, informers.Query{Resource: t.api, Namespace: t.namespace, LabelSelector: s.selector}, keep)
			if err := skipped.skipIfForbidden(t, err); err != nil {
				return nil, err
			}
			continue
		}
		obj, _, err := s.client.Get(ctx, t.api, t.namespace, t.name)
		if err != nil {
			return nil, err
		}
		keep(obj)
	}
	if err := skipped.report(s, len(targets)); err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("no objects match %q", s.selector)
	}
	return all, nil
}
