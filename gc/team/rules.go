package team

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/internal/shorthash"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/words"
)

// Rules are the RetentionPolicies and schedulers of one namespace. The zero value has none.
// Each With method returns a changed copy, so a value can be shared without a lock.
type Rules struct {
	policies   []*config.RetentionPolicy // by name
	Holding    []*config.RetentionPolicy // those of them that carry a hold
	excess     string                    // the limit that they pass
	reaches    *reaches                  // nil without policies
	schedulers map[SchedulerRef]*Scheduler
	Unread     map[string]string // why, by resource

	PoliciesDigest, schedulersDigest string
	// The hidden parts are those that this reader may not see, whereas the daemon may.
	policiesHidden, schedulersHidden bool
}

// Policies lists them by name.
func (s Rules) Policies() []*config.RetentionPolicy { return slices.Clip(s.policies) }

// Policy returns nil if there is none of that name.
func (s Rules) Policy(name string) *config.RetentionPolicy {
	if i, found := slices.BinarySearchFunc(s.policies, name, func(p *config.RetentionPolicy, name string) int {
		return cmp.Compare(p.Name, name)
	}); found {
		return s.policies[i]
	}
	return nil
}

// SlimPolicy spares the compiling of a policy that these settings have in that very version.
func (s Rules) SlimPolicy(obj metav1.Object) *config.RetentionPolicy {
	if p := s.Policy(obj.GetName()); p != nil && p.UID == obj.GetUID() && p.Version == obj.GetResourceVersion() {
		return p
	}
	return config.SlimPolicy(obj)
}

// Excess names the limit that the policies pass, or is empty. Past one they all count as invalid, but their holds apply.
func (s Rules) Excess() string { return s.excess }

// WithPolicies replaces all the policies.
func (s Rules) WithPolicies(policies []*config.RetentionPolicy) Rules {
	policies = slices.SortedFunc(slices.Values(policies), func(a, b *config.RetentionPolicy) int { return cmp.Compare(a.Name, b.Name) })
	if slices.Equal(policies, s.policies) {
		return s
	}
	s.policies, s.excess, s.reaches = policies, config.ExcessOf(policies), nil
	s.Holding = slices.DeleteFunc(slices.Clone(policies), func(p *config.RetentionPolicy) bool { return p.Holds == marks.Holds{} })
	if len(policies) > 0 {
		s.reaches = &reaches{}
	}
	if s.excess != "" { // no edit makes a difference until they are within the limits again
		s.PoliciesDigest = shorthash.OfAll([]string{"past a limit"})
		return s
	}
	var specs []string
	for _, p := range s.policies {
		if len(p.Rules)+len(p.Faults) > 0 { // one that only carries an approval is no change
			specs = append(specs, p.Name, p.Digest, strings.Repeat("faulty", min(1, len(p.Faults))))
		}
		if hold := p.Holds.Meaning(); hold != nil {
			specs = append(append(specs, p.Name), hold...)
		}
	}
	s.PoliciesDigest = shorthash.OfAll(specs)
	return s
}

// WithPolicy replaces one policy, or with nil removes it.
func (s Rules) WithPolicy(name string, p *config.RetentionPolicy) Rules {
	policies := slices.DeleteFunc(slices.Clone(s.policies), func(other *config.RetentionPolicy) bool { return other.Name == name })
	if p != nil {
		policies = append(policies, p)
	}
	return s.WithPolicies(policies)
}

// Schedulers gives them in no order.
func (s Rules) Schedulers() iter.Seq[*Scheduler] { return maps.Values(s.schedulers) }

// Scheduler returns nil if there is none.
func (s Rules) Scheduler(ref SchedulerRef) *Scheduler { return s.schedulers[ref] }

// WithSchedulers replaces all the schedulers of one kind.
func (s Rules) WithSchedulers(kind *kinds.Scheduler, schedulers []*Scheduler) Rules {
	s.schedulers = cloneMap(s.schedulers)
	maps.DeleteFunc(s.schedulers, func(ref SchedulerRef, _ *Scheduler) bool { return ref.Kind == kind })
	for _, scheduler := range schedulers {
		s.schedulers[scheduler.SchedulerRef] = scheduler
	}
	s.schedulersDigest = s.digestSchedulers()
	return s
}

// WithScheduler replaces one scheduler, or with nil removes it.
func (s Rules) WithScheduler(ref SchedulerRef, scheduler *Scheduler) Rules {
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

func (s Rules) digestSchedulers() string {
	var ttls []string
	for scheduler := range s.Schedulers() {
		if digest := scheduler.digest(); digest != "" {
			ttls = append(ttls, digest)
		}
	}
	slices.Sort(ttls)
	return shorthash.OfAll(ttls)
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
func (s Rules) WithUnread(resource, why string) Rules {
	s.Unread = cloneMap(s.Unread)
	s.Unread[resource] = words.Shorten(why)
	return s
}

// WithHidden is for the plugin: its user may not read that resource, so verdicts take it to be empty and unchanged.
func (s Rules) WithHidden(resource string) Rules {
	s.policiesHidden = s.policiesHidden || resource == config.PolicyResource
	s.schedulersHidden = s.schedulersHidden || resource != config.PolicyResource
	return s
}

// SameDefaults reports whether both give every object the same TTL and groups, and are in the same doubt.
func (s Rules) SameDefaults(other Rules) bool {
	return s.PoliciesDigest == other.PoliciesDigest && s.schedulersDigest == other.schedulersDigest && maps.Equal(s.Unread, other.Unread)
}

// SamePolicies reports whether the policies of both give the same verdicts, whatever their status says.
func (s Rules) SamePolicies(other Rules) bool {
	if s.excess != "" {
		return s.excess == other.excess && slices.EqualFunc(s.Holding, other.Holding, func(a, b *config.RetentionPolicy) bool {
			return a.Holds == b.Holds
		})
	}
	return slices.EqualFunc(s.policies, other.policies, func(a, b *config.RetentionPolicy) bool {
		return a.Name == b.Name && a.Digest == b.Digest && slices.Equal(a.Faults, b.Faults) &&
			a.Holds == b.Holds && a.Approval == b.Approval
	})
}

// cloneMap never returns nil.
func cloneMap[K comparable, V any](original map[K]V) map[K]V {
	if original == nil {
		return map[K]V{}
	}
	return maps.Clone(original)
}
