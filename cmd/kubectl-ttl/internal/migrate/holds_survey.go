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
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// survey finds the marks that trip the guard other-cleaner, or will once their objects have finished.
type survey struct {
	judge        *verdict.Judge
	now          time.Time
	onNamespaces map[string][]marks.KeepMark
	marked       map[types.UID]*markedObject
	owners       map[types.UID]types.UID // It has those of all the children, marked or not.
}

// markedObject has the hold for the mark that lasts longest. Its Until is zero while that depends on a finish which is yet to come.
type markedObject struct {
	edit.CarriedHold
	object *slim.Object
}

func newSurvey(judge *verdict.Judge, now time.Time) *survey {
	return &survey{judge, now, map[string][]marks.KeepMark{}, map[types.UID]*markedObject{}, map[types.UID]types.UID{}}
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
		query := informers.Query{Resource: t.API, Namespace: t.Namespace}
		if _, err := conn.Client.List(ctx, query, func(obj metav1.Object) { s.note(t.NarrowTo(obj)) }); err != nil {
			unseen = append(unseen, fmt.Errorf("the marks on %s were not seen: %w", t.Definition.Resource, err))
		}
	}
	return errors.Join(unseen...)
}

func (s *survey) noteNamespace(obj metav1.Object) {
	for _, mark := range marks.KeepMarksOfNamespace(obj) {
		if mark.Text += " on its Namespace"; mark.Guards {
			s.onNamespaces[obj.GetName()] = append(s.onNamespaces[obj.GetName()], mark)
		}
	}
}

// note expects the object's Namespace to have been noted.
func (s *survey) note(one cluster.Fetched) {
	if owner := s.judge.GoverningOwner(one.Object); owner != nil {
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
	// An end that is not known yet may be later than any that is, though not later than never.
	rank := func(mark marks.KeepMark) time.Time {
		return cmp.Or(mark.End(object.FinishedAt()), ttl.EndOfTime.Add(-time.Second))
	}
	longest := slices.MaxFunc(all, func(a, b marks.KeepMark) int { return rank(a).Compare(rank(b)) })
	hold := edit.CarriedHold{Target: one.Target, UID: object.UID, Mark: longest.Text, Until: longest.End(object.FinishedAt())}
	s.marked[object.UID] = &markedObject{hold, object}
}

// proposal is what a survey comes to.
type proposal struct {
	holds  []edit.CarriedHold
	notes  map[string]int // It counts the objects of which each is true.
	advice []string
}

func (s *survey) proposal() proposal {
	p := proposal{notes: map[string]int{}}
	for _, one := range s.marked {
		facts := one.object.Facts()
		switch {
		case !one.Until.IsZero() && !one.Until.After(s.now), facts.Guards.Lifted&marks.GuardOtherCleaner != 0, s.isCopy(one):
		case s.judge.Excludes(one.Namespace):
			p.notes["not held, since ttlgc leaves the namespace alone"]++
		case facts.Holds.WellSpelt().Indefinite() || !one.Until.IsZero() && !one.Until.After(facts.Holds.Until):
			p.notes["already held for as long as the mark asks"]++
		case one.Until.IsZero():
			p.notes["not held, since the mark counts from a finish that is yet to come; the guard other-cleaner heeds it then"]++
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
				"other-cleaner keeps the later ones. Before you remove the mark, give them a TTL by a rule or a RetentionPolicy.", name))
		}
	}
	return p
}

// isCopy is true for a child with the same mark as one of its owners, as Tekton and a Pod's template make them. The owner's hold will do.
func (s *survey) isCopy(child *markedObject) bool {
	uid := child.object.UID
	for range verdict.DeepestTree {
		if uid = s.owners[uid]; s.marked[uid] != nil && s.marked[uid] != child && s.marked[uid].Mark == child.Mark {
			return true
		}
	}
	return false
}
