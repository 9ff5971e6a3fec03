package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// Target is what the arguments ask for: one object, or with no name all that the selector matches.
type Target struct {
	ServedKind
	Namespace string
	Name      string
	Implied   bool // The user did not name the kind.
}

// IsWorkload reports whether the target is of a kind that gets verdicts.
func (t Target) IsWorkload() bool { return t.Definition != nil }

// IsNamespace reports whether the target is a Namespace.
func (t Target) IsNamespace() bool { return t.API == informers.Namespaces() }

// IsPolicy reports whether the target is a RetentionPolicy.
func (t Target) IsPolicy() bool { return t.API.GroupResource().String() == config.PolicyResource }

func (t Target) String() string { return DisplayName(t.API, t.Name) }

// Targets resolves arguments. With none, it gives every watched kind that the cluster serves.
func (c *Connection) Targets(ctx context.Context, judge *verdict.Judge, selection Selection, args []string) ([]Target, error) {
	references, err := SplitArguments(args)
	if err != nil {
		return nil, err
	}
	if _, err := selection.LabelSelector(); err != nil {
		return nil, err
	}
	namespace, err := c.Namespace(selection)
	if err != nil {
		return nil, err
	}
	if err := c.Discover(ctx, judge); err != nil {
		return nil, err
	}
	if len(references) == 0 {
		return c.EveryKind(judge, namespace), nil
	}
	var targets []Target
	for _, ref := range references {
		t := Target{Name: ref.Name}
		if t.ServedKind, err = c.Resolve(judge, ref.Kind); errors.Is(err, kinds.ErrUnknown) {
			return nil, c.explainUnknown(ctx, ref.Kind, err)
		} else if err != nil {
			return nil, err
		}
		switch {
		case ref.Name != "" && selection.Selector != "":
			return nil, errors.New("give names or a selector, not both")
		case ref.Name != "" && selection.AllNamespaces && t.API.Namespaced:
			return nil, errors.New("an object cannot be named across all namespaces")
		case t.API.Namespaced:
			t.Namespace = namespace
		}
		if !slices.Contains(targets, t) {
			targets = append(targets, t)
		}
	}
	return targets, nil
}

// EveryKind returns a target for each watched kind that the cluster serves, in one namespace or with "" in all.
func (c *Connection) EveryKind(judge *verdict.Judge, namespace string) []Target {
	var targets []Target
	for _, resource := range judge.Kinds().Resources() {
		switch kind, err := c.ServedKind(judge.Kinds(), resource); {
		case errors.Is(err, ErrNotServed):
		case err != nil:
			c.streams.Warnf("skipped %s: %v", resource, err)
		case kind.API.Namespaced || namespace == "":
			targets = append(targets, Target{ServedKind: kind, Namespace: namespace, Implied: true})
		}
	}
	return targets
}

// RequireJudgeable refuses Namespaces and RetentionPolicies, which get no verdicts.
func RequireJudgeable(targets []Target) error {
	if slices.ContainsFunc(targets, Target.IsNamespace) {
		return errors.New("ttlgc does not delete Namespaces; `kubectl ttl list -n NAME` shows what is in one")
	}
	if slices.ContainsFunc(targets, Target.IsPolicy) {
		return errors.New("ttlgc does not delete RetentionPolicies; `kubectl ttl list` shows which of their rules applies to what")
	}
	return nil
}

// RunsTarget returns the target that covers a scheduler's runs, and the other objects of their kind in its namespace.
func (c *Connection) RunsTarget(judge *verdict.Judge, scheduler Fetched) (Target, error) {
	kind, err := c.ServedKind(judge.Kinds(), scheduler.Scheduler.Runs)
	if err != nil {
		return Target{}, fmt.Errorf("%s: %w", scheduler.Scheduler.Runs, err)
	}
	return Target{ServedKind: kind, Namespace: scheduler.Namespace}, nil
}

// Ref names the target in a write.
func (t Target) Ref() informers.Ref {
	return informers.Ref{Resource: t.API, Namespace: t.Namespace, Name: t.Name}
}

// Query lists all the objects of a workload's kind.
func (t Target) Query() informers.Query {
	query := informers.Query{Resource: t.API, Namespace: t.Namespace}
	if t.Implied && t.Definition.Resource == kinds.PodResource { // Every Deployment's Pods would drown the rest.
		query.FieldSelector = informers.FinishedPods
	}
	return query
}
