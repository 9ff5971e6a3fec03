package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// subject is an object reduced to what its verdict needs.
type subject struct {
	kind      *servedKind
	record    *slim.Object
	namespace *team.Namespace
	rank      ranking.Rank
	cascade   verdict.Cascade
	topOwner  *subject // of a child that asks to be kept, if it was read
	selected  bool     // asked for, rather than read only to rank others against
}

func (one *subject) String() string { return displayName(one.kind.api, one.record.Name) }

// judge takes verdicts under one config at one time.
type judge struct {
	config *verdict.Judge
	now    time.Time
	// settings are those that have been read, or a copy with a change that is being tried.
	settings *teamSettings
	// doubtsOwners warns a child that asks to be kept even where its owner was not read.
	doubtsOwners bool
	// skipsDependents spares a hold, which is urgent, the lists of all that its objects may own.
	skipsDependents bool
	dependents      dependents
	unfollowed      verdict.Unfollowed
	kinds           map[servedKind]*servedKind // so that subjects share them
}

func (s *invocation) judge(config *verdict.Judge) *judge {
	return &judge{config: config, now: s.now, settings: s.settings, dependents: newDependents(), kinds: map[servedKind]*servedKind{}}
}

func (j *judge) subject(kind servedKind, obj metav1.Object, selected bool) *subject {
	if j.kinds[kind] == nil {
		j.kinds[kind] = new(kind)
	}
	record := slim.KeepLabels(
		j.config.Config,
		slim.Reduce(j.config.Config, kind.definition, obj),
		obj,
		j.settings.byNamespace[obj.GetNamespace()],
	)
	j.dependents.add(record)
	return &subject{kind: j.kinds[kind], record: record, selected: selected}
}

// rank gives each subject its Namespace, with the settings in it, its rank in its groups, and its cascade.
func (j *judge) rank(subjects []*subject, namespaces map[string]*team.Namespace) {
	rankings, places := ranking.Rankings{}, make([]*ranking.Slot, len(subjects))
	filled := map[string]*team.Namespace{}
	known := j.dependents.byOwner(func(name string) *team.Namespace {
		if filled[name] == nil {
			filled[name] = namespaces[name].With(j.settings.in(name))
		}
		return filled[name]
	})
	for i, one := range subjects {
		one.namespace, one.cascade = known.Namespace(one.record.Namespace()), j.config.CascadeOf(one.record, known, j.unfollowed)
		places[i], _ = rankings.Add(one.record, j.groups(one))
	}
	for i, one := range subjects {
		one.rank = places[i].Rank(one.record)
	}
	j.linkOwners(subjects)
}

func (j *judge) groups(one *subject) ranking.Groups {
	return j.config.GroupsOf(one.record, one.namespace)
}

func (j *judge) judgement(one *subject) *verdict.Judgement {
	return j.config.Decide(verdict.Case{Object: one.record, Namespace: one.namespace, Rank: one.rank, Cascade: one.cascade, Now: j.now})
}

func (j *judge) verdict(one *subject) verdict.Verdict {
	v := j.judgement(one).Verdict()
	if warning, doomed := j.ownerWarning(one); doomed {
		v.Warnings = append(v.Warnings, warning)
	}
	return v
}

func (j *judge) ownerWarning(one *subject) (marks.Warning, bool) {
	switch owner := one.topOwner; {
	case owner != nil:
		return j.judgement(one).OwnerWarning(j.judgement(owner))
	case j.doubtsOwners && j.config.GoesWithOwner(one.record, one.namespace):
		return j.judgement(one).OwnerWarning(nil)
	}
	return marks.Warning{}, false
}

func (j *judge) summary(one *subject) string {
	return j.judgement(one).Explainer().Summary()
}

// parkingUnderWay says how many of the subjects Kubernetes can still delete by their own TTL, or is empty.
func (j *judge) parkingUnderWay(subjects []*subject) string {
	var deadlines []time.Time
	for _, one := range subjects {
		if v := j.verdict(one); v.Edit == verdict.Park {
			deadlines = append(deadlines, v.ParkBy)
		}
	}
	if len(deadlines) == 0 {
		return ""
	}
	return fmt.Sprintf("spec.ttlSecondsAfterFinished still applies to %s until the ttlgc daemon has parked it, "+
		"which it does soonest first; "+
		"the first can fire %s. `kubectl ttl list` warns for as long as a held one is not parked",
		count(len(deadlines), "object"), j.when(slices.MinFunc(deadlines, time.Time.Compare)))
}

// subjectsOf prepares verdicts on a few objects.
func (s *invocation) subjectsOf(ctx context.Context, j *judge, objects []found) ([]*subject, error) {
	owners := s.fetchOwners(ctx, j, objects, (*slim.Object).AsksToBeKept)
	subjects, _, err := s.subjectsAndSiblings(ctx, j, slices.Concat(objects, owners))
	return subjects[:len(objects)], err
}

// subjectsAndSiblings ranks objects among the others of their kind, which it lists only if a count applies.
func (s *invocation) subjectsAndSiblings(ctx context.Context, j *judge, objects []found) (subjects, siblings []*subject, err error) {
	own := map[objectName]bool{}
	for _, one := range objects {
		subjects = append(subjects, j.subject(one.servedKind, one.obj, true))
		own[objectName{one.definition.Resource, one.namespace, one.name}] = true
	}
	s.readNamespaces(ctx, subjects)
	var grouped []target
	for i, one := range subjects {
		if name := one.record.Namespace(); j.config.GroupsOf(one.record, s.namespaces[name].With(j.settings.in(name))).Any() {
			grouped = append(grouped, objects[i].target)
		}
	}
	err = s.survey(ctx, j.config, grouped, func(t target, obj metav1.Object) {
		if !own[objectName{t.definition.Resource, obj.GetNamespace(), obj.GetName()}] {
			siblings = append(siblings, j.subject(t.servedKind, obj, false))
		}
	})
	s.readDependents(ctx, j, subjects, grouped)
	j.rank(slices.Concat(subjects, siblings), s.namespaces)
	return subjects, siblings, err
}

func sortSubjects(subjects []*subject) {
	slices.SortStableFunc(subjects, func(a, b *subject) int {
		return cmp.Or(
			cmp.Compare(a.record.Namespace(), b.record.Namespace()),
			cmp.Compare(a.kind.definition.Resource, b.kind.definition.Resource),
			cmp.Compare(a.record.Name, b.record.Name))
	})
}
