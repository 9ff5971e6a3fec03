package policy

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// Settings are the RetentionPolicies and schedulers of one namespace. The zero value has none.
// Each With method returns a changed copy, so a value can be shared without a lock.
type Settings struct {
	policies   []*RetentionPolicy // by name
	holding    []*RetentionPolicy // those of them that carry a hold
	excess     string             // the limit that they pass
	reaches    *reaches           // nil without policies
	schedulers map[SchedulerRef]*Scheduler
	unread     map[string]string // why, by resource

	policiesDigest, schedulersDigest string
	// The hidden parts are those that this reader may not see, whereas the daemon may.
	policiesHidden, schedulersHidden bool
}

// Policies lists them by name.
func (s Settings) Policies() []*RetentionPolicy { return slices.Clip(s.policies) }

// Policy returns nil if there is none of that name.
func (s Settings) Policy(name string) *RetentionPolicy {
	if i, found := slices.BinarySearchFunc(s.policies, name, func(p *RetentionPolicy, name string) int {
		return cmp.Compare(p.Name, name)
	}); found {
		return s.policies[i]
	}
	return nil
}

// SlimPolicy spares the compiling of a policy that these settings have in that very version.
func (s Settings) SlimPolicy(obj metav1.Object) *RetentionPolicy {
	if p := s.Policy(obj.GetName()); p != nil && p.UID == obj.GetUID() && p.version == obj.GetResourceVersion() {
		return p
	}
	return SlimPolicy(obj)
}

// Excess names the limit that the policies pass, or is empty. Past one they all count as invalid, but their holds apply.
func (s Settings) Excess() string { return s.excess }

// WithPolicies replaces all the policies.
func (s Settings) WithPolicies(policies []*RetentionPolicy) Settings {
	policies = slices.SortedFunc(slices.Values(policies), func(a, b *RetentionPolicy) int { return cmp.Compare(a.Name, b.Name) })
	if slices.Equal(policies, s.policies) {
		return s
	}
	s.policies, s.excess, s.reaches = policies, excessOf(policies), nil
	s.holding = slices.DeleteFunc(slices.Clone(policies), func(p *RetentionPolicy) bool { return p.holds == Holds{} })
	if len(policies) > 0 {
		s.reaches = &reaches{}
	}
	if s.excess != "" { // no edit makes a difference until they are within the limits again
		s.policiesDigest = digestOf([]string{"past a limit"})
		return s
	}
	var specs []string
	for _, p := range s.policies {
		if len(p.rules)+len(p.faults) > 0 { // one that only carries an approval is no change
			specs = append(specs, p.Name, p.digest, strings.Repeat("faulty", min(1, len(p.faults))))
		}
		if hold := p.holds.meaning(); hold != nil {
			specs = append(append(specs, p.Name), hold...)
		}
	}
	s.policiesDigest = digestOf(specs)
	return s
}

// WithPolicy replaces one policy, or with nil removes it.
func (s Settings) WithPolicy(name string, p *RetentionPolicy) Settings {
	policies := slices.DeleteFunc(slices.Clone(s.policies), func(other *RetentionPolicy) bool { return other.Name == name })
	if p != nil {
		policies = append(policies, p)
	}
	return s.WithPolicies(policies)
}

// Schedulers gives them in no order.
func (s Settings) Schedulers() iter.Seq[*Scheduler] { return maps.Values(s.schedulers) }

// Scheduler returns nil if there is none.
func (s Settings) Scheduler(ref SchedulerRef) *Scheduler { return s.schedulers[ref] }

// WithSchedulers replaces all the schedulers of one kind.
func (s Settings) WithSchedulers(kind *kinds.Scheduler, schedulers []*Scheduler) Settings {
	s.schedulers = cloneMap(s.schedulers)
	maps.DeleteFunc(s.schedulers, func(ref SchedulerRef, _ *Scheduler) bool { return ref.Kind == kind })
	for _, scheduler := range schedulers {
		s.schedulers[scheduler.SchedulerRef] = scheduler
	}
	s.schedulersDigest = s.digestSchedulers()
	return s
}

// WithScheduler replaces one scheduler, or with nil removes it.
func (s Settings) WithScheduler(ref SchedulerRef, scheduler *Scheduler) Settings {
	before := s.schedulers[ref]
	if before.Equal(scheduler) {
		return s
	}
	s.schedulers = cloneMap(s.schedulers)
	if s.schedulers[ref] = scheduler; scheduler == nil {
		delete(s.schedulers, ref)
	}
	if before.digest() != scheduler.digest() {
		s.schedulersDigest = s.digestSchedulers()
	}
	return s
}

func (s Settings) digestSchedulers() string {
	var ttls []string
	for scheduler := range s.Schedulers() {
		if digest := scheduler.digest(); digest != "" {
			ttls = append(ttls, digest)
		}
	}
	slices.Sort(ttls)
	return digestOf(ttls)
}

// Unread is a resource of policies or schedulers that the daemon cannot read. Its JSON is in the daemon's status.
type Unread struct {
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"` // empty for all
	Cause     string `json:"cause"`
}

// Covers reports whether it is unread in that namespace.
func (u Unread) Covers(namespace string) bool { return u.Namespace == "" || u.Namespace == namespace }

// WithUnread says why the policies, or the schedulers of one resource, could not be read.
// Whatever a hold there could cover is then kept, and the holds that are known still park.
func (s Settings) WithUnread(resource, why string) Settings {
	s.unread = cloneMap(s.unread)
	s.unread[resource] = shorten(why)
	return s
}

// WithHidden is for the plugin: its user may not read that resource, so verdicts take it to be empty and unchanged.
func (s Settings) WithHidden(resource string) Settings {
	s.policiesHidden = s.policiesHidden || resource == PolicyResource
	s.schedulersHidden = s.schedulersHidden || resource != PolicyResource
	return s
}

// SameDefaults reports whether both give every object the same TTL and groups, and are in the same doubt.
func (s Settings) SameDefaults(other Settings) bool {
	return s.policiesDigest == other.policiesDigest && s.schedulersDigest == other.schedulersDigest && maps.Equal(s.unread, other.unread)
}

// SamePolicies reports whether the policies of both give the same verdicts, whatever their status says.
func (s Settings) SamePolicies(other Settings) bool {
	if s.excess != "" {
		return s.excess == other.excess && slices.EqualFunc(s.holding, other.holding, func(a, b *RetentionPolicy) bool {
			return a.holds == b.holds
		})
	}
	return slices.EqualFunc(s.policies, other.policies, func(a, b *RetentionPolicy) bool {
		return a.Name == b.Name && a.digest == b.digest && slices.Equal(a.faults, b.faults) &&
			a.holds == b.holds && a.approval == b.approval
	})
}

// cloneMap never returns nil.
func cloneMap[K comparable, V any](original map[K]V) map[K]V {
	if original == nil {
		return map[K]V{}
	}
	return maps.Clone(original)
}
