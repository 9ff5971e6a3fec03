package snapshot

import (
	"cmp"
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/feedback"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/team/teamapi"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// TeamRules are the RetentionPolicies and schedulers that have been read.
type TeamRules struct {
	byNamespace map[string]team.Rules
	scopes      map[string]bool  // These namespaces have been read, and "" stands for all.
	failures    map[string]error // The keys are resources.
	unread      []team.Unread    // The daemon cannot read these, and keeps what they could hold.
	// foreseeing is set in a snapshot from NewPreview.
	foreseeing bool
}

func newTeamRules() *TeamRules {
	return &TeamRules{byNamespace: map[string]team.Rules{}, scopes: map[string]bool{}, failures: map[string]error{}}
}

// In returns the rules of one namespace, in which the resources that could not be read are marked.
func (t *TeamRules) In(namespace string) team.Rules {
	rules := t.byNamespace[namespace]
	for resource, err := range t.failures {
		if t.foreseeing || apierrors.IsForbidden(err) {
			rules = rules.WithHidden(resource)
		} else {
			rules = rules.WithUnread(resource, err.Error())
		}
	}
	for _, unread := range t.unread {
		if !t.foreseeing && unread.Covers(namespace) {
			rules = rules.WithUnread(unread.Resource, "the daemon reports: "+unread.Cause)
		}
	}
	return rules
}

// Failure says why the policies or one kind of scheduler could not be read, or is nil.
func (t *TeamRules) Failure(resource string) error { return t.failures[resource] }

// Clone returns a copy on which a change can be tried.
func (t *TeamRules) Clone() *TeamRules {
	return &TeamRules{maps.Clone(t.byNamespace), maps.Clone(t.scopes), maps.Clone(t.failures), t.unread, t.foreseeing}
}

// Put adds or replaces a policy or a scheduler, and disregards anything else.
func (t *TeamRules) Put(obj metav1.Object) {
	t.byNamespace[obj.GetNamespace()] = t.byNamespace[obj.GetNamespace()].Put(obj)
}

// AddRules gives an evaluator a policy or a scheduler from a file, and returns false for anything else.
func (s *Snapshot) AddRules(eval *Evaluator, obj *unstructured.Unstructured, defaultNamespace string) bool {
	source, isSource := team.SourceOf(obj.GroupVersionKind().GroupKind())
	if !isSource {
		return false
	}
	obj.SetNamespace(cmp.Or(obj.GetNamespace(), defaultNamespace))
	eval.Rules.Put(obj)
	if source.IsPolicies() {
		rules := eval.Rules.In(obj.GetNamespace())
		s.warnOfPolicy(eval.Judge, obj.GetNamespace(), rules, rules.Policy(obj.GetName()))
	}
	return true
}

// ReadRules makes sure that the policies and schedulers of the targets' namespaces have been looked for. It must come before their
// objects are reduced, since the policies say which labels to keep.
func (s *Snapshot) ReadRules(ctx context.Context, judge *verdict.Judge, targets []cluster.Target) {
	if f := s.conn.DaemonFacts; f != nil && f.Daemon != nil && f.WhyDead == "" {
		s.Rules.unread = f.Daemon.Unread
	}
	for _, t := range targets {
		if !t.API.Namespaced || s.Rules.scopes[""] || s.Rules.scopes[t.Namespace] {
			continue
		}
		s.Rules.scopes[t.Namespace] = true
		s.readPolicies(ctx, judge, t.Namespace)
		for _, scheduler := range judge.Schedulers() {
			if !s.conn.DaemonFacts.Disregards(scheduler) {
				// A failure is reported only if a run of that kind turns up.
				_, _ = s.readSource(ctx, team.Source{Scheduler: scheduler}, t.Namespace)
			}
		}
	}
}

func (s *Snapshot) readPolicies(ctx context.Context, judge *verdict.Judge, namespace string) {
	var policies team.Source
	if s.conn.Client.ConfirmAbsent(ctx, s.conn.Served, teamapi.Expected(policies), namespace) {
		return
	}
	namespaces, err := s.readSource(ctx, policies, namespace)
	for _, name := range namespaces {
		rules := s.Rules.byNamespace[name]
		for _, p := range rules.Policies() {
			s.warnOfPolicy(judge, name, rules, p)
		}
	}
	if err != nil {
		s.streams.Warnf("cannot read RetentionPolicies, so the daemon may judge otherwise: %v", err)
	}
}

// readSource lists the policies or one kind of scheduler, and returns the sorted names of the namespaces that have any.
func (s *Snapshot) readSource(ctx context.Context, source team.Source, namespace string) (namespaces []string, err error) {
	var listed map[string][]team.Item
	api, served, err := s.conn.Served.Find(source.Resource(), source.Versions()...)
	if served {
		listed, err = teamapi.List(ctx, s.conn.Client, source, api, namespace, team.Rules{})
	}
	if err != nil {
		s.Rules.failures[source.Resource()] = err
	}
	for name, items := range listed {
		s.Rules.byNamespace[name] = s.Rules.byNamespace[name].WithItems(source, items)
	}
	return slices.Sorted(maps.Keys(listed)), err
}

func (s *Snapshot) warnOfPolicy(judge *verdict.Judge, namespace string, rules team.Rules, p *config.RetentionPolicy) {
	switch problem, found := feedback.ProblemAmong(judge.Config, rules, p); {
	case rules.Excess() != "": // The message is the same for all the policies.
		s.streams.Warnf("in %s, %s", namespace, problem.Message)
	case found:
		s.streams.Warnf("%s %s in %s: %s", config.PolicyKind, p.Name, namespace, problem.Message)
	}
}

func (s *Snapshot) warnOfUnreadSchedulers(subjects []*Subject) {
	for _, one := range subjects {
		s.warnOfDaemonsDoubt(one.Object)
		if kind := one.Object.Scheduler().Kind; kind != nil && s.Rules.failures[kind.Resource] != nil {
			s.streams.Warnf("cannot read %s, so the daemon may judge their runs otherwise: %v",
				kind.Resource, s.Rules.failures[kind.Resource])
		}
	}
}

func (s *Snapshot) warnOfDaemonsDoubt(object *slim.Object) {
	for _, unread := range s.Rules.unread {
		scheduler := object.Scheduler().Kind
		couldHold := unread.Resource == config.PolicyResource || scheduler != nil && unread.Resource == scheduler.Resource
		if couldHold && unread.Covers(object.Namespace()) {
			s.streams.Warnf("the daemon cannot read %s, and for now keeps all that they could hold: %s", unread.Resource, unread.Cause)
		}
	}
}
