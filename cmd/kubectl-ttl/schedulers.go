package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

func (s *invocation) resolveScheduler(config *verdict.Judge, scheduler *kinds.Scheduler) (servedKind, error) {
	api, served, err := s.served.Find(scheduler.Resource, scheduler.Versions...)
	switch {
	case !slices.Contains(config.Schedulers(), scheduler):
		err = fmt.Errorf("ttlgc does not watch their runs: the config's resources leave out %s", scheduler.Runs)
	case s.facts.disregards(scheduler):
		err = errors.New("the ttlgc daemon has no right to read them, by its omitRights, so their annotations have no effect")
	case err == nil && !served:
		err = errNotServed
	}
	if err != nil {
		return servedKind{}, fmt.Errorf("%s: %w", scheduler.Resource, err)
	}
	return servedKind{api: api, scheduler: scheduler}, nil
}

// runsTarget is all the objects among which a scheduler's runs are.
func (s *invocation) runsTarget(config *verdict.Judge, scheduler found) (target, error) {
	kind, err := s.serve(config.Kinds(), scheduler.scheduler.Runs)
	if err != nil {
		return target{}, fmt.Errorf("%s: %w", scheduler.scheduler.Runs, err)
	}
	return target{servedKind: kind, namespace: scheduler.namespace}, nil
}

func (f found) madeRun() func(*subject) bool {
	scheduler := team.SlimScheduler(f.scheduler, f.obj)
	return func(one *subject) bool { return one.record.Namespace() == f.namespace && one.record.IsRunOf(scheduler) }
}

// runsOf returns the runs of some schedulers, ranked among all the others of their kind.
func (s *invocation) runsOf(ctx context.Context, j *judge, schedulers []found) ([]*subject, error) {
	var targets []target
	var tests []func(*subject) bool
	for _, scheduler := range schedulers {
		t, err := s.runsTarget(j.config, scheduler)
		if err != nil {
			return nil, err
		}
		targets, tests = append(targets, t), append(tests, scheduler.madeRun())
	}
	subjects, err := s.surveySubjects(ctx, j, targets)
	return slices.DeleteFunc(subjects, func(one *subject) bool {
		return !slices.ContainsFunc(tests, func(made func(*subject) bool) bool { return made(one) })
	}), err
}

// subjectsOrRuns is subjectsOf for objects among which there may be schedulers. Their runs come last.
func (s *invocation) subjectsOrRuns(ctx context.Context, j *judge, objects []found) ([]*subject, error) {
	workloads, schedulers := splitSchedulers(objects)
	subjects, err := s.subjectsOf(ctx, j, workloads)
	if err != nil {
		return nil, err
	}
	runs, err := s.runsOf(ctx, j, schedulers)
	return append(subjects, runs...), err
}

func splitSchedulers(objects []found) (others, schedulers []found) {
	for _, one := range objects {
		if one.scheduler != nil {
			schedulers = append(schedulers, one)
		} else {
			others = append(others, one)
		}
	}
	return others, schedulers
}

// copiesOf finds the runs that carry a copy of an annotation which an edit changes on their scheduler, and
// edits them likewise. A copy counts as the run's own, so it would outlast the change. It takes the scheduler as it was.
func (s *invocation) copiesOf(ctx context.Context, j *judge, e edit, scheduler found) (copies []pendingEdit, err error) {
	if scheduler.scheduler == nil || !scheduler.scheduler.CopiesAnnotations || !e.carriedBy(scheduler.obj) {
		return nil, nil
	}
	runs, err := s.runsTarget(j.config, scheduler)
	if err != nil {
		return nil, err
	}
	query := informers.Query{Resource: runs.api, Namespace: runs.namespace, LabelSelector: scheduler.scheduler.Label + "=" + scheduler.name}
	_, err = s.client.List(ctx, query, func(obj metav1.Object) {
		if changes := e.onCopies(scheduler.obj, obj); len(changes) > 0 {
			one := found{runs, obj}
			one.name = obj.GetName()
			before := j.subject(one.servedKind, obj, true)
			annotate(obj, changes)
			copies = append(copies, pendingEdit{one, before, metadataPatch{UID: obj.GetUID(), Annotations: changes}})
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing the runs of %s, which carry copies of its annotations: %w", scheduler.target, err)
	}
	return copies, nil
}

// onCopies returns the part of the edit for which a run has its scheduler's old values.
func (e edit) onCopies(scheduler, run metav1.Object) map[string]*string {
	changes := map[string]*string{}
	for key, value := range e.annotations {
		old, had := scheduler.GetAnnotations()[key]
		if copied, has := run.GetAnnotations()[key]; had && has && copied == old {
			changes[key] = value
		}
	}
	return changes
}

// warnOfHistoryLimits says once for each scheduler that the expiry shown for its runs will not be reached.
func (s *invocation) warnOfHistoryLimits(j *judge, subjects []*subject) {
	const shown = 5
	var messages []string
	seen := map[string]bool{}
	for _, one := range subjects {
		if one.record.Scheduler().Kind == nil {
			continue
		}
		for _, warning := range j.verdict(one).Warnings {
			if message := fmt.Sprintf("in %s, %s", one.record.Namespace(), warning.Message); warning.Reason == verdict.HistoryLimit &&
				!seen[message] {
				seen[message], messages = true, append(messages, message)
			}
		}
	}
	slices.Sort(messages)
	for _, message := range messages[:min(shown, len(messages))] {
		s.warnf("%s", message)
	}
	if len(messages) > shown {
		s.warnf("the same goes for %s; -o yaml has them all", count(len(messages)-shown, "more history limit"))
	}
}
