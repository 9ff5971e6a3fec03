package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/edit"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// survey finds the marks that trip the guard other-cleaner, or will once their objects have finished.
type survey struct {
	judge        *verdict.Judge
	now          time.Time
	namespaces   map[string]*team.Namespace
	onNamespaces map[string][]marks.KeepMark
	marked       map[types.UID]*markedObject
	timed        int                     // It counts the runs whose only mark is a TTL of Tekton's pruners that needs no hold.
	owners       map[types.UID]types.UID // It has those of all the children, marked or not.
}

// markedObject has the hold for the mark that lasts longest.
type markedObject struct {
	edit.CarriedHold
	object *slim.Object
}

func newSurvey(judge *verdict.Judge, now time.Time) *survey {
	return &survey{
		judge: judge, now: now, namespaces: map[string]*team.Namespace{}, onNamespaces: map[string][]marks.KeepMark{},
		marked: map[types.UID]*markedObject{}, owners: map[types.UID]types.UID{},
	}
}

// read looks in one namespace, or with "" in all. It carries on past what it cannot read, and its error names that.
func (s *survey) read(ctx context.Context, conn *cluster.Connection, namespace string) error {
	var unseen []error
	var err error
	if namespace == "" {
		_, err = conn.Client.List(ctx, informers.Query{Resource: informers.Namespaces()}, s.noteNamespace)
	} else {
		var obj metav1.Object
		if obj, _, err = conn.Client.Get(ctx, informers.Namespaces(), "", namespace); err == nil {
			s.noteNamespace(obj)
		}
	}
	if err != nil {
		unseen = append(unseen, fmt.Errorf("the marks on Namespaces were not seen: %w", err))
	}
	for _, t := range conn.EveryKind(s.judge, namespace) {
		// The target's own query would leave out the Pods that still run.
		fields := informers.SelectFields(slim.Paths(s.judge.Config, t.Definition))
		query := informers.Query{Resource: t.API, Namespace: t.Namespace, Fields: fields}
		if _, err := conn.Client.List(ctx, query, func(obj metav1.Object) { s.note(t.NarrowTo(obj)) }); err != nil {
			unseen = append(unseen, fmt.Errorf("the marks on %s were not seen: %w", t.Definition.Resource, err))
		}
	}
	return errors.Join(unseen...)
}

func (s *survey) noteNamespace(obj metav1.Object) {
	s.namespaces[obj.GetName()] = team.SlimNamespace(obj)
	for _, mark := range marks.KeepMarksOfNamespace(obj) {
		if mark.Text += " on its Namespace"; mark.Guards {
			s.onNamespaces[obj.GetName()] = append(s.onNamespaces[obj.GetName()], mark)
		}
	}
}

// note expects the object's Namespace to have been noted.
func (s *survey) note(one cluster.Fetched) {
	owner := s.judge.GoverningOwner(one.Object)
	if owner != nil {
		s.owners[one.Object.GetUID()] = owner.UID
	}
	all := slices.DeleteFunc(marks.KeepMarksOf(one.Object), func(mark marks.KeepMark) bool { return !mark.Guards })
	if marks.NamespaceMarksCover(one.Definition.Resource) {
		all = append(all, s.onNamespaces[one.Namespace]...)
	}
	if len(all) == 0 {
		return
	}
	object := slim.Reduce(s.judge.Config, one.Definition, one.Object)
	if object.Terminating() || object.IsRunningPod() && object.Facts().Service {
		return
	}
	// Tekton's pruners give a TTL to every run, so it is an exception only where it puts off a deletion.
	judgement := s.judge.Decide(verdict.Case{Object: object, Namespace: s.namespaces[one.Namespace], Now: s.now})
	if owner != nil || object.FinishedAt().IsZero() || judgement.OtherCleanersMark() == "" {
		all = slices.DeleteFunc(all, marks.KeepMark.CountsFromFinish)
	}
	if len(all) == 0 {
		if owner == nil {
			s.timed++
		}
		return
	}
	end := func(mark marks.KeepMark) time.Time { return mark.End(object.FinishedAt()) }
	longest := slices.MaxFunc(all, func(a, b marks.KeepMark) int { return end(a).Compare(end(b)) })
	hold := edit.CarriedHold{Target: one.Target, UID: object.UID(), Mark: longest.Text, Until: end(longest)}
	s.marked[object.UID()] = &markedObject{hold, object}
}

// proposal is what a survey comes to.
type proposal struct {
	holds  []edit.CarriedHold
	notes  map[string]int // It counts the objects of which each is true.
	advice []string
}

func (s *survey) proposal() proposal {
	p := proposal{notes: map[string]int{}}
	if s.timed > 0 {
		p.notes["not held for the TTL that Tekton's pruners give every run; the guard other-cleaner heeds it until it ends"] = s.timed
	}
	for _, one := range s.marked {
		facts := one.object.Facts()
		switch {
		case !one.Until.After(s.now), facts.Guards.Lifted&marks.GuardOtherCleaner != 0, s.isCopy(one):
		case s.judge.Excludes(one.Namespace):
			p.notes["not held, since ttlgc leaves the namespace alone"]++
		case !one.AddsTo(facts.Holds):
			p.notes["already held for as long as the mark asks"]++
		default:
			p.holds = append(p.holds, one.CarriedHold)
			if facts.TTL.Present || facts.Native.Field.Set {
				p.notes["the hold also comes before the object's own TTL, which the mark did not"]++
			}
			if by := one.object.Scheduler(); by.Kind != nil {
				p.notes[fmt.Sprintf("made by %s in %s, whose later runs get no hold: annotate it %s in place of the mark",
					by, one.Namespace, marks.TTLAnnotation)]++
			}
		}
	}
	slices.SortFunc(p.holds, func(a, b edit.CarriedHold) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Definition.Resource, b.Definition.Resource),
			cmp.Compare(a.Name, b.Name))
	})
	for _, name := range slices.Sorted(maps.Keys(s.onNamespaces)) {
		if !s.judge.Excludes(name) {
			p.advice = append(p.advice, fmt.Sprintf("Namespace %s is not held, since its mark is only about Tekton's runs. The guard "+
				"other-cleaner heeds it for later runs too. Before you remove the mark, give them a TTL by a rule or a policy.", name))
		}
	}
	return p
}

// isCopy is true for a child with the same mark as one of its owners, as Tekton and a Pod's template make them. The owner's hold will do.
func (s *survey) isCopy(child *markedObject) bool {
	uid := child.object.UID()
	for range verdict.DeepestTree {
		if uid = s.owners[uid]; s.marked[uid] != nil && s.marked[uid] != child && s.marked[uid].Mark == child.Mark {
			return true
		}
	}
	return false
}
