package grace

import (
	"cmp"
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

// ConfigChanges is the part of a ChangeLog that is about the config, and about the flags that decide how far it reaches.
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

func (s *State) digest() string {
	if s.installation.DryRun || s.config.DryRun() {
		return s.config.Hash() + dryRunSuffix
	}
	return s.config.Hash()
}

// covers is false if the config differs from the recorded one, or reaches further than that did.
func (l *ConfigChanges) covers(s *State) bool {
	scope := s.installation.Namespaces
	wider := len(l.Scope) > 0 && (len(scope) == 0 || slices.ContainsFunc(scope, func(name string) bool {
		return !slices.Contains(l.Scope, name)
	}))
	gainsStore := l.NoArchive && !s.installation.NoArchive && s.config.Archives() // which lets go what was kept for want of one
	return l.Config.Digest == s.digest() && !wider && !gainsStore
}

// state names the config together with its reach.
func (l *ConfigChanges) state() string { return fmt.Sprint(l.Config.Digest, l.Scope, l.NoArchive) }

// observeConfig records the config, and reports whether that is a change, which then has the time at.
func (l *ChangeLog) observeConfig(before *ChangeLog, s *State, at int64) (changed bool) {
	if changed = !before.covers(s); changed {
		if !before.unexamined(before.Config) {
			l.Config.before = priorState{before.state(), !before.Empty()}
		}
		l.Earlier, l.Former = before.earlierThan(s), before.formerGraceOf(s, at)
		l.Config.Digest, l.Config.At = s.digest(), at
	}
	l.Scope, l.NoArchive, l.Grace = s.installation.Namespaces, s.installation.NoArchive, s.config.GracePeriod()
	return changed
}

// earlierThan is what Earlier becomes when the config of s comes into force. A dry run uses up no approval,
// so that a config can be tried, approved and then let loose.
func (l *ChangeLog) earlierThan(s *State) []string {
	if l.lost { // The approval that is there may be a used one too, of a config that could come back.
		approved, _, _ := strings.Cut(strings.TrimSpace(s.installation.Approved), "@")
		return slices.Compact([]string{cmp.Or(approved, s.config.Hash()), s.config.Hash()})
	}
	left := l.Config.Digest
	if left == "" || strings.HasSuffix(left, dryRunSuffix) {
		return l.Earlier
	}
	earlier := slices.DeleteFunc(slices.Clone(l.Earlier), func(hash string) bool { return hash == left })
	return append(earlier[max(0, len(earlier)-mostEarlierConfigs+1):], left)
}

// formerGraceOf is what Former becomes when the config of s comes into force at a time.
func (l *ConfigChanges) formerGraceOf(s *State, at int64) FormerGrace {
	former := l.Former
	if former.Until <= at {
		former = FormerGrace{}
	}
	if l.Grace > s.config.GracePeriod() {
		former = FormerGrace{max(former.Length, l.Grace), max(former.Until, endOfGrace(at, l.Grace).Unix())}
	}
	return former
}

// endOfGrace is ttl.EndOfTime for a grace of never.
func endOfGrace(changedAt int64, grace ttl.Lifetime) time.Time {
	if grace == ttl.Forever {
		return ttl.EndOfTime
	}
	return ttl.AsDeadline(time.Unix(changedAt, 0).UTC().Add(time.Duration(grace)))
}
