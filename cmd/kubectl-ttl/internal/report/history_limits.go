package report

import (
	"cmp"
	"slices"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// pruning says whether a scheduler's history limit takes a run.
type pruning int8

const (
	notPruned pruning = iota
	prunedAfterAYear
	pruned
)

// pruningOf is for a run that so many newer ones follow under the same limit. It takes every run to come to end as this one did,
// which gives the earliest time.
func pruningOf(state kinds.SchedulerState, limit, newer int64) pruning {
	switch toCome := limit - newer; {
	case toCome <= 0: // Even a suspended scheduler prunes down to its limit.
		return pruned
	case state.Halted:
		return notPruned
	case state.Period > 0 && toCome-1 > int64(365*ttl.Day/state.Period): // The next run may start at any moment.
		return prunedAfterAYear
	}
	return pruned
}

// applyHistoryLimits sets the pruning of each finished run of a scheduler.
func (s *survey) applyHistoryLimits() {
	type history struct {
		scheduler *team.Scheduler
		field     string // Two outcomes may share a limit.
	}
	histories := map[history][]*object{}
	for _, one := range s.census.objects {
		if one.Scheduler().Kind == nil || one.Parent().Detached || one.Terminating() {
			continue
		}
		scheduler := s.snap.Rules.In(one.Namespace()).Scheduler(one.Scheduler())
		if !one.IsRunOf(scheduler) {
			continue
		}
		if _, prunes := scheduler.State.Limits[one.Outcome()]; prunes {
			key := history{scheduler, scheduler.Kind.Limits[one.Outcome()].Field}
			histories[key] = append(histories[key], one)
		}
	}
	for key, runs := range histories {
		slices.SortFunc(runs, func(a, b *object) int {
			return cmp.Or(cmp.Compare(b.FinishedMicros, a.FinishedMicros), cmp.Compare(b.Name(), a.Name()))
		})
		for newer, run := range runs {
			run.pruning = pruningOf(key.scheduler.State, key.scheduler.State.Limits[run.Outcome()], int64(newer))
		}
	}
}
