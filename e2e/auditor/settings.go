package auditor

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// settings are one version of each thing outside a Job that bears on it.
type settings struct {
	config      *Config
	lastRelease bool
	namespace   marks
	policies    []*policy // in the order of their names
	scheduler   marks
	// upTo is the last step at which none of these had been replaced.
	upTo step
}

// settingsDuring gives each mixture of the versions in a window, since ttlgc cannot read them all at one instant.
func (h *history) settingsDuring(w window, ns *namespace, schedulerUID types.UID) []settings {
	all := []settings{{lastRelease: h.lastRelease.at(w.to), upTo: w.to}}
	all = mix(all, h.config, w, func(s *settings, c *Config) { s.config = c })
	all = mix(all, ns.marks, w, func(s *settings, m marks) { s.namespace = m })
	if cronJob := ns.schedulers[schedulerUID]; cronJob != nil {
		all = mix(all, cronJob.marks, w, func(s *settings, m marks) { s.scheduler = m })
	}
	for _, name := range slices.Sorted(maps.Keys(ns.policies)) {
		all = mix(all, *ns.policies[name], w, func(s *settings, p *policy) {
			if p != nil {
				s.policies = append(slices.Clip(s.policies), p)
			}
		})
	}
	return all
}

func mix[T comparable](all []settings, versions timeline[T], w window, set func(*settings, T)) (mixed []settings) {
	for value, upTo := range versions.during(w) {
		for _, s := range all {
			set(&s, value)
			s.upTo = min(s.upTo, upTo)
			mixed = append(mixed, s)
		}
	}
	return mixed
}

// The levels that a TTL can come from, the highest first.
const (
	byObject level = iota + 1
	byField
	byScheduler
	byPolicy
	byNamespace
	byRule
)

type level int

func (l level) String() string {
	return [...]string{"no level", "annotation", "field", "CronJob", "policy", "Namespace", "rule"}[l]
}

// origin is the rule or setting that gives a deadline.
type origin struct {
	level
	name string
}

func (o origin) isDefault() bool { return o.level >= byScheduler }

// source is what the level that decides has to say.
type source struct {
	origin
	text string
	rule Rule // for the levels that have rules
}

// sourceOf is zero if no level has a TTL for the Job.
func (s settings) sourceOf(job facts) source {
	ofScheduler := source{origin: origin{byScheduler, string(job.scheduler)}, text: s.scheduler.ttl}
	asked, valid := lifetime(s.scheduler.ttl, job.failed)
	switch {
	case job.ttl != "":
		return source{origin: origin{level: byObject}, text: job.ttl}
	case job.field != "" && (s.scheduler.ttl == "" || valid && asked <= duration(job.field)):
		return source{origin: origin{level: byField}, text: job.field}
	case job.field == "" && s.hasInvalidPolicy():
		return source{origin: origin{level: byPolicy}, text: invalidPolicy}
	case s.scheduler.ttl != "":
		return ofScheduler
	}
	ttlOf := func(r Rule) string { return r.TTL }
	if ofPolicy := s.fromPolicies(job, ttlOf); ofPolicy.text != "" {
		return ofPolicy
	}
	if s.namespace.ttl != "" {
		return source{origin: origin{level: byNamespace}, text: s.namespace.ttl}
	}
	return firstMatch(s.config.Rules, job, ttlOf, byRule, "")
}

// invalidPolicy stands for the TTL of a Job that would take a default beside such a policy.
const invalidPolicy = "a policy is invalid"

func (s settings) hasInvalidPolicy() bool {
	return slices.ContainsFunc(s.policies, func(p *policy) bool {
		return slices.ContainsFunc(p.rules, func(r Rule) bool { return r.Typo != 0 })
	})
}

// podSourceOf is sourceOf for the Job's podTTL.
func (s settings) podSourceOf(job facts) source {
	podTTLOf := func(r Rule) string { return r.PodTTL }
	if ofPolicy := s.fromPolicies(job, podTTLOf); ofPolicy.text != "" {
		return ofPolicy
	}
	return firstMatch(s.config.Rules, job, podTTLOf, byRule, "")
}

// fromPolicies takes the longest, and among equals that of the first policy.
func (s settings) fromPolicies(job facts, value func(Rule) string) (longest source) {
	length := time.Duration(-1)
	for _, p := range s.policies {
		one := firstMatch(p.rules, job, value, byPolicy, p.name+"/")
		if asked, valid := lifetime(one.text, job.failed); valid && asked > length {
			longest, length = one, asked
		}
	}
	return longest
}

func firstMatch(rules []Rule, job facts, value func(Rule) string, l level, prefix string) source {
	for _, r := range rules {
		if value(r) != "" && r.matches(job) {
			return source{origin{l, prefix + r.Name}, value(r), r}
		}
	}
	return source{}
}

func (r Rule) matches(job facts) bool {
	size, _ := strconv.Atoi(job.size) // An expression that fails keeps the Job, so it need not match.
	key, wanted, _ := strings.Cut(r.Selector, "=")
	label := "any"
	switch key {
	case GroupLabel:
		label = job.group
	case TierLabel:
		label = job.tier
	case SavedLabel:
		label = job.saved
	}
	return label != "" && label == cmp.Or(wanted, label) && (r.When == "" || size > 5)
}

func (s settings) expressionFails(job facts) bool {
	_, err := strconv.Atoi(cmp.Or(job.size, "0"))
	return err != nil && slices.ContainsFunc(s.config.Rules, func(r Rule) bool { return r.When != "" })
}

func (s settings) needsRecord(job facts) bool {
	return slices.ContainsFunc(s.config.Rules, func(r Rule) bool { return r.Archive && r.matches(job) })
}

func (s settings) held() bool {
	return s.namespace.held || s.scheduler.held || slices.ContainsFunc(s.policies, func(p *policy) bool { return p.held })
}
