package policy

import (
	"fmt"
	"time"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// This file says when a scheduler's own history limit takes a run that ttlgc would keep.

// The reasons of the warnings about history limits.
const (
	HistoryLimit       = "HistoryLimit"       // is the same for all the like runs of one scheduler
	HoldNeedsAdmission = "HoldNeedsAdmission" // detaching cannot keep a held Job, and ttlgc cannot see whether admission does
)

// historyLimit returns how many runs of an outcome the object's scheduler keeps, if it can prune the object.
func (j warner) historyLimit(outcome kinds.Outcome) (limit int64, prunes bool) {
	if j.scheduler != nil && !j.run.detached {
		limit, prunes = j.scheduler.state.Limits[outcome]
	}
	return limit, prunes
}

// span is about how long a run stays if all the later ones end alike. It is forever if the schedule is unknown.
func (s *Scheduler) span(limit int64) Lifetime {
	period := s.state.Period
	if limit > 0 && (period == 0 || limit > int64(longestTTL/period)) {
		return forever
	}
	return Lifetime((time.Duration(limit) * period).Round(time.Second))
}

func (s *Scheduler) describeLimit(outcome kinds.Outcome, limit int64) string {
	switch span := s.span(limit); {
	case limit == 0:
		return fmt.Sprintf("keeps no %s runs", outcome)
	case span == forever:
		return fmt.Sprintf("keeps its newest %d %s", limit, plural(limit, string(outcome)+" run"))
	default:
		return fmt.Sprintf("keeps its newest %d %s, which can be as little as %s", limit, plural(limit, string(outcome)+" run"), span)
	}
}

// raiseLimit is the advice to do so. The extent is empty, or starts with a space.
func raiseLimit(kind *kinds.Scheduler, outcome kinds.Outcome, extent string) string {
	advice := "raise its " + kind.Limits[outcome].Field + extent
	if kind.EditCaution != "" {
		advice += ", and " + kind.EditCaution
	}
	return advice
}

func plural(count int64, noun string) string {
	if count == 1 {
		return noun
	}
	return noun + "s"
}

// historyLimitWarning is for a run that ttlgc would keep for longer than its scheduler will.
func (j warner) historyLimitWarning() (Warning, bool) {
	if j.heldAgainstCronJob() {
		return j.admissionWarning()
	}
	limit, prunes := j.historyLimit(j.outcome)
	if _, most := j.keepAtMost(); !prunes || !j.winner.valid() || j.keptByAHold() || most > 0 && int64(most) <= limit {
		return Warning{}, false
	}
	s, lifetime := j.scheduler, j.winner.lifetime
	needed, asked := int64(j.winner.ranked.keepLast()), fmt.Sprintf("keepLast, %d", j.winner.ranked.keepLast())
	ttl := fmt.Sprintf("their TTL of %s", lifetime)
	warning := func(asked, extent string) Warning {
		return warningf(HistoryLimit, "%s %s, whatever %s: %s",
			j.run, s.describeLimit(j.outcome, limit), asked, raiseLimit(s.Kind, j.outcome, extent))
	}
	switch period := Lifetime(s.state.Period); {
	case lifetime == forever, period == 0 && limit == 0 && lifetime > 0:
		return warning(ttl, ""), true
	case s.span(limit) >= lifetime:
	case s.Kind.Batch.Field != "": // its pace follows its load, and a number for the fastest would be absurd
		return warning(ttl, " to as many runs as can end in that time"), true
	default:
		needed, asked = max(needed, int64((lifetime+period-1)/period)), ttl
	}
	return warning(asked, fmt.Sprintf(" to at least %d", needed)), needed > limit
}

// admissionWarning is for a held Job that ttlgc does not detach, or not in time.
func (j warner) admissionWarning() (Warning, bool) {
	if j.run.detached || j.schedulerUnread() != "" {
		return Warning{}, false
	}
	warning := func(cause, remedy string) (Warning, bool) {
		return warningf(HoldNeedsAdmission, "%s, so it is ttlgc's admission policy that keeps this Job from the history limit; "+
			"where that policy is not installed, %s", cause, remedy), true
	}
	for _, outcome := range kinds.Outcomes() {
		if limit, prunes := j.historyLimit(outcome); prunes && limit == 0 && (j.outcome == "" || j.outcome == outcome) {
			return warning(fmt.Sprint(j.run, " ", j.scheduler.describeLimit(outcome, limit)), raiseLimit(j.run.Kind, outcome, ""))
		}
	}
	switch {
	case j.guards.ofAnApp:
		return warning("Argo CD would prune a detached Job that has an instance label", "raise the limit of "+j.run.String())
	case j.scheduler == nil: // it may not be read, or is not among the files
		return warning(j.run.String()+" is not known to ttlgc", "use `kubectl ttl hold --detach`")
	}
	return Warning{}, false
}

// heldInVain says how a history limit defeats a hold, or is empty.
func (j warner) heldInVain() string {
	if j.run.Kind == nil || j.run.detached || len(j.run.Kind.Limits) == 0 || !j.keptByAHold() || j.heldAgainstCronJob() ||
		j.schedulerUnread() != "" {
		return ""
	}
	detach := ""
	switch {
	case j.madeByCronJob():
		detach = "; a hold on the Job itself keeps it"
	case j.run.Kind.Label == "" && !j.guards.ofAnApp:
		detach = "; `kubectl ttl hold --detach` takes it out of that history"
	}
	if j.scheduler == nil { // it may not be read, or is not among the files
		return fmt.Sprintf("its %s's history limit will delete it despite the hold%s", j.run.Kind.Kind, detach)
	}
	for _, outcome := range kinds.Outcomes() {
		limit, prunes := j.historyLimit(outcome)
		switch {
		case !prunes, j.outcome != "" && j.outcome != outcome, limit > 0 && j.detachesOnceFinished():
			continue
		case limit == 0 && !j.madeByCronJob(): // the run is gone before anyone can detach it
			detach = ""
		}
		return fmt.Sprintf("%s %s, and its history limit will delete this one despite the hold: %s%s",
			j.run, j.scheduler.describeLimit(outcome, limit), raiseLimit(j.run.Kind, outcome, ""), detach)
	}
	return ""
}

// explainScheduler says what the object's scheduler can do to it, or is empty.
func (j Explainer) explainScheduler() string {
	warning, shortens := j.historyLimitWarning()
	limit, prunes := j.historyLimit(j.outcome)
	switch problem := j.heldInVain(); {
	case problem != "":
		return sentence(problem)
	case shortens:
		return sentence(warning.Message)
	case j.run.detached && j.keptByAHold(), j.heldAgainstCronJob(), j.detachesOnceFinished():
		return ""
	case prunes:
		return fmt.Sprintf("%s %s, and deletes the others itself.", j.run, j.scheduler.describeLimit(j.outcome, limit))
	case j.run.Kind != nil && j.scheduler == nil && !j.run.detached && len(j.run.Kind.Limits) > 0:
		return fmt.Sprintf("Its %s's history limit may delete it sooner.", j.run.Kind.Kind)
	}
	return ""
}
