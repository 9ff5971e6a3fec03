package verdict

import (
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// origin returns false if grace does not cover the object's deadline, as with a TTL of its own.
func (j *Judgement) origin() (_ grace.Origin, covered bool) {
	switch w := j.winner; {
	case !w.valid() || w.lifetime == ttl.Forever || j.keepsItself(ReasonNoFinishTime):
		return grace.Origin{}, false
	case w.capped:
		return grace.Origin{}, true
	case w.source == ttl.SourceSpec: // what had it parked may have been a default
		return grace.Origin{Source: ttl.SourceSpec, Scheduler: j.run.SchedulerRef}, j.Native.ParkedPresent
	case w.source == ttl.SourceScheduler:
		return grace.Origin{Source: ttl.SourceScheduler, Scheduler: j.run.SchedulerRef}, true
	case w.rule != nil:
		return grace.Origin{Source: w.source, Policy: w.rule.Policy, Rule: w.rule.Name}, true
	default:
		return grace.Origin{Source: w.source}, w.source.IsDefault()
	}
}

// keepsForNow is true for the reasons that can end with no change of a default, and would then let a wrong TTL through.
func (r Reason) keepsForNow() bool {
	return slices.Contains([]Reason{
		ReasonHold, ReasonMisspeltKey, ReasonGate, ReasonOtherCleaner, ReasonDescendant, ReasonVolumes, ReasonKeepLast,
	}, r)
}

func (j *Judgement) keptForGood(first Reason) bool {
	return first != "" && (!first.keepsForNow() ||
		slices.ContainsFunc(Reasons(), func(reason Reason) bool { return !reason.keepsForNow() && j.keeps(reason) }))
}

// wait adds what only the daemon knows to what is recorded: see Case.Suspect.
func (j *Judgement) wait(origin grace.Origin, overdueFrom time.Time) (recorded, all grace.Wait, unrecorded bool) {
	recorded, all, unrecorded = j.judge.Grace.WaitOf(&j.ns, origin, overdueFrom, j.now)
	if j.suspect && all.Latest() == 0 && !overdueFrom.After(j.now) {
		all.Namespace, unrecorded = j.now.Unix(), true
	}
	return recorded, all, unrecorded
}

// applyGrace postpones a verdict's expiry to the end of its origin's wait.
func (j *Judgement) applyGrace(v *Verdict) {
	origin, covered := j.origin()
	if !covered || !j.judge.Grace.Applies(j.now) || j.keptForGood(v.Reason) {
		return
	}
	deadline, since := v.ExpiresAt, j.overdueFrom()
	recorded, all, unrecorded := j.wait(origin, since)
	v.ForGrace = grace.ObjectState{Origin: origin, Waiting: recorded.Latest() != 0}
	if since.After(j.now) {
		v.Recheck = ttl.ZeroIfEndless(since) // so that an Examiner sees it pass
	} else {
		v.ForGrace.Since, v.ForGrace.From = since, ttl.LaterOf(since, ttl.EarlierOf(deadline, ttl.EndOfTime))
		v.ForGrace.Changed = j.judge.Grace.HasUnexaminedChange(&j.ns)
	}
	end := j.judge.Grace.End(all, j.now)
	if deadline.IsZero() || !end.After(deadline) || !end.After(j.now) {
		return
	}
	v.ExpiresAt, v.OverdueSince, v.Unapproved = ttl.ZeroIfEndless(end), deadline, all.Unapproved(unrecorded)
	if v.Grace = v.Reason == "" && !deadline.After(j.now); v.Grace {
		v.Recheck = v.ExpiresAt
	} else if deadline.After(j.now) {
		v.Recheck = ttl.EarlierOf(v.Recheck, deadline)
	}
}

// Postponed reports whether a wait puts the object off beyond OverdueSince, which for one that is not in Grace is yet to come.
func (v Verdict) Postponed() bool { return !v.OverdueSince.IsZero() }

// Deadline is ExpiresAt as it would be without grace.
func (v Verdict) Deadline() time.Time {
	if v.Postponed() {
		return v.OverdueSince
	}
	return v.ExpiresAt
}

// overdue is true if at most grace keeps the object.
func (v Verdict) overdue() bool { return v.State == Due || v.Grace }
