package verdict

import (
	"time"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// longestWaitToBeCounted is from a run's finish. It keeps a scheduler whose controller is gone from keeping runs for good.
const longestWaitToBeCounted = ttl.Lifetime(5 * time.Minute)

func (j *inputs) madeByCronJob() bool {
	return j.run.Kind != nil && j.run.Kind.Resource == kinds.CronJobResource
}

// schedulerUnread says why the run's scheduler could not be read, or is empty.
func (j *inputs) schedulerUnread() string {
	if j.run.Kind == nil {
		return ""
	}
	return j.ns.Rules.Unread[j.run.Kind.Resource]
}

// schedulerAsksForMore reports whether the scheduler's TTL is longer than another controller's. An invalid one is.
func (j *inputs) schedulerAsksForMore(outcome kinds.Outcome, competing ttl.Value) bool {
	theirs := competing.Of(outcome)
	return theirs.Set && j.scheduler.HasTTL() && (j.scheduler.TTL.Problem != "" || j.scheduler.TTL.Value.Of(outcome).Value > theirs.Value)
}

// uncountedUntil is how long the run waits for its scheduler to see it finish, or zero if it need not.
func (j *inputs) uncountedUntil() time.Time {
	mayBeActive := j.schedulerUnread() != "" && j.run.Kind.Active != ""
	if j.finishedAt.IsZero() || !mayBeActive && !j.scheduler.IsActive(j.uid) {
		return time.Time{}
	}
	return j.after(longestWaitToBeCounted)
}
