package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// survey pages through the targets' kinds and passes on every object, whatever the target's name
// or the selector, since keepLast ranks among all of them. Callers keep slim records only.
func (s *invocation) survey(ctx context.Context, config *verdict.Judge, targets []target, each func(t target, obj metav1.Object)) error {
	s.readSettings(ctx, config, targets)
	progress := s.startProgress()
	var skipped skippedKinds
	var listed []target
	for _, t := range targets {
		t.name = ""
		if slices.Contains(listed, t) {
			continue
		}
		listed = append(listed, t)
		_, err := s.client.List(ctx, t.query(), func(obj metav1.Object) {
			progress.step(t.definition.Resource)
			each(t, obj)
		})
		progress.clear()
		if err := skipped.skipIfForbidden(t, err); err != nil {
			return err
		}
	}
	return skipped.report(s, len(listed))
}

// query is for all the objects of a workload's kind.
func (t target) query() informers.Query {
	query := informers.Query{Resource: t.api, Namespace: t.namespace}
	if t.implied && t.definition.Resource == "pods" { // every Deployment's Pods would drown the rest
		query.FieldSelector = informers.FinishedPods
	}
	return query
}

// surveySubjects returns all the objects of the targets' kinds, ranked and sorted.
func (s *invocation) surveySubjects(ctx context.Context, j *judge, targets []target) (subjects []*subject, err error) {
	err = s.survey(ctx, j.config, targets, func(t target, obj metav1.Object) {
		subjects = append(subjects, j.subject(t.servedKind, obj, true))
	})
	s.readNamespaces(ctx, subjects)
	s.readDependents(ctx, j, subjects, targets)
	j.rank(subjects, s.namespaces)
	sortSubjects(subjects)
	return subjects, err
}

// skippedKinds are those that the caller did not name and may not list.
type skippedKinds struct {
	resources []string
	cause     error
}

func (k *skippedKinds) add(resource string, err error) {
	k.resources, k.cause = append(k.resources, resource), err
}

func (k *skippedKinds) skipIfForbidden(t target, err error) error {
	switch {
	case err == nil:
	case t.implied && apierrors.IsForbidden(err):
		k.add(t.definition.Resource, err)
	default:
		return fmt.Errorf("listing %s: %w", t.api.GroupResource(), err)
	}
	return nil
}

func (k *skippedKinds) report(s *invocation, tried int) error {
	if len(k.resources) > 0 && len(k.resources) == tried {
		return fmt.Errorf("you may not list any of the kinds: %w", k.cause)
	}
	if len(k.resources) > 0 {
		s.warnf("skipped the kinds that you may not list: %s", strings.Join(k.resources, ", "))
	}
	return nil
}

// worthAList is how many namespaces are asked about one by one.
const worthAList = 5

// readNamespaces makes sure that each subject's Namespace has been looked for.
func (s *invocation) readNamespaces(ctx context.Context, subjects []*subject) {
	s.warnOfUnreadSchedulers(subjects)
	missing := map[string]bool{}
	for _, one := range subjects {
		if _, tried := s.namespaces[one.record.Namespace()]; !tried && one.record.Namespace() != "" {
			missing[one.record.Namespace()] = true
		}
	}
	if len(missing) > worthAList {
		// Whatever this misses, for want of the right or otherwise, is asked for by name below.
		_, _ = s.client.List(ctx, informers.Query{Resource: informers.Namespaces()}, func(obj metav1.Object) {
			s.keepNamespace(obj)
			delete(missing, obj.GetName())
		})
	}
	var unread []string
	var cause error
	for name := range missing {
		if obj, _, err := s.client.Get(ctx, informers.Namespaces(), "", name); err == nil {
			s.keepNamespace(obj)
		} else {
			s.namespaces[name], unread, cause = nil, append(unread, name), err
		}
	}
	if len(unread) > 0 {
		s.warnf("cannot read %s, so objects there show as kept (error), though the daemon may delete them: %v",
			count(len(unread), "Namespace"), cause)
	}
}

func (s *invocation) keepNamespace(obj metav1.Object) {
	s.namespaces[obj.GetName()], s.namespaceSettings[obj.GetName()] = team.SlimNamespace(obj), otherSettings(obj)
}

// progress counts objects on a terminal, and is silent elsewhere.
type progress struct {
	terminal *os.File
	read     int
	shown    bool
}

func (s *invocation) startProgress() *progress {
	if file, isFile := s.errOut.(*os.File); isFile && term.IsTerminal(int(file.Fd())) {
		return &progress{terminal: file}
	}
	return &progress{}
}

func (p *progress) step(resource string) {
	p.read++
	if p.terminal != nil && p.read%500 == 0 {
		p.shown = true
		fmt.Fprintf(p.terminal, "\r\033[KRead %d objects, now %s", p.read, resource)
	}
}

func (p *progress) clear() {
	if p.shown {
		p.shown = false
		fmt.Fprint(p.terminal, "\r\033[K")
	}
}
