package main

import (
	"cmp"
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/feedback"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// teamSettings are the RetentionPolicies and schedulers that have been read.
type teamSettings struct {
	byNamespace map[string]team.Rules
	scopes      map[string]bool  // the namespaces that have been asked, or "" for all
	failures    map[string]error // by resource
	unread      []team.Unread    // by the daemon, which keeps what they could hold
	// foreseeing is for the preview of a change. Doubt ends without notice, so it must not make a change look harmless.
	foreseeing bool
}

func newTeamSettings() *teamSettings {
	return &teamSettings{byNamespace: map[string]team.Rules{}, scopes: map[string]bool{}, failures: map[string]error{}}
}

func (t *teamSettings) in(namespace string) team.Rules {
	settings := t.byNamespace[namespace]
	for resource, err := range t.failures {
		if t.foreseeing || apierrors.IsForbidden(err) {
			settings = settings.WithHidden(resource)
		} else {
			settings = settings.WithUnread(resource, err.Error())
		}
	}
	for _, unread := range t.unread {
		if !t.foreseeing && unread.Covers(namespace) {
			settings = settings.WithUnread(unread.Resource, "the daemon reports: "+unread.Cause)
		}
	}
	return settings
}

func (t *teamSettings) clone() *teamSettings {
	return &teamSettings{maps.Clone(t.byNamespace), maps.Clone(t.scopes), maps.Clone(t.failures), t.unread, t.foreseeing}
}

// put adds or replaces a policy or a scheduler, and disregards anything else.
func (t *teamSettings) put(obj metav1.Object) {
	u, isUnstructured := obj.(*unstructured.Unstructured)
	if !isUnstructured {
		return
	}
	settings, kind := t.byNamespace[obj.GetNamespace()], u.GroupVersionKind().GroupKind()
	switch scheduler := kinds.SchedulerOf(kind); {
	case scheduler != nil:
		reduce := team.SlimScheduler(scheduler, obj)
		settings = settings.WithScheduler(reduce.SchedulerRef, reduce)
	case isPolicy(kind):
		settings = settings.WithPolicy(obj.GetName(), config.SlimPolicy(obj))
	}
	t.byNamespace[obj.GetNamespace()] = settings
}

// putSetting gives a judge a policy or a scheduler from a file, and returns false for anything else.
func (s *invocation) putSetting(j *judge, obj *unstructured.Unstructured, defaultNamespace string) bool {
	kind := obj.GroupVersionKind().GroupKind()
	if !isPolicy(kind) && kinds.SchedulerOf(kind) == nil {
		return false
	}
	obj.SetNamespace(cmp.Or(obj.GetNamespace(), defaultNamespace))
	j.settings.put(obj)
	if isPolicy(kind) {
		settings := j.settings.in(obj.GetNamespace())
		s.warnOfPolicy(j.config, obj.GetNamespace(), settings, settings.Policy(obj.GetName()))
	}
	return true
}

func isPolicy(kind schema.GroupKind) bool {
	return kind == schema.GroupKind{Group: config.PolicyGroup, Kind: config.PolicyKind}
}

// readSettings makes sure that those of the targets' namespaces have been looked for.
// It must come before their objects are reduced, since the policies say which labels to keep.
func (s *invocation) readSettings(ctx context.Context, cfg *verdict.Judge, targets []target) {
	if f := s.facts; f != nil && f.Daemon != nil && f.dead == "" {
		s.settings.unread = f.Daemon.Unread
	}
	for _, t := range targets {
		if !t.api.Namespaced || s.settings.scopes[""] || s.settings.scopes[t.namespace] {
			continue
		}
		s.settings.scopes[t.namespace] = true
		s.readPolicies(ctx, cfg, t.namespace)
		for _, scheduler := range cfg.Schedulers() {
			if !s.facts.disregards(scheduler) {
				s.readSchedulers(ctx, scheduler, t.namespace)
			}
		}
	}
}

func (s *invocation) readPolicies(ctx context.Context, cfg *verdict.Judge, namespace string) {
	expected := informers.NamespacedResource(config.PolicyResource, config.PolicyVersion, config.PolicyKind)
	if s.client.ConfirmAbsent(ctx, s.served, expected, namespace) {
		return
	}
	listed := map[string][]*config.RetentionPolicy{}
	api, served, err := s.served.Find(config.PolicyResource, config.PolicyVersion)
	if served {
		_, err = s.client.List(ctx, informers.Query{Resource: api, Namespace: namespace}, func(obj metav1.Object) {
			listed[obj.GetNamespace()] = append(listed[obj.GetNamespace()], config.SlimPolicy(obj))
		})
	}
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		s.settings.byNamespace[name] = s.settings.byNamespace[name].WithPolicies(listed[name])
		for _, p := range listed[name] {
			s.warnOfPolicy(cfg, name, s.settings.byNamespace[name], p)
		}
	}
	if err != nil {
		s.settings.failures[config.PolicyResource] = err
		s.warnf("cannot read RetentionPolicies, so the daemon may judge otherwise: %v", err)
	}
}

func (s *invocation) warnOfPolicy(cfg *verdict.Judge, namespace string, settings team.Rules, p *config.RetentionPolicy) {
	switch problem, found := feedback.ProblemAmong(cfg.Config, settings, p); {
	case settings.Excess() != "": // which is the same for all of them
		s.warnf("in %s, %s", namespace, problem.Message)
	case found:
		s.warnf("%s %s in %s: %s", config.PolicyKind, p.Name, namespace, problem.Message)
	}
}

// readSchedulers says nothing of a failure, which matters only if a run of that kind turns up.
func (s *invocation) readSchedulers(ctx context.Context, kind *kinds.Scheduler, namespace string) {
	listed := map[string][]*team.Scheduler{}
	api, served, err := s.served.Find(kind.Resource, kind.Versions...)
	if served {
		query := informers.Query{Resource: api, Namespace: namespace, Fields: informers.SelectFields(kind.Paths())}
		_, err = s.client.List(ctx, query, func(obj metav1.Object) {
			listed[obj.GetNamespace()] = append(listed[obj.GetNamespace()], team.SlimScheduler(kind, obj))
		})
	}
	if err != nil {
		s.settings.failures[kind.Resource] = err
	}
	for name, schedulers := range listed {
		s.settings.byNamespace[name] = s.settings.byNamespace[name].WithSchedulers(kind, schedulers)
	}
}

func (s *invocation) warnOfUnreadSchedulers(subjects []*subject) {
	for _, one := range subjects {
		s.warnOfDaemonsDoubt(one.record)
		if kind := one.record.Scheduler().Kind; kind != nil && s.settings.failures[kind.Resource] != nil {
			s.warnf("cannot read %s, so the daemon may judge their runs otherwise: %v", kind.Resource, s.settings.failures[kind.Resource])
		}
	}
}

func (s *invocation) warnOfDaemonsDoubt(record *slim.Object) {
	for _, unread := range s.settings.unread {
		scheduler := record.Scheduler().Kind
		couldHold := unread.Resource == config.PolicyResource || scheduler != nil && unread.Resource == scheduler.Resource
		if couldHold && unread.Covers(record.Namespace()) {
			s.warnf("the daemon cannot read %s, and for now keeps all that they could hold: %s", unread.Resource, unread.Cause)
		}
	}
}

// disregards reports whether the daemon has said that --omit-rights names those schedulers.
func (f *daemonFacts) disregards(scheduler *kinds.Scheduler) bool {
	return f != nil && f.Daemon != nil && slices.Contains(f.Daemon.Forbidden, scheduler.Resource)
}
