package verdict

import (
	"time"

	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// OwnerWarning says whether a child will go with its owner sooner than its own annotations ask.
// The owner is the topmost one, or nil if it is not known.
func (j *Judgement) OwnerWarning(owner *Judgement) (marks.Warning, bool) {
	wanted := j.requestedUntil()
	if j.Guards.ChildOf == "" || j.DeletedAt != 0 || j.judge.Excludes(j.Namespace) || !wanted.After(j.now) {
		return marks.Warning{}, false
	}
	if owner == nil {
		return marks.Warningf(OverrideIneffective, "%s", wording{j}.goesWithOwner()), !j.keepsOwner()
	}
	o := *owner
	if j.keepsOwner() { // so that a caller need not walk over all the siblings of each child
		o.cascade.heldUntil = ttl.LaterOf(o.cascade.heldUntil, j.Holds.End())
	}
	switch goesAt := o.goesAt(); {
	case goesAt.IsZero() || !goesAt.Before(wanted):
		return marks.Warning{}, false
	case o.Native.Field.Set && !o.Native.Parkable && j.keepsOwner():
		return marks.Warningf(OverrideIneffective, "it will be deleted with %s/%s despite its hold, by that owner's own TTL field, "+
			"which ttlgc cannot safely edit; remove that field", o.Resource, o.name), true
	}
	return marks.Warningf(
		OverrideIneffective,
		"it will be deleted with its owner, sooner than its own hold or TTL asks; keep the owner with `%s`",
		slim.HoldCommand(o.target()),
	), true
}

// requestedUntil is how long the object's own annotations ask to keep it, or zero if they do not.
func (j *inputs) requestedUntil() time.Time {
	own := j.TTL.Value.Of(j.Outcome)
	if j.Holds.Indefinite() || j.TTL.Problem != "" || own.Value == ttl.Forever {
		return ttl.EndOfTime
	}
	if own.Set && !j.finishedAt.IsZero() {
		return ttl.LaterOf(j.Holds.Until, j.after(own.Value))
	}
	return j.Holds.Until
}
