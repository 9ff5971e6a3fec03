package verdict

import (
	"time"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// holdOutlasts reports whether a hold could keep the object for longer than another controller's TTL.
func (j *Judgement) holdOutlasts(competing ttl.Value) bool {
	if !j.held() {
		return false
	}
	return j.inAnyOutcome(func(outcome kinds.Outcome) bool {
		theirs := competing.Of(outcome)
		return theirs.Set && (j.heldIndefinitely() || j.finishedAt.IsZero() || j.after(theirs.Value).Before(j.heldUntil()))
	})
}

// annotationOutlasts is holdOutlasts for the TTL annotation of the object, or else of its scheduler. An invalid one outlasts anything.
func (j *Judgement) annotationOutlasts(competing ttl.Value) bool {
	if !j.TTL.Present && !j.scheduler.HasTTL() {
		return false
	}
	return j.inAnyOutcome(func(outcome kinds.Outcome) bool {
		theirs := competing.Of(outcome)
		asked, own := j.annotationFor(outcome)
		switch {
		case !theirs.Set || !asked.Present:
			return false
		case asked.Problem != "":
			return true
		case !own && !j.Native.Parkable: // the verdict goes by the field, whatever the scheduler asks
			return j.schedulerAsksForMore(outcome, competing)
		}
		return j.resolve(outcome).lifetime > theirs.Value
	})
}

// annotationFor returns the TTL annotation that speaks of an outcome: the object's, or else its scheduler's.
func (j *Judgement) annotationFor(outcome kinds.Outcome) (_ marks.TTL, own bool) {
	speaks := func(setting marks.TTL) bool { return setting.Problem != "" || setting.Value.Of(outcome).Set }
	switch {
	case speaks(j.TTL):
		return j.TTL, true
	case j.scheduler != nil && speaks(j.scheduler.TTL):
		return j.scheduler.TTL, false
	}
	return marks.TTL{}, false
}

// inAnyOutcome tests the object's outcome, or while it runs each that it may have.
func (j *inputs) inAnyOutcome(test func(kinds.Outcome) bool) bool {
	for _, outcome := range kinds.Outcomes() {
		if (j.Outcome == "" || j.Outcome == outcome) && test(outcome) {
			return true
		}
	}
	return false
}

// descendantOutlasts is holdOutlasts for the holds of descendants.
func (j *Judgement) descendantOutlasts(competing ttl.Value) bool {
	return j.outlasts(j.cascade.heldUntil, competing)
}

// ownerOutlasts is holdOutlasts for the holds of owners: a JobSet that is held is of no use without its Jobs and their Pods.
func (j *Judgement) ownerOutlasts(competing ttl.Value) bool {
	return j.outlasts(j.cascade.ownersHeldUntil, competing)
}

func (j *Judgement) outlasts(heldUntil time.Time, competing ttl.Value) bool {
	return j.now.Before(heldUntil) && j.inAnyOutcome(func(outcome kinds.Outcome) bool {
		theirs := competing.Of(outcome)
		return theirs.Set && (j.finishedAt.IsZero() || j.after(theirs.Value).Before(heldUntil))
	})
}

// GoesAtOnce reports whether ttlgc deletes the object now, or leaves it to a TTL field that has passed.
func (j *Judgement) GoesAtOnce() bool {
	at := j.goesAt()
	return !at.IsZero() && !at.After(j.now)
}

// goesAt is when ttlgc or the object's own controller will delete it, or zero if neither is known to.
func (j *Judgement) goesAt() time.Time {
	if j.finishedAt.IsZero() || j.DeletedAt != 0 {
		return time.Time{}
	}
	v := j.Verdict()
	if native := j.Native.InForce().Value.Bare; native.Set && (j.Native.Field.Set && v.Edit != Park || v.Edit == Restore) {
		return ttl.EarlierOf(v.ExpiresAt, j.after(native.Value))
	}
	return v.ExpiresAt
}
