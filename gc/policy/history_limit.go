package policy

import (
	"fmt"
	"time"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// This file says when a scheduler's own history limit takes a run that ttlgc would keep.

// HistoryLimit is the reason of a warning that is the same for all the like runs of one scheduler.
const HistoryLimit = "HistoryLimit"

// historyLimit returns how many runs of an outcome the object's scheduler keeps, if it can prune the object.
func (j *judgement) historyLimit(outcome kinds.Outcome) (limit int64, prunes bool) {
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
	return Lifetime(time.Duration(limit) * period)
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

func plural(count int64, noun string) string {
	if count == 1 {
		return noun
	}
	return noun + "s"
}

// historyLimitWarning is for a run that a TTL or keepLast would keep for longer than its scheduler will.
func (j *judgement) historyLimitWarning() (Warning, bool) {
	limit, prunes := j.historyLimit(j.outcome)
	if _, most := j.keepAtMost(); !prunes || !j.winner.valid() || j.held() || most > 0 && int64(most) <= limit {
		return Warning{}, false
	}
	s, lifetime := j.scheduler, j.winner.lifetime
	needed, asked := int64(j.winner.ranked.keepLast()), fmt.Sprintf("keepLast, %d", j.winner.ranked.keepLast())
	switch period := Lifetime(s.state.Period); {
	case lifetime == forever, period == 0 && limit == 0 && lifetime > 0:
		return warningf(HistoryLimit, "%s %s, whatever their TTL of %s: raise its %s",
			j.run, s.describeLimit(j.outcome, limit), lifetime, s.Kind.Limits[j.outcome].Field), true
	case s.span(limit) < lifetime:
		needed, asked = max(needed, int64((lifetime+period-1)/period)), fmt.Sprintf("their TTL of %s", lifetime)
	}
	return warningf(HistoryLimit, "%s %s, whatever %s: raise its %s to at least %d",
		j.run, s.describeLimit(j.outcome, limit), asked, s.Kind.Limits[j.outcome].Field, needed), needed > limit
}

// heldInVain says how a history limit defeats a hold, or is empty.
func (j *judgement) heldInVain() string {
	if j.run.Kind == nil || j.run.detached || len(j.run.Kind.Limits) == 0 || !j.held() || j.schedulerUnread() != "" {
		return ""
	}
	detach := ""
	if j.run.Kind.Label == "" {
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
		case limit == 0:
			detach = ""
		case j.run.Kind.Resource == cronJobResource:
			detach = "; a hold on the Job itself takes it out of that history"
		}
		return fmt.Sprintf("%s %s, and its history limit will delete this one despite the hold: raise its %s%s",
			j.run, j.scheduler.describeLimit(outcome, limit), j.run.Kind.Limits[outcome].Field, detach)
	}
	return ""
}

// explainScheduler says what the object's scheduler can do to it, or is empty.
func (j *judgement) explainScheduler() string {
	warning, shortens := j.historyLimitWarning()
	limit, prunes := j.historyLimit(j.outcome)
	switch problem := j.heldInVain(); {
	case problem != "":
		return sentence(problem)
	case j.run.detached && j.held(), j.detachesOnceFinished():
		return ""
	case shortens:
		return sentence(warning.Message)
	case prunes:
		return fmt.Sprintf("%s %s, and deletes the others itself.", j.run, j.scheduler.describeLimit(j.outcome, limit))
	case j.run.Kind != nil && j.scheduler == nil && !j.run.detached && len(j.run.Kind.Limits) > 0:
		return fmt.Sprintf("Its %s's history limit may delete it sooner.", j.run.Kind.Kind)
	}
	return ""
}
