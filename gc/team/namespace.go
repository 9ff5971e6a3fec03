// Package team holds what a namespace says for itself: its Namespace's annotations, its RetentionPolicies and its schedulers.
// Its values never change once made, so they can be shared without a lock.
package team

import (
	"maps"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/internal/shorthash"
	"github.com/ttlgc/ttlgc/gc/marks"
)

// Namespace is all that a verdict needs to know of an object's Namespace, and of the rules in it.
type Namespace struct {
	Labels       labels.Set
	TTL          marks.TTL
	Holds        marks.Holds
	Approval     marks.Approval
	NoArchive    bool
	OtherCleaner marks.OtherCleaner
	uid          string
	Key          string // its name in a grace.ChangeLog
	Rules        Rules
}

// SlimNamespace reduces a Namespace. The result fits every config.
func SlimNamespace(obj metav1.Object) *Namespace {
	return &Namespace{
		Labels:       obj.GetLabels(),
		TTL:          marks.ReadTTL(obj.GetLabels(), obj.GetAnnotations()),
		Holds:        marks.HoldsOf(obj),
		Approval:     marks.ReadApproval(obj),
		NoArchive:    marks.OptsOutOfArchive(obj),
		OtherCleaner: marks.LongestKeep(marks.KeepMarksOfNamespace(obj), time.Time{}),
		uid:          string(obj.GetUID()),
		Key:          shorthash.Of(obj.GetUID()),
	}
}

// With returns a copy that has those rules in it, or nil for nil.
func (n *Namespace) With(rules Rules) *Namespace {
	if n == nil {
		return nil
	}
	filled := *n
	filled.Rules = rules
	return &filled
}

// Equal reports whether both give the same verdicts, if they have the same Rules. Either may be nil.
func (n *Namespace) Equal(other *Namespace) bool {
	if n == nil || other == nil {
		return n == other
	}
	return n.TTL == other.TTL && n.Holds == other.Holds && maps.Equal(n.Labels, other.Labels) &&
		n.Key == other.Key && n.Approval == other.Approval && n.NoArchive == other.NoArchive && n.OtherCleaner == other.OtherCleaner
}

// UID is empty for nil.
func (n *Namespace) UID() string {
	if n == nil {
		return ""
	}
	return n.uid
}

// Approvals looks at those of the Namespace and its policies. It returns the latest that counts, and the first
// that still lies in the future. Each is 0 if there is none.
func (n *Namespace) Approvals(knownPremature int64, now time.Time) (upTo, premature int64) {
	take := func(a marks.Approval) {
		counted, early := a.Counts(knownPremature, now)
		if upTo = max(upTo, counted); early != 0 && (premature == 0 || early < premature) {
			premature = early
		}
	}
	take(n.Approval)
	for _, p := range n.Rules.policies {
		take(p.Approval)
	}
	return upTo, premature
}

// Digest covers all that a team has set, and is empty if that is nothing. It has up to three parts, with dots between:
// for the Namespace, its policies and its schedulers. A part that this reader cannot know is taken from the recorded digest.
func (n *Namespace) Digest(labelKeys []string, recorded string) string {
	own := append(n.TTL.Meaning(), n.Holds.Meaning()...)
	if n.NoArchive {
		own = append(own, marks.ArchiveAnnotation)
	}
	if n.OtherCleaner.Mark != "" {
		own = append(own, n.OtherCleaner.Mark)
	}
	for _, key := range labelKeys {
		if value, found := n.Labels[key]; found {
			own = append(own, key+"="+value)
		}
	}
	parts := []string{shorthash.OfAll(own), n.Rules.PoliciesDigest, n.Rules.schedulersDigest()}
	before := strings.Split(recorded+"..", ".")
	if n.Rules.policiesHidden || n.Rules.Unread[config.PolicyResource] != "" {
		parts[1] = before[1]
	}
	if n.Rules.schedulersHidden {
		parts[2] = before[2]
	}
	return strings.TrimRight(strings.Join(parts, "."), ".")
}
