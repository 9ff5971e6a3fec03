package snapshot

import (
	"context"
	"slices"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/team"
)

// IsRunOf returns a test for the runs of one scheduler.
func IsRunOf(f cluster.Fetched) func(*Subject) bool {
	scheduler := team.SlimScheduler(f.Scheduler, f.Object)
	return func(one *Subject) bool { return one.Object.Namespace() == f.Namespace && one.Object.IsRunOf(scheduler) }
}

// runsOf returns the runs of some schedulers, ranked among all the others of their kind.
func (s *Snapshot) runsOf(ctx context.Context, eval *Evaluator, schedulers []cluster.Fetched) ([]*Subject, error) {
	var targets []cluster.Target
	var tests []func(*Subject) bool
	for _, scheduler := range schedulers {
		t, err := s.conn.RunsTarget(eval.Judge, scheduler)
		if err != nil {
			return nil, err
		}
		targets, tests = append(targets, t), append(tests, IsRunOf(scheduler))
	}
	subjects, err := s.ScanSubjects(ctx, eval, targets)
	return slices.DeleteFunc(subjects, func(one *Subject) bool {
		return !slices.ContainsFunc(tests, func(made func(*Subject) bool) bool { return made(one) })
	}), err
}

// SubjectsOrRuns prepares verdicts on a few objects, among which a scheduler stands for its runs. The runs come last.
func (s *Snapshot) SubjectsOrRuns(ctx context.Context, eval *Evaluator, objects []cluster.Fetched) ([]*Subject, error) {
	workloads, schedulers := cluster.SplitSchedulers(objects)
	subjects, err := s.subjectsOf(ctx, eval, workloads)
	if err != nil {
		return nil, err
	}
	runs, err := s.runsOf(ctx, eval, schedulers)
	return append(subjects, runs...), err
}
