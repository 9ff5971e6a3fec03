package tracker

import (
	"math"
	"time"

	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// reporter makes verdicts visible: in the gauges, the count of expirations and Events.
type reporter struct {
	tracker   *Tracker
	warned    map[*entry]struct{} // those whose warnings may need to be sent again
	renewedAt time.Time
}

func newReporter(t *Tracker) *reporter { return &reporter{tracker: t, warned: map[*entry]struct{}{}} }

func (r *reporter) report(e *entry, v *verdict.Verdict) {
	t := r.tracker
	class, since := classify(e, v)
	e.show(class.packed())
	e.since = uint32(min(max(since, 0), math.MaxUint32))
	if !t.leader {
		return
	}
	if class.state == verdict.Due && !e.expired {
		e.expired = true
		e.partition.kind.metrics.Expired(e.partition.namespace, string(v.Outcome))
		if t.dryRun() {
			t.log.Info("dry run: would delete", VerdictFields(e.object, v)...)
		}
	}
	for _, warning := range v.Warnings {
		// A history limit is told to the scheduler rather than to each of its runs. Nothing is said where the TTL is
		// the administrator's, since a rule for the whole cluster is longer than the history of most CronJobs.
		switch {
		case warning.Reason != verdict.HistoryLimit:
			r.warn(e, warning)
		case v.Source != ttl.SourceNamespace && v.Source != ttl.SourceRule:
			t.teams.Notices.WarnScheduler(e.partition.namespace, e.object.Scheduler(), warning)
		}
	}
	r.warnOfOwners(e, 0)
}

func (r *reporter) warn(e *entry, warning marks.Warning) {
	r.tracker.options.Events.Raise(e.partition.kind.reference(e.object), warning, &e.ensureProgress().warnings, r.tracker.dryRun())
	if !e.gone {
		r.warned[e] = struct{}{}
	}
}

// warnOfOwners warns e, and each of its descendants, if it asks to outlive its topmost owner.
func (r *reporter) warnOfOwners(e *entry, depth int) {
	t := r.tracker
	if e.object.AsksToBeKept() {
		if top := t.judge.TopOwner(e.object, t.index.syncedObject); top != nil {
			owner := t.judge.Decide(t.caseOf(t.index.byUID.Get(top.UID())))
			if warning, found := t.judge.Decide(t.caseOf(e)).OwnerWarning(owner); found {
				r.warn(e, warning)
			}
		}
	}
	for child := range t.index.childrenOf[e.object.UID()].all {
		if depth < verdict.DeepestTree && child.object.SoleOwner() != "" && child.partition.synced() {
			r.warnOfOwners(child, depth+1)
		}
	}
}

// renewWarnings raises again those that still apply, if their Event is about to expire or was never sent.
// It looks once a minute, and yields.
func (r *reporter) renewWarnings(now time.Time) {
	if now.Sub(r.renewedAt).Abs() < time.Minute {
		return
	}
	r.renewedAt = now
	for e := range r.warned {
		if r.tracker.yield(2 * lookCost); !e.gone && e.progress.warnings.Due(now) {
			delete(r.warned, e)
			r.tracker.delay.ScheduleInBulk(e, now)
		}
	}
	r.tracker.teams.Notices.Renew(now)
}
