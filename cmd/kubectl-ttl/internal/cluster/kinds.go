package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// ServedKind is a definition with the API version that it is read at.
// The definition is nil for Namespaces, policies and schedulers, which can be annotated but not judged.
type ServedKind struct {
	Definition *kinds.Kind
	API        informers.Resource
	Scheduler  *kinds.Scheduler
}

// ErrNotServed says that the cluster has no such resource, or none at a version that ttlgc can read.
var ErrNotServed = errors.New("this cluster does not serve it")

// OptionalKindNote tells the user why an optional kind is not watched.
const OptionalKindNote = "ttlgc watches that kind only once its config names it, in resources or in a rule"

// ServedKind returns the definition of one of the catalog's resources, with the version to read it at.
func (c *Connection) ServedKind(catalog kinds.Catalog, resource string) (ServedKind, error) {
	definition, api, err := c.Served.Choose(catalog, resource)
	if definition == nil && (err == nil || errors.Is(err, informers.ErrNoDefinitionFits)) {
		err = ErrNotServed
	}
	return ServedKind{Definition: definition, API: api}, err
}

// Resolve finds the kind that a user typed: a watched kind, a scheduler, Namespaces or RetentionPolicies.
func (c *Connection) Resolve(judge *verdict.Judge, typed string) (ServedKind, error) {
	if slices.Contains([]string{"ns", "namespace", "namespaces"}, strings.ToLower(typed)) {
		return ServedKind{API: informers.Namespaces()}, nil
	}
	if name, _ := strings.CutSuffix(strings.ToLower(typed), "."+config.PolicyGroup); slices.Contains(policyNames(), name) {
		api, served, err := c.Served.Find(config.PolicyResource, config.PolicyVersion)
		if !served {
			return ServedKind{}, fmt.Errorf("%s: %w", config.PolicyResource, cmp.Or(err, ErrNotServed))
		}
		return ServedKind{API: api}, nil
	}
	resource, err := judge.KnownKinds().Resolve(typed)
	if scheduler := kinds.SchedulerNamed(typed); err != nil && scheduler != nil {
		return c.resolveScheduler(judge, scheduler)
	}
	if err != nil {
		resource = c.Served.Expand(strings.ToLower(typed))
		if len(judge.KnownKinds().Of(resource)) == 0 {
			return ServedKind{}, err
		}
	}
	if len(judge.Kinds().Of(resource)) == 0 {
		if judge.KnownKinds().Of(resource)[0].IsOptional() {
			return ServedKind{}, fmt.Errorf("%s: %s", resource, OptionalKindNote)
		}
		return ServedKind{}, fmt.Errorf("ttlgc does not watch %s: the config's resources leave it out", resource)
	}
	kind, err := c.ServedKind(judge.Kinds(), resource)
	if err != nil {
		return ServedKind{}, fmt.Errorf("%s: %w", resource, err)
	}
	return kind, nil
}

func policyNames() []string { return []string{"retentionpolicy", "retentionpolicies", "ttlpolicy"} }

func (c *Connection) resolveScheduler(judge *verdict.Judge, scheduler *kinds.Scheduler) (ServedKind, error) {
	api, served, err := c.Served.Find(scheduler.Resource, scheduler.Versions...)
	switch {
	case !slices.Contains(judge.Schedulers(), scheduler):
		err = fmt.Errorf("ttlgc does not watch their runs: the config's resources leave out %s", scheduler.Runs)
	case c.DaemonFacts.Disregards(scheduler):
		err = errors.New("the ttlgc daemon has no right to read them, by its omitRights, so their annotations have no effect")
	case err == nil && !served:
		err = ErrNotServed
	}
	if err != nil {
		return ServedKind{}, fmt.Errorf("%s: %w", scheduler.Resource, err)
	}
	return ServedKind{API: api, Scheduler: scheduler}, nil
}
