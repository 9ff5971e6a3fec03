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
	HasPodTTL  bool                      // one of their rules has a podTTL
	excess     string                    // the limit that they pass
	reaches    *reaches                  // nil without policies
	schedulers *schedulerSet
	Unread     map[string]string // why, by resource

	PoliciesDigest string
	// The hidden parts are those that this reader may not see, whereas the daemon may.
	policiesHidden, schedulersHidden bool
}

// Empty reports that there is neither a policy nor a scheduler.
func (r Rules) Empty() bool { return len(r.policies) == 0 && r.schedulers == nil }

// Policies lists them by name.
func (r Rules) Policies() []*config.RetentionPolicy { return slices.Clip(r.policies) }

// Policy returns nil if there is none of that name.
func (r Rules) Policy(name string) *config.RetentionPolicy {
	if i, found := slices.BinarySearchFunc(r.policies, name, func(p *config.RetentionPolicy, name string) int {
		return cmp.Compare(p.Name, name)
	}); found {
		return r.policies[i]
	}
	return nil
}

// SlimPolicy spares the compiling of a policy that these rules have in that very version.
func (r Rules) SlimPolicy(obj metav1.Object) *config.RetentionPolicy {
	if p := r.Policy(obj.GetName()); p != nil && p.UID == obj.GetUID() && p.Version == obj.GetResourceVersion() {
		return p
	}
	return config.SlimPolicy(obj)
}

// Excess names the limit that the policies pass, or is empty. Past one they all count as invalid, but their holds apply.
func (r Rules) Excess() string { return r.excess }

// WithPolicies replaces all the policies.
func (r Rules) WithPolicies(policies []*config.RetentionPolicy) Rules {
	policies = slices.SortedFunc(slices.Values(policies), func(a, b *config.RetentionPolicy) int { return cmp.Compare(a.Name, b.Name) })
	if slices.Equal(policies, r.policies) {
		return r
	}
	r.policies, r.excess, r.reaches = policies, config.ExcessOf(policies), nil
	r.Holding = slices.DeleteFunc(slices.Clone(policies), func(p *config.RetentionPolicy) bool { return p.Holds == marks.Holds{} })
	r.HasPodTTL = slices.ContainsFunc(policies, func(p *config.RetentionPolicy) bool {
		return slices.ContainsFunc(p.Rules, func(rule *config.Rule) bool { return rule.PodTTL.Present })
	})
	if len(policies) > 0 {
		r.reaches = &reaches{}
	}
	if r.excess != "" { // No edit makes a difference until they are within the limits again.
		r.PoliciesDigest = shorthash.OfAll([]string{"past a limit"})
		return r
	}
	var specs []string
	for _, p := range r.policies {
		if len(p.Rules)+len(p.Faults) > 0 { // A policy that only carries an approval is no change.
			specs = append(specs, p.Name, p.Digest, strings.Repeat("faulty", min(1, len(p.Faults))))
		}
		if hold := p.Holds.Meaning(); hold != nil {
			specs = append(append(specs, p.Name), hold...)
		}
	}
	r.PoliciesDigest = shorthash.OfAll(specs)
	return r
}

// WithPolicy replaces one policy, or with nil removes it.
func (r Rules) WithPolicy(name string, p *config.RetentionPolicy) Rules {
	policies := slices.DeleteFunc(slices.Clone(r.policies), func(other *config.RetentionPolicy) bool { return other.Name == name })
	if p != nil {
		policies = append(policies, p)
	}
	return r.WithPolicies(policies)
}

// Schedulers gives them in no order.
func (r Rules) Schedulers() iter.Seq[*Scheduler] { return r.schedulers.all }

// Scheduler returns nil if there is none.
func (r Rules) Scheduler(ref SchedulerRef) *Scheduler { return r.schedulers.get(ref) }

// WithSchedulers replaces all the schedulers of one kind.
func (r Rules) WithSchedulers(kind *kinds.Scheduler, schedulers []*Scheduler) Rules {
	edits := map[SchedulerRef]*Scheduler{}
	for scheduler := range r.Schedulers() {
		if scheduler.Kind == kind {
			edits[scheduler.SchedulerRef] = nil
		}
	}
	for _, scheduler := range schedulers {
		edits[scheduler.SchedulerRef] = scheduler
	}
	r.schedulers = r.schedulers.with(edits)
	return r
}

// WithScheduler replaces one scheduler, or with nil removes it.
func (r Rules) WithScheduler(ref SchedulerRef, scheduler *Scheduler) Rules {
	if !r.Scheduler(ref).Equal(scheduler) {
		r.schedulers = r.schedulers.with(map[SchedulerRef]*Scheduler{ref: scheduler})
	}
	return r
}

func (r Rules) schedulersDigest() string {
	if r.schedulers == nil {
		return ""
	}
	return r.schedulers.digest()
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
func (r Rules) WithUnread(resource, why string) Rules {
	r.Unread = cloneMap(r.Unread)
	r.Unread[resource] = words.Shorten(why)
	return r
}

// WithHidden is for the plugin: its user may not read that resource, so verdicts take it to be empty and unchanged.
func (r Rules) WithHidden(resource string) Rules {
	r.policiesHidden = r.policiesHidden || resource == config.PolicyResource
	r.schedulersHidden = r.schedulersHidden || resource != config.PolicyResource
	return r
}

// SamePolicies reports whether the policies of both give the same verdicts, whatever their status says, and both are in the same doubt.
func (r Rules) SamePolicies(other Rules) bool {
	if r.PoliciesDigest != other.PoliciesDigest || !maps.Equal(r.Unread, other.Unread) {
		return false
	}
	if r.excess != "" {
		return r.excess == other.excess && slices.EqualFunc(r.Holding, other.Holding, func(a, b *config.RetentionPolicy) bool {
			return a.Holds == b.Holds
		})
	}
	return slices.EqualFunc(r.policies, other.policies, func(a, b *config.RetentionPolicy) bool {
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
