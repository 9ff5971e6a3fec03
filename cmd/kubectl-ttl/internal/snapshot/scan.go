package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// Scan pages through the targets' kinds and passes on every object, whatever the target's name or the selector, since keepLast ranks
// among all of them. A caller should keep only subjects, or its memory grows with the size of the objects.
func (s *Snapshot) Scan(ctx context.Context, judge *verdict.Judge, targets []cluster.Target,
	each func(t cluster.Target, obj metav1.Object)) error {
	s.ReadRules(ctx, judge, targets)
	progress := s.streams.StartProgress()
	var skipped skippedKinds
	var listed []cluster.Target
	for _, t := range targets {
		t.Name = ""
		if slices.Contains(listed, t) {
			continue
		}
		listed = append(listed, t)
		query := t.Query()
		query.Fields = s.FieldsOf(t, judge)
		_, err := s.conn.Client.List(ctx, query, func(obj metav1.Object) {
			progress.Step(t.Definition.Resource)
			each(t, obj)
		})
		progress.Clear()
		if err := skipped.skipIfForbidden(t, err); err != nil {
			return err
		}
	}
	return skipped.report(s.streams, len(listed))
}

// FieldsOf leaves out of Jobs and Pods what neither that Judge nor any evaluator's reads. Other objects come whole.
func (s *Snapshot) FieldsOf(t cluster.Target, judge *verdict.Judge) *informers.Fields {
	resource := t.Definition.Resource
	if resource != kinds.JobResource && resource != kinds.PodResource {
		return nil
	}
	paths := append(slim.Paths(judge.Config, t.Definition), []string{"status"})
	for _, other := range s.judges {
		for _, kind := range other.Kinds().Of(resource) {
			paths = append(paths, slim.Paths(other.Config, kind)...)
		}
	}
	return informers.SelectFields(paths)
}

// ScanSubjects returns all the objects of the targets' kinds, ranked and sorted.
func (s *Snapshot) ScanSubjects(ctx context.Context, eval *Evaluator, targets []cluster.Target) (subjects []*Subject, err error) {
	err = s.Scan(ctx, eval.Judge, targets, func(t cluster.Target, obj metav1.Object) {
		subjects = append(subjects, eval.Reduce(t.ServedKind, obj, true))
	})
	s.ReadAndRank(ctx, eval, subjects, targets)
	SortSubjects(subjects)
	return subjects, err
}

// ReadAndRank prepares verdicts on the subjects of a scan: it reads their Namespaces and dependents, and ranks them.
func (s *Snapshot) ReadAndRank(ctx context.Context, eval *Evaluator, subjects []*Subject, scanned []cluster.Target) {
	s.ReadNamespaces(ctx, subjects)
	s.readDependents(ctx, eval, subjects, scanned)
	eval.Rank(subjects, s.Namespaces)
}

// skippedKinds are those that the caller did not name and may not list.
type skippedKinds struct {
	resources []string
	cause     error
}

func (k *skippedKinds) add(resource string, err error) {
	k.resources, k.cause = append(k.resources, resource), err
}

func (k *skippedKinds) skipIfForbidden(t cluster.Target, err error) error {
	switch {
	case err == nil:
	case t.Implied && apierrors.IsForbidden(err):
		k.add(t.Definition.Resource, err)
	default:
		return fmt.Errorf("listing %s: %w", t.API.GroupResource(), err)
	}
	return nil
}

func (k *skippedKinds) report(streams *cli.Streams, tried int) error {
	if len(k.resources) > 0 && len(k.resources) == tried {
		return fmt.Errorf("you may not list any of the kinds: %w", k.cause)
	}
	if len(k.resources) > 0 {
		streams.Warnf("skipped the kinds that you may not list: %s", strings.Join(k.resources, ", "))
	}
	return nil
}
