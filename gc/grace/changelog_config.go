package grace

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/gc/ttl"
)

const (
	dryRunSuffix = "-dry-run"
	// mostEarlierConfigs is far beyond the ten revisions that Helm keeps.
	mostEarlierConfigs = 500
)

// ConfigChanges is the part of a History that is about the config, and about the flags that decide how far it reaches.
type ConfigChanges struct {
	Config Change `json:"config"`
	// Scope lists the namespaces that the daemon works in, and is empty for the whole cluster.
	Scope     []string `json:"scope,omitempty"`
	NoArchive bool     `json:"noArchive,omitempty"`
	// Earlier has the hashes of the configs that were in force before, the latest last. A hash alone no longer approves those.
	Earlier []string     `json:"earlier,omitempty"`
	Grace   ttl.Lifetime `json:"grace,omitempty"` // the config's, in nanoseconds
	Former  FormerGrace  `json:"formerGrace,omitzero"`
}

// FormerGrace is a longer grace that an unapproved config has replaced, and that has yet to run out.
type FormerGrace struct {
	Length ttl.Lifetime `json:"length"` // in nanoseconds
	Until  int64        `json:"until"`  // Unix seconds
}

func (c *State) digest() string {
	if c.installation.DryRun || c.config.DryRun() {
		return c.config.Hash() + dryRunSuffix
	}
	return c.config.Hash()
}

// records is false if the config differs from the recorded one, or reaches further than that did.
func (h *ConfigChanges) records(c *State) bool {
	scope := c.installation.Namespaces
	wider := len(h.Scope) > 0 && (len(scope) == 0 || slices.ContainsFunc(scope, func(name string) bool {
		return !slices.Contains(h.Scope, name)
	}))
	gainsStore := h.NoArchive && !c.installation.NoArchive && c.config.Archives() // which lets go what was kept for want of one
	return h.Config.Digest == c.digest() && !wider && !gainsStore
}

// state names the config together with its reach.
func (h *ConfigChanges) state() string { return fmt.Sprint(h.Config.Digest, h.Scope, h.NoArchive) }

// observeConfig records the config, and reports whether that is a change, which then has the time at.
func (h *ChangeLog) observeConfig(before *ChangeLog, c *State, at int64) (changed bool) {
	if changed = !before.records(c); changed {
		if !before.unexamined(before.Config) {
			h.Config.before = priorState{before.state(), !before.Empty()}
		}
		h.Earlier, h.Former = before.earlierThan(c), before.formerGraceOf(c, at)
		h.Config.Digest, h.Config.At = c.digest(), at
	}
	h.Scope, h.NoArchive, h.Grace = c.installation.Namespaces, c.installation.NoArchive, c.config.GracePeriod()
	return changed
}

// earlierThan is what Earlier becomes when c comes into force. A dry run uses up no approval,
// so that a config can be tried, approved and then let loose.
func (h *ChangeLog) earlierThan(c *State) []string {
	left := h.Config.Digest
	if h.lost {
		left = c.config.Hash()
	}
	if left == "" || strings.HasSuffix(left, dryRunSuffix) {
		return h.Earlier
	}
	earlier := slices.DeleteFunc(slices.Clone(h.Earlier), func(hash string) bool { return hash == left })
	return append(earlier[max(0, len(earlier)-mostEarlierConfigs+1):], left)
}

// formerGraceOf is what Former becomes when c comes into force at a time.
func (h *ConfigChanges) formerGraceOf(c *State, at int64) FormerGrace {
	former := h.Former
	if former.Until <= at {
		former = FormerGrace{}
	}
	if h.Grace > c.config.GracePeriod() {
		former = FormerGrace{max(former.Length, h.Grace), max(former.Until, endOfGrace(at, h.Grace).Unix())}
	}
	return former
}

// endOfGrace is endOfTime for a grace of never.
func endOfGrace(changedAt int64, grace ttl.Lifetime) time.Time {
	if grace == ttl.Forever {
		return ttl.EndOfTime
	}
	return ttl.AsDeadline(time.Unix(changedAt, 0).UTC().Add(time.Duration(grace)))
}
