package archive

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/ttlgc/ttlgc/gc/archive/internal/segment"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// Filter selects records. Empty fields select all.
type Filter struct {
	Resource, Name string // These are the run's own, and are read as those of a Named.
	// Scheduler is the one that made the run, and Descendant is one that it had.
	Scheduler, Descendant Named

	ID      string
	UID     string // Its start is enough.
	Outcome string
	// Since and Before bound the time of the finish, to the second. Before itself is outside.
	Since, Before time.Time
	Labels        labels.Selector
}

// Named selects objects by their resource and name. A name needs a resource, and one that ends in * stands for all that start so.
type Named struct{ Resource, Name string }

// Prefix gives what the name must start with, and whether more may follow.
func (n Named) Prefix() (start string, isOpen bool) {
	start, isOpen = strings.CutSuffix(n.Name, "*")
	return start, isOpen || start == ""
}

// Matches reports whether an object is among those that are meant.
func (n Named) Matches(resource, name string) bool {
	start, isOpen := n.Prefix()
	return (n.Resource == "" || n.Resource == resource) && (name == start || isOpen && strings.HasPrefix(name, start))
}

// keyPrefix is what the name's segment starts with in the key of each match. A name that is not plain is found only when given whole.
func (n Named) keyPrefix() string {
	start, isOpen := n.Prefix()
	if !isOpen {
		return segment.Name(start) + "_"
	}
	return segment.NamePrefix(start)
}

func (f Filter) own() Named { return Named{f.Resource, f.Name} }

// mayMatch judges by the key alone.
func (f Filter) mayMatch(key Key) bool {
	return (f.Resource == "" || key.resource == segment.Resource(f.Resource)) &&
		(f.Name == "" || strings.HasPrefix(key.name+"_", f.own().keyPrefix())) &&
		key.finish >= f.Since.Unix() && (f.Before.IsZero() || key.finish < f.Before.Unix()) &&
		(f.Outcome == "" || key.outcome == "" || key.outcome == f.Outcome) && strings.HasPrefix(key.uid, f.UID) &&
		(f.ID == "" || key.id() == f.ID)
}

func (f Filter) selectsLabels() bool { return f.Labels != nil && !f.Labels.Empty() }

// looksInside reports whether the filter asks for something that no key has.
func (f Filter) looksInside() bool {
	return f.selectsLabels() || f.Scheduler != Named{} || f.Descendant != Named{}
}

// matches judges a record whose key may match.
func (f Filter) matches(r *record.Record) bool {
	return f.own().Matches(r.Resource, r.Name) && (f.Outcome == "" || r.Outcome == f.Outcome) &&
		(!f.selectsLabels() || f.Labels.Matches(labels.Set(r.Labels))) &&
		(f.Scheduler == Named{} || r.Scheduler != nil && f.Scheduler.Matches(r.Scheduler.Resource, r.Scheduler.Name)) &&
		(f.Descendant == Named{} || slices.ContainsFunc(descendantsOf(r), func(one Named) bool {
			return f.Descendant.Matches(one.Resource, one.Name)
		}))
}

// descendantsOf includes the Pods of which the record has only the containers.
func descendantsOf(r *record.Record) (all []Named) {
	withManifest := map[Named]bool{}
	for _, obj := range r.Objects {
		if withManifest[Named{obj.Resource, obj.Name}] = true; obj.UID != r.UID {
			all = append(all, Named{obj.Resource, obj.Name})
		}
	}
	for _, c := range r.Containers {
		if pod := (Named{podResource, c.Pod}); !withManifest[pod] {
			all, withManifest[pod] = append(all, pod), true
		}
	}
	return all
}
