// Package teams keeps each Namespace with the RetentionPolicies and schedulers in it, and tells teams what ttlgc
// makes of them, in Events and in the status of their policies.
//
// It has no lock of its own, and works under the tracker's. Grace depends on that: a change comes into force in the same step
// as the request for new verdicts, so an examination never sees one without the other. The methods of Store and
// Notices expect the lock, and are for the tracker. Those of Inputs and Feed take it, and are for the informers.
package teams

import (
	"maps"
	"slices"
	"sync"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/ttlgc/ttlgc/gc/internal/events"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// Tracker is what a Store needs of the one that holds the verdicts. Its methods are called with the lock held.
type Tracker interface {
	Judge() *verdict.Judge
	Leader() bool
	DryRun() bool
	// InputsChanged says that there is something for grace to examine, or for the status to report.
	InputsChanged()
	// ReviewNamespace has every verdict in the namespace taken again, and ReviewRuns those on the runs of some schedulers.
	ReviewNamespace(name string)
	ReviewRuns(namespace string, schedulers []team.SchedulerRef, defaultsChanged bool)
	// Judging reports whether the verdicts of a namespace are in the middle of being taken again for a change.
	Judging(namespace string) bool
	Objects(namespace string) int
}

// Options are a Store's collaborators.
type Options struct {
	Tracker Tracker
	Lock    sync.Locker // the tracker's
	Clock   clock.PassiveClock
	Logger  *zap.Logger
	Events  *events.Sender
}

// Store has what the informers have shown of Namespaces, policies and schedulers.
type Store struct {
	Notices *Notices

	options        Options
	tracker        Tracker
	namespaces     map[string]*knownNamespace
	rules          map[string]team.Rules // by namespace, whether or not its Namespace is known
	feeds          map[string][]*Feed    // by resource
	namespacesRead bool
	discovered     bool // Each source that is served has been given its feeds.
}

type knownNamespace struct {
	// inForce is what verdicts rest on. It lags behind latest and the Store's rules while the namespace rests: see turns.go.
	inForce, latest *team.Namespace
	touched         sets.Set[team.SchedulerRef] // the schedulers that differ from those in force
	policiesEdited  bool                        // An undoing leaves it set, since objects may have lost labels meanwhile.
	resting         bool
	name            string
	warnings        events.Raised
	itemWarnings    map[types.UID]*events.Raised // of its policies and schedulers
}

// NewStore returns an empty Store, which Inputs fills.
func NewStore(options Options) *Store {
	s := &Store{
		options: options, tracker: options.Tracker,
		namespaces: map[string]*knownNamespace{}, rules: map[string]team.Rules{}, feeds: map[string][]*Feed{},
	}
	s.Notices = newNotices(s)
	return s
}

// Namespace returns one with its rules in it. It returns nil for one that has not been read, which keeps its objects.
func (s *Store) Namespace(name string) *team.Namespace {
	if known := s.namespaces[name]; known != nil {
		return known.inForce
	}
	return nil
}

// Namespaces returns all that are known, by name, in a new map.
func (s *Store) Namespaces() map[string]*team.Namespace {
	all := make(map[string]*team.Namespace, len(s.namespaces))
	for name, known := range s.namespaces {
		all[name] = known.inForce
	}
	return all
}

// Names lists the Namespaces that are known.
func (s *Store) Names() []string { return slices.Collect(maps.Keys(s.namespaces)) }

// Rules returns the latest policies and schedulers of a namespace, and says nothing of what could not be read.
func (s *Store) Rules(namespace string) team.Rules { return s.rules[namespace] }

// RulesWithDoubt is Rules with each source marked that is unread in the namespace.
func (s *Store) RulesWithDoubt(namespace string) team.Rules {
	rules := s.rules[namespace]
	for resource := range s.feeds {
		if f := s.feedOf(resource, namespace); f != nil && f.unread != nil {
			rules = rules.WithUnread(resource, f.unread.Error())
		}
	}
	return rules
}

// APIs say where the rules that apply to one object can be read afresh. Each is zero if there is nothing to read,
// because the source is not served, cannot be found or is omitted.
type APIs struct{ Policies, Scheduler informers.Resource }

// APIsFor takes an object's namespace and scheduler, which are zero if it has none.
func (s *Store) APIsFor(namespace string, scheduler team.SchedulerRef) (apis APIs) {
	if namespace == "" {
		return apis
	}
	if f := s.feedOf(team.Source{}.Resource(), namespace); f != nil {
		apis.Policies = f.Query().Resource
	}
	if scheduler.Kind != nil {
		if f := s.feedOf(scheduler.Kind.Resource, namespace); f != nil {
			apis.Scheduler = f.Query().Resource
		}
	}
	return apis
}

func (s *Store) feedOf(resource, namespace string) *Feed {
	for _, f := range s.feeds[resource] {
		if f.Covers(namespace) {
			return f
		}
	}
	return nil
}

func (s *Store) setRules(namespace string, rules team.Rules) {
	if rules.Empty() {
		delete(s.rules, namespace)
	} else {
		s.rules[namespace] = rules
	}
}

// Loaded reports whether the Namespaces have been read, and each source has been listed or has failed.
func (s *Store) Loaded() bool { return s.namespacesRead && s.discovered && s.Loading() == "" }

// HasNamespaces reports whether the Namespaces have been read, and at least one was found.
func (s *Store) HasNamespaces() bool { return s.namespacesRead && len(s.namespaces) > 0 }

// Loading names a source whose first list has neither come nor failed. It is empty if there is none.
func (s *Store) Loading() string {
	for resource, feeds := range s.feeds {
		if slices.ContainsFunc(feeds, func(f *Feed) bool { return f.unread != nil && !f.Failing() }) {
			return resource
		}
	}
	return ""
}

// Unread lists the sources that keep objects because they cannot be read. A first list that is under way is no fault.
func (s *Store) Unread() (all []team.Unread) {
	for _, resource := range slices.Sorted(maps.Keys(s.feeds)) {
		for _, f := range s.feeds[resource] {
			if f.unread != nil && f.Failing() {
				all = append(all, team.Unread{Resource: resource, Namespace: f.Query().Namespace, Cause: f.unread.Error()})
			}
		}
	}
	return all
}

// Failing lists the sources whose watch fails.
func (s *Store) Failing() []string { return s.sourcesWith((*Feed).Failing) }

// Omitted lists the schedulers that the installer has chosen to disregard.
func (s *Store) Omitted() []string { return s.sourcesWith(func(f *Feed) bool { return f.omitted }) }

func (s *Store) sourcesWith(test func(*Feed) bool) (resources []string) {
	for resource, feeds := range s.feeds {
		if slices.ContainsFunc(feeds, test) {
			resources = append(resources, resource)
		}
	}
	slices.Sort(resources)
	return resources
}
