package verdict

import (
	"fmt"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// This file says when a scheduler's own history limit takes a run that ttlgc would keep.

// The reasons of the warnings about history limits.
const (
	HistoryLimit       = "HistoryLimit"       // is the same for all the like runs of one scheduler
	HoldNeedsAdmission = "HoldNeedsAdmission" // detaching cannot keep a held Job, and ttlgc cannot see whether admission does
)

// historyLimit returns how many runs of an outcome the object's scheduler keeps, if it can prune the object.
func (j warner) historyLimit(outcome kinds.Outcome) (limit int64, prunes bool) {
	if j.scheduler != nil && !j.run.Detached {
		limit, prunes = j.scheduler.State.Limits[outcome]
	}
	return limit, prunes
}

// historyLimitWarning is for a run that ttlgc would keep for longer than its scheduler will.
func (j warner) historyLimitWarning() (marks.Warning, bool) {
	if j.heldAgainstCronJob() {
		return j.admissionWarning()
	}
	limit, prunes := j.historyLimit(j.Outcome)
	if _, most := j.keepAtMost(); !prunes || !j.winner.valid() || j.keptByAHold() || most > 0 && int64(most) <= limit {
		return marks.Warning{}, false
	}
	s, lifetime := j.scheduler, j.winner.lifetime
	needed, asked := int64(j.winner.ranked.keepLast()), fmt.Sprintf("keepLast, %d", j.winner.ranked.keepLast())
	value := fmt.Sprintf("their TTL of %s", lifetime)
	warning := func(asked, extent string) marks.Warning {
		return marks.Warningf(HistoryLimit, "%s %s, whatever %s: %s",
			j.run, s.DescribeLimit(j.Outcome, limit), asked, team.RaiseLimit(s.Kind, j.Outcome, extent))
	}
	switch period := ttl.Lifetime(s.State.Period); {
	case lifetime == ttl.Forever, period == 0 && limit == 0 && lifetime > 0:
		return warning(value, ""), true
	case s.Span(limit) >= lifetime:
	case s.Kind.Batch.Field != "": // its pace follows its load, and a number for the fastest would be absurd
		return warning(value, " to as many runs as can end in that time"), true
	default:
		needed, asked = max(needed, int64((lifetime+period-1)/period)), value
	}
	return warning(asked, fmt.Sprintf(" to at least %d", needed)), needed > limit
}

// admissionWarning is for a held Job that ttlgc does not detach, or not in time.
func (j warner) admissionWarning() (marks.Warning, bool) {
	if j.run.Detached || j.schedulerUnread() != "" {
		return marks.Warning{}, false
	}
	warning := func(cause, remedy string) (marks.Warning, bool) {
		return marks.Warningf(HoldNeedsAdmission, "%s, so it is ttlgc's admission policy that keeps this Job from the history limit; "+
			"where that policy is not installed, %s", cause, remedy), true
	}
	for _, outcome := range kinds.Outcomes() {
		if limit, prunes := j.historyLimit(outcome); prunes && limit == 0 && (j.Outcome == "" || j.Outcome == outcome) {
			return warning(fmt.Sprint(j.run, " ", j.scheduler.DescribeLimit(outcome, limit)), team.RaiseLimit(j.run.Kind, outcome, ""))
		}
	}
	switch {
	case j.Guards.OfAnApp:
		return warning("Argo CD would prune a detached Job that has an instance label", "raise the limit of "+j.run.String())
	case j.scheduler == nil: // it may not be read, or is not among the files
		return warning(j.run.String()+" is not known to ttlgc", "use `kubectl ttl hold --detach`")
	}
	return marks.Warning{}, false
}

// holdDefeatedByLimit says how a history limit defeats a hold, or is empty.
func (j warner) holdDefeatedByLimit() string {
	if j.run.Kind == nil || j.run.Detached || len(j.run.Kind.Limits) == 0 || !j.keptByAHold() || j.heldAgainstCronJob() ||
		j.schedulerUnread() != "" {
		return ""
	}
	detach := ""
	switch {
	case j.madeByCronJob():
		detach = "; a hold on the Job itself keeps it"
	case j.run.Kind.Label == "" && !j.Guards.OfAnApp:
		detach = "; `kubectl ttl hold --detach` takes it out of that history"
	}
	if j.scheduler == nil { // it may not be read, or is not among the files
		return fmt.Sprintf("its %s's history limit will delete it despite the hold%s", j.run.Kind.Kind, detach)
	}
	for _, outcome := range kinds.Outcomes() {
		limit, prunes := j.historyLimit(outcome)
		switch {
		case !prunes, j.Outcome != "" && j.Outcome != outcome, limit > 0 && j.detachesOnceFinished():
			continue
		case limit == 0 && !j.madeByCronJob(): // the run is gone before anyone can detach it
			detach = ""
		}
		return fmt.Sprintf("%s %s, and its history limit will delete this one despite the hold: %s%s",
			j.run, j.scheduler.DescribeLimit(outcome, limit), team.RaiseLimit(j.run.Kind, outcome, ""), detach)
	}
	return ""
}
