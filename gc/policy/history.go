package policy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// mostNamespaces bounds the entries of a History, which has to fit in a ConfigMap.
const mostNamespaces = 5000

// History says when each source of defaults last changed: the config, and each Namespace's own settings.
// It never changes once made. Its JSON is stored in the cluster, so later releases must be able to read it.
type History struct {
	Config Change `json:"config"`
	// LabelKeys are the labels of a Namespace that its digest covers.
	LabelKeys []string `json:"labelKeys,omitempty"`
	// Namespaces is keyed by a hash of the UID. One that never had a setting has no entry.
	Namespaces map[string]Change `json:"namespaces,omitempty"`
	// Rest is shared by the Namespaces that found no room. Its digest is empty until there are any.
	Rest Change `json:"rest,omitzero"`

	restDigests map[string]string // what Rest sums up; known only to the process that observed them
}

// Change is the state of one source, and since when it has been so.
type Change struct {
	Digest string `json:"digest,omitempty"`
	At     int64  `json:"at,omitempty"` // Unix seconds; 0 for what was there at the first start
	// Premature is a Namespace's approval that lay in the future when it was first seen, and so never counts.
	Premature int64 `json:"premature,omitempty"`
}

// Observe returns the history with every difference from the present recorded as a change at now.
// It needs all the Namespaces.
func (h *History) Observe(config *Config, dryRun bool, namespaces []*Namespace, now time.Time) *History {
	next := &History{Config: h.Config, LabelKeys: config.namespaceLabelKeys(), Namespaces: map[string]Change{}, Rest: h.Rest}
	first := h.Config.Digest == ""
	rest := map[string]string{}
	restChanged, latestApproval := false, int64(0)
	room := mostNamespaces
	for _, ns := range namespaces {
		if _, hasEntry := h.Namespaces[ns.key]; hasEntry {
			room--
		}
	}
	for _, ns := range namespaces {
		entry, hasEntry := h.Namespaces[ns.key]
		// The old digests are compared by the old labels: which labels count is the config's change, not the Namespace's.
		recorded := cmp.Or(entry.Digest, h.restDigests[ns.key])
		digest, asBefore := ns.digest(next.LabelKeys, recorded), ns.digest(h.LabelKeys, recorded)
		approvedUpTo, premature := ns.approvals(entry, now)
		entry.Premature, latestApproval = cmp.Or(premature, entry.Premature), max(latestApproval, approvedUpTo)
		if !hasEntry && (h.Rest.Digest != "" || room == 0) {
			rest[ns.key] = digest
			restChanged = restChanged || h.restDigests != nil && h.restDigests[ns.key] != asBefore || h.Rest.Digest == "" && asBefore != ""
			continue
		}
		if entry.Digest != asBefore && !first {
			entry.At = changeTime(now, approvedUpTo)
		}
		entry.Digest = digest
		if entry != (Change{}) {
			next.Namespaces[ns.key] = entry
		}
		if entry != (Change{}) && !hasEntry {
			room--
		}
	}
	next.observeRest(h, rest, restChanged && !first, changeTime(now, latestApproval))
	if digest := config.digest(dryRun); digest != h.Config.Digest {
		next.Config = Change{Digest: digest, At: changeTime(now, latestApproval)}
	}
	return next
}

func (h *History) observeRest(before *History, digests map[string]string, changed bool, at int64) {
	maps.DeleteFunc(digests, func(_, digest string) bool { return digest == "" })
	if len(digests) == 0 && before.Rest.Digest == "" {
		return
	}
	h.restDigests, h.Rest.Digest = digests, shortHash(digests) // fmt sorts the keys
	onlySumKnown := before.restDigests == nil && before.Rest.Digest != ""
	if changed || onlySumKnown && before.Rest.Digest != h.Rest.Digest {
		h.Rest.At = at
	}
}

// changeTime is later than an approval that is already there, even within the same second.
func changeTime(now time.Time, approval int64) int64 { return max(now.Unix(), approval+1) }

// changeOf returns a Namespace's entry, and false if its settings are no longer those recorded.
func (h *History) changeOf(ns *Namespace) (entry Change, recorded bool) {
	entry, hasEntry := h.Namespaces[ns.key]
	switch {
	case h.Config.Digest == "": // before the first start, all belongs to the config's first change
		return Change{}, true
	case hasEntry || h.Rest.Digest == "":
		return entry, entry.Digest == ns.digest(h.LabelKeys, entry.Digest)
	}
	return h.Rest, h.restDigests == nil || h.restDigests[ns.key] == ns.digest(h.LabelKeys, h.restDigests[ns.key])
}

// SameFor reports whether both histories give a Namespace's objects the same verdicts.
func (h *History) SameFor(other *History, ns *Namespace) bool {
	if h.Config != other.Config || ns == nil {
		return h.Config == other.Config
	}
	mine, recorded := h.changeOf(ns)
	theirs, alsoRecorded := other.changeOf(ns)
	return mine == theirs && recorded == alsoRecorded
}

// digest covers the namespace's own settings, and is empty if there are none. It has up to three parts, with dots between:
// for the Namespace, its policies and its schedulers. A part that this reader cannot know is taken from the recorded digest.
func (n *Namespace) digest(labelKeys []string, recorded string) string {
	own := n.ttl.meaning()
	for _, key := range labelKeys {
		if value, found := n.labels[key]; found {
			own = append(own, key+"="+value)
		}
	}
	parts := []string{digestOf(own), n.settings.policiesDigest, n.settings.schedulersDigest}
	before := strings.Split(recorded+"..", ".")
	if n.settings.policiesHidden || n.settings.unread[PolicyResource] != "" {
		parts[1] = before[1]
	}
	if n.settings.schedulersHidden {
		parts[2] = before[2]
	}
	return strings.TrimRight(strings.Join(parts, "."), ".")
}

func digestOf(settings []string) string {
	if len(settings) == 0 {
		return ""
	}
	return shortHash(settings)
}

func (c *Config) namespaceLabelKeys() (keys []string) {
	for _, rules := range c.rules {
		for _, r := range rules {
			if r.namespaceSelector == nil {
				continue
			}
			requirements, _ := r.namespaceSelector.Requirements()
			for _, requirement := range requirements {
				keys = append(keys, requirement.Key())
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func shortHash(value any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", value))
	return fmt.Sprintf("%x", sum[:8])
}
