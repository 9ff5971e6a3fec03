package verdict

import (
	"time"

	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// VolumeClaims are those that would go with the object. The scratch ones are so by design, and guard nothing.
func (c Cascade) VolumeClaims() (lasting, scratch []*slim.VolumeClaim) { return c.claims, c.scratch }

func (c *Cascade) addClaimsOf(owner *slim.Object, known Dependents, unfollowed Unfollowed) {
	into := &c.scratch
	if !owner.Facts().ScratchVolumes {
		into, c.claimsDoubt = &c.claims, unfollowed.claims
	}
	for _, claim := range known.VolumeClaims(owner.UID()) {
		if owner.Reaches(claim.Namespace) {
			*into = append(*into, claim)
		}
	}
}

// volumesKeepUntil is zero if no claim keeps the object, and ttl.EndOfTime if time alone does not end that.
func (j *Judgement) volumesKeepUntil() time.Time {
	if len(j.cascade.claims) == 0 {
		return time.Time{}
	}
	return j.volumesWouldKeepUntil()
}

// volumesWouldKeepUntil is when the object's own team lets it go. Only they know what is on its volumes,
// so no default of the administrator's counts, and maxTTL cuts nothing short.
func (j *Judgement) volumesWouldKeepUntil() (until time.Time) {
	w := j.winner
	switch {
	case !w.valid() || w.lifetime == ttl.Forever || j.lifted(marks.GuardVolumes):
		return time.Time{}
	case j.allowedByAdministrator():
		return ttl.EndOfTime
	case w.capped:
		until = j.afterOrNever(w.value)
	}
	if j.rank.Newest && w.ranked.source == ttl.SourcePolicy && w.ranked.keepLast() > 0 && j.keepLastFor() < w.ranked.rule.KeepLastFor {
		until = ttl.LaterOf(until, j.afterOrNever(w.ranked.rule.KeepLastFor))
	}
	return until
}

func (j *Judgement) allowedByAdministrator() bool {
	return j.winner.allowedBy() == ttl.SourceNamespace || j.winner.allowedBy() == ttl.SourceRule
}

func (j *inputs) afterOrNever(lifetime ttl.Lifetime) time.Time {
	if lifetime == ttl.Forever || j.finishedAt.IsZero() {
		return ttl.EndOfTime
	}
	return j.after(lifetime)
}
