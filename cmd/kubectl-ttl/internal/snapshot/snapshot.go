// Package snapshot loads what verdicts rest on, and takes them with the daemon's own code. A Snapshot reads from the cluster, and an
// Evaluator judges what it has been shown.
package snapshot

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// Snapshot reads what verdicts rest on: objects, their Namespaces, policies, schedulers and dependents.
// It reads each Namespace and each namespace's rules only once, so that all the verdicts of one command agree.
type Snapshot struct {
	// Namespaces has nil for a Namespace that could not be read.
	Namespaces map[string]*team.Namespace
	Rules      *TeamRules
	// OnNamespace, if it is set, is shown each Namespace that is read, before that is reduced.
	OnNamespace func(metav1.Object)

	judges  []*verdict.Judge // those of its evaluators
	pruners *pruners
	streams *cli.Streams
	conn    *cluster.Connection
}

// New returns a snapshot that has read nothing yet.
func New(streams *cli.Streams, conn *cluster.Connection) *Snapshot {
	return &Snapshot{
		Namespaces: map[string]*team.Namespace{}, Rules: newTeamRules(), streams: streams, conn: conn,
		pruners: &pruners{byNamespace: map[string]map[string]string{}},
	}
}

// NewPreview returns a snapshot for trying out a change. What cannot be read keeps nothing in it: such doubt ends without notice,
// so it must not make a change look harmless.
func NewPreview(streams *cli.Streams, conn *cluster.Connection) *Snapshot {
	s := New(streams, conn)
	s.Rules.foreseeing = true
	return s
}

// NewEvaluator returns an evaluator that shares the snapshot's rules, and sees those that are read later too.
func (s *Snapshot) NewEvaluator(judge *verdict.Judge) *Evaluator {
	s.judges = append(s.judges, judge)
	return &Evaluator{
		Judge: judge, Now: s.conn.Now, Rules: s.Rules, pruners: s.pruners,
		dependents: newDependents(), kinds: map[cluster.ServedKind]*cluster.ServedKind{},
	}
}

// Fetch reads the targets' objects: each one that is named, and otherwise all that match the label selector.
func (s *Snapshot) Fetch(ctx context.Context, judge *verdict.Judge, targets []cluster.Target, selector string) ([]cluster.Fetched, error) {
	s.ReadRules(ctx, judge, targets)
	var all []cluster.Fetched
	var skipped skippedKinds
	for _, t := range targets {
		keep := func(obj metav1.Object) { all = append(all, t.NarrowTo(obj)) }
		if t.Name == "" {
			query := informers.Query{Resource: t.API, Namespace: t.Namespace, LabelSelector: selector, Fields: s.FieldsOf(t, judge)}
			_, err := s.conn.Client.List(ctx, query, keep)
			if err := skipped.skipIfForbidden(t, err); err != nil {
				return nil, err
			}
			continue
		}
		obj, _, err := s.conn.Client.Get(ctx, t.API, t.Namespace, t.Name)
		if err != nil {
			return nil, err
		}
		keep(obj)
	}
	if err := skipped.report(s.streams, len(targets)); err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("no objects match %q", selector)
	}
	return all, nil
}

// subjectsOf prepares verdicts on a few objects.
func (s *Snapshot) subjectsOf(ctx context.Context, eval *Evaluator, objects []cluster.Fetched) ([]*Subject, error) {
	owners := s.FetchOwners(ctx, eval, objects, (*slim.Object).AsksToBeKept)
	subjects, _, err := s.SubjectsAndSiblings(ctx, eval, slices.Concat(objects, owners))
	return subjects[:len(objects)], err
}

// SubjectsAndSiblings ranks objects among the others of their kind, which it lists only if a count applies.
func (s *Snapshot) SubjectsAndSiblings(ctx context.Context, eval *Evaluator,
	objects []cluster.Fetched) (subjects, siblings []*Subject, err error) {
	own := map[objectName]bool{}
	for _, one := range objects {
		subjects = append(subjects, eval.Reduce(one.ServedKind, one.Object, true))
		own[objectName{one.Definition.Resource, one.Namespace, one.Name}] = true
	}
	s.ReadNamespaces(ctx, subjects)
	var grouped []cluster.Target
	for i, one := range subjects {
		if name := one.Object.Namespace(); eval.Judge.GroupsOf(one.Object, s.Namespaces[name].With(eval.Rules.In(name))).Any() {
			grouped = append(grouped, objects[i].Target)
		}
	}
	err = s.Scan(ctx, eval.Judge, grouped, func(t cluster.Target, obj metav1.Object) {
		if !own[objectName{t.Definition.Resource, obj.GetNamespace(), obj.GetName()}] {
			siblings = append(siblings, eval.Reduce(t.ServedKind, obj, false))
		}
	})
	s.readDependents(ctx, eval, subjects, grouped)
	eval.Rank(slices.Concat(subjects, siblings), s.Namespaces)
	return subjects, siblings, err
}
