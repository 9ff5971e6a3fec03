package policy

import (
	"slices"
	"time"
)

// This file applies grace to one object.

// overdue is what an Examiner needs to know of a verdict.
type overdue struct {
	origin Origin
	// since is when the TTL and the counts let the object go. It is zero if that is yet to come, or if grace does not cover the object.
	since time.Time
	// from is when nothing but grace keeps it any more, which is endOfTime under a hold, a gate or the like.
	from    time.Time
	waiting bool // its origin has a wait on record
	changed bool // the config or its Namespace has a change that is yet to be examined

	inGrace bool // it is overdue, and nothing but grace keeps it
	inDoubt bool // it is kept because something could not be read
	gone    bool // its deletion has begun
}

// origin returns false if grace does not cover the object's deadline, as with a TTL of its own.
func (j *Judgement) origin() (_ Origin, covered bool) {
	switch w := j.winner; {
	case !w.valid() || w.lifetime == forever || j.finishedAt.IsZero():
		return Origin{}, false
	case w.capped:
		return Origin{}, true
	case w.source == SourceSpec: // what had it parked may have been a default
		return Origin{Source: SourceSpec, Scheduler: j.run.SchedulerRef}, j.native.parkedPresent
	case w.source == SourceScheduler:
		return Origin{Source: SourceScheduler, Scheduler: j.run.SchedulerRef}, true
	case w.rule != nil:
		return Origin{Source: w.source, Policy: w.rule.policy, Rule: w.rule.name}, true
	default:
		return Origin{Source: w.source}, w.source.isDefault()
	}
}

// keepsForNow is true for the reasons that can end with no change of a default, and would then let a wrong TTL through.
func (r Reason) keepsForNow() bool {
	return slices.Contains([]Reason{ReasonHold, ReasonMisspeltKey, ReasonGate, ReasonDescendant, ReasonVolumes, ReasonKeepLast}, r)
}

func (j *Judgement) keptForGood(first Reason) bool {
	return first != "" && (!first.keepsForNow() ||
		slices.ContainsFunc(Reasons(), func(reason Reason) bool { return !reason.keepsForNow() && j.keeps(reason) }))
}

// wait adds what only the daemon knows to what is recorded: see Case.Suspect.
func (j *Judgement) wait(origin Origin, overdueFrom time.Time) (recorded, all Wait, unrecorded bool) {
	recorded, all, unrecorded = j.config.Grace.waitOf(&j.ns, origin, overdueFrom, j.now)
	if j.suspect && all.latest() == 0 && !overdueFrom.After(j.now) {
		all.Namespace, unrecorded = j.now.Unix(), true
	}
	return recorded, all, unrecorded
}

// applyGrace postpones a verdict's expiry to the end of its origin's wait.
func (j *Judgement) applyGrace(v *Verdict) {
	origin, covered := j.origin()
	if !covered || !j.config.Grace.graceApplies(j.now) || j.keptForGood(v.Reason) {
		return
	}
	deadline, since := v.ExpiresAt, j.overdueFrom()
	recorded, all, unrecorded := j.wait(origin, since)
	v.ForGrace = overdue{origin: origin, waiting: recorded.latest() != 0}
	if since.After(j.now) {
		v.Recheck = zeroIfEndless(since) // so that an Examiner sees it pass
	} else {
		v.ForGrace.since, v.ForGrace.from = since, laterOf(since, earlierOf(deadline, endOfTime))
		v.ForGrace.changed = j.config.Grace.hasUnexaminedChange(&j.ns)
	}
	end := j.config.Grace.graceEnd(all, j.now)
	if deadline.IsZero() || !end.After(deadline) || !end.After(j.now) {
		return
	}
	v.ExpiresAt, v.OverdueSince, v.Unapproved = zeroIfEndless(end), deadline, all.unapproved(unrecorded)
	if v.Grace = v.Reason == "" && !deadline.After(j.now); v.Grace {
		v.Recheck = v.ExpiresAt
	} else if deadline.After(j.now) {
		v.Recheck = earlierOf(v.Recheck, deadline)
	}
}

// Postponed reports whether a wait puts the object off beyond OverdueSince, which for one that is not in Grace is yet to come.
func (v Verdict) Postponed() bool { return !v.OverdueSince.IsZero() }

// parkedForGrace says until when grace keeps a native TTL out of its field, where Kubernetes would act on it, or is zero.
// That covers a field which a change would give back, and while that wait lasts, the newer runs of the same scheduler.
func (j editor) parkedForGrace() time.Time {
	origin, covered := j.origin()
	if ownField := !j.ttl.present && (j.winner.source == SourceSpec || j.outcome == ""); ownField {
		origin, covered = Origin{Source: SourceSpec, Scheduler: j.run.SchedulerRef}, j.native.parkedPresent || j.run.Kind != nil
	} else if !j.native.parkedPresent {
		return time.Time{}
	}
	if !covered || !j.config.Grace.graceApplies(j.now) {
		return time.Time{}
	}
	overdueFrom := endOfTime
	if j.native.parkedPresent && !j.finishedAt.IsZero() { // it is not handed back while a change is being examined
		overdueFrom = earlierOf(j.now, j.after(j.winner.lifetime))
	}
	_, all, _ := j.wait(origin, overdueFrom)
	if end := j.config.Grace.graceEnd(all, j.now); end.After(j.now) {
		return end
	}
	return time.Time{}
}
