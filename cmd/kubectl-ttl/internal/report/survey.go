package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/stuck"
	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// survey lists each kind once, and shows each object to all that need it.
type survey struct {
	conn     *cluster.Connection
	snap     *snapshot.Snapshot
	progress *cli.Progress
	// The scenarios may be the same one, and today is nil unless the daemon is running.
	planned, today *scenario
	builtIn        *verdict.Judge // It reads the kinds that the configs leave out, which are clutter all the same.
	unwatched      []string       // The daemon fails to watch these resources.
	census         *census
	stuck          stuck.Finder
	gaps
}

// scenario is the cluster under one config.
type scenario struct {
	eval     *snapshot.Evaluator
	subjects []*snapshot.Subject
}

var errNoRights = errors.New("you may not list any of the kinds")

// survey falls back on single namespaces for a caller who asks for all, but has no rights across the cluster.
func (o *options) survey(ctx context.Context, c *configs, namespace string) (*survey, error) {
	s := o.newSurvey(c)
	if err := o.conn.Discover(ctx, s.judges()...); err != nil {
		return nil, err
	}
	if namespace != "" {
		if _, _, err := o.conn.Client.Get(ctx, informers.Namespaces(), "", namespace); apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	err := s.read(ctx, []string{namespace})
	if namespace != "" || !errors.Is(err, errNoRights) {
		return s, err
	}
	s = o.newSurvey(c)
	if s.onlyIn = s.openNamespaces(ctx); len(s.onlyIn) == 0 || s.read(ctx, s.onlyIn) != nil {
		return nil, fmt.Errorf("%w\nName a namespace in which you have rights with -n", err)
	}
	return s, nil
}

func (o *options) newSurvey(c *configs) *survey {
	// The report says in its own words what the snapshot would warn of.
	snap := snapshot.NewPreview(cli.NewStreams(nil, io.Discard, io.Discard), o.conn)
	s := &survey{
		conn: o.conn, snap: snap, progress: o.streams.StartProgress(), planned: &scenario{eval: snap.NewEvaluator(c.planned)},
		builtIn: verdict.NewJudge(config.Default()), census: newCensus(o.conn.Now, o.label), unwatched: c.unwatched,
	}
	switch c.today {
	case nil:
	case c.planned:
		s.today = s.planned
	default:
		s.today = &scenario{eval: snap.NewEvaluator(c.today)}
	}
	return s
}

func (s *survey) scenarios() []*scenario {
	if s.today == nil || s.today == s.planned {
		return []*scenario{s.planned}
	}
	return []*scenario{s.planned, s.today}
}

func (s *survey) judges() (judges []*verdict.Judge) {
	for _, one := range s.scenarios() {
		judges = append(judges, one.eval.Judge)
	}
	return append(judges, s.builtIn)
}

// openNamespaces returns those in which the caller may list Jobs or Pods, among all or else the context's.
func (s *survey) openNamespaces(ctx context.Context) []string {
	defer s.progress.Clear()
	var names []string
	_, _ = s.conn.Client.List(ctx, informers.Query{Resource: informers.Namespaces()}, func(obj metav1.Object) { // Few may.
		names = append(names, obj.GetName())
	})
	jobs := informers.NamespacedResource(kinds.JobResource, "v1", "Job")
	open := slices.DeleteFunc(names, func(name string) bool {
		s.progress.Showf("Looking for namespaces that you may read, now %s", name)
		return !slices.ContainsFunc([]informers.Resource{jobs, informers.Pods()}, func(resource informers.Resource) bool {
			return !apierrors.IsForbidden(s.conn.Client.Probe(ctx, informers.Query{Resource: resource, Namespace: name}))
		})
	})
	if own, _, err := s.conn.DefaultNamespace(); err == nil && len(open) == 0 {
		return []string{own}
	}
	return open
}

// read fails only if no kind can be listed at all.
func (s *survey) read(ctx context.Context, namespaces []string) error {
	defer s.progress.Clear()
	var listed bool
	var failure error
	served := s.servedKinds()
	for _, namespace := range namespaces {
		for _, kind := range served {
			if !kind.API.Namespaced && namespace != "" {
				continue
			}
			err := s.list(ctx, cluster.Target{ServedKind: kind, Namespace: namespace})
			if listed = listed || err == nil; err != nil {
				s.kinds.add(kind.Definition.Resource, err)
			}
			if failure == nil || err != nil && !apierrors.IsForbidden(err) {
				failure = err
			}
		}
		s.listClaims(ctx, namespace)
	}
	switch {
	case !listed && apierrors.IsForbidden(failure):
		return fmt.Errorf("%w: %w", errNoRights, failure)
	case !listed:
		return errors.Join(errors.New("none of the kinds could be listed"), failure)
	}
	s.census.podsUnseen = s.kinds.has(kinds.PodResource)
	if slices.ContainsFunc(s.census.claims, s.census.seemsAbandoned) {
		s.listTemplates(ctx, namespaces)
	}
	s.progress.Showf("Judging %d objects", len(s.census.objects))
	s.readNamespaces(ctx)
	s.applyHistoryLimits()
	for _, one := range s.scenarios() {
		one.eval.Rank(one.subjects, s.snap.Namespaces)
	}
	return nil
}

// servedKinds has each resource once, as the first config that watches it defines it.
func (s *survey) servedKinds() (served []cluster.ServedKind) {
	seen := map[string]bool{}
	for _, judge := range s.judges() {
		for _, resource := range judge.Kinds().Resources() {
			if seen[resource] {
				continue
			}
			seen[resource] = true
			if kind, err := s.conn.ServedKind(judge.Kinds(), resource); err == nil {
				served = append(served, kind)
			} else if !errors.Is(err, cluster.ErrNotServed) {
				s.kinds.add(resource, err)
			}
		}
	}
	return served
}

func (s *survey) list(ctx context.Context, t cluster.Target) error {
	s.snap.ReadRules(ctx, s.builtIn, []cluster.Target{t})
	resource := t.Definition.Resource
	planned, today := s.reducer(s.planned, resource), s.reducer(s.today, resource)
	query := informers.Query{Resource: t.API, Namespace: t.Namespace, Fields: s.snap.FieldsOf(t, s.builtIn), RawOfAll: true}
	_, err := s.conn.Client.List(ctx, query, func(wrapped metav1.Object) {
		s.progress.Step(resource)
		obj, raw := informers.Unwrap(wrapped)
		one := &object{planned: planned(obj), bytes: int32(len(raw.Data))}
		if one.today = one.planned; s.today != s.planned {
			one.today = today(obj)
		}
		if subject := cmp.Or(one.planned, one.today); subject != nil {
			one.Object = subject.Object
		} else {
			one.Object = slim.Reduce(s.builtIn.Config, t.Definition, obj)
		}
		s.stuck.Add(one.Object, obj)
		s.add(one, obj, raw)
	})
	return err
}

// reducer returns a function that gives nil if there is no scenario, or if its config does not watch the resource.
func (s *survey) reducer(in *scenario, resource string) func(metav1.Object) *snapshot.Subject {
	if in != nil && len(in.eval.Judge.Kinds().Of(resource)) > 0 {
		if kind, err := s.conn.ServedKind(in.eval.Judge.Kinds(), resource); err == nil {
			return func(obj metav1.Object) *snapshot.Subject { return in.eval.Reduce(kind, obj, true) }
		}
	}
	return func(metav1.Object) *snapshot.Subject { return nil }
}

func (s *survey) add(one *object, obj metav1.Object, raw informers.Raw) {
	facts := one.Facts()
	if facts.Resource == kinds.PodResource {
		claims, _ := raw.ClaimNames() // The same bytes have just been decoded.
		s.census.addMounts(one, claims)
	} else if facts.Outcome == "" {
		s.census.addTemplate(obj, raw)
	}
	if facts.Problem != "" {
		s.unjudged.add(facts.Resource, errors.New(facts.Problem))
	}
	if facts.Service && facts.Outcome == "" {
		return // There may be very many, and none is a part of a run.
	}
	s.census.add(one, obj)
	// The daemon does not watch running Pods, so no verdict may rest on one.
	if facts.IsRunningPod() {
		one.planned, one.today = nil, nil
	}
	if one.planned != nil {
		s.planned.subjects = append(s.planned.subjects, one.planned)
	}
	if one.today != nil && s.today != s.planned {
		s.today.subjects = append(s.today.subjects, one.today)
	}
}

func (s *survey) listClaims(ctx context.Context, namespace string) {
	query := informers.Query{
		Resource: informers.VolumeClaims(), Namespace: namespace, Fields: informers.SelectFields(slim.VolumeClaimPaths()),
	}
	_, err := s.conn.Client.List(ctx, query, func(obj metav1.Object) {
		s.progress.Step(slim.VolumeClaimResource)
		s.stuck.AddClaim(obj)
		s.census.addClaim(obj)
		for _, one := range s.scenarios() {
			one.eval.AddVolumeClaim(obj)
		}
	})
	s.claims = cmp.Or(s.claims, err)
}

// listTemplates reads what may have no Pod now and still need a claim, such as a CronJob or a StatefulSet that is scaled to zero.
func (s *survey) listTemplates(ctx context.Context, namespaces []string) {
	var resources []informers.Resource
	for _, kind := range []string{"DaemonSet", "Deployment", "StatefulSet"} {
		resources = append(resources, informers.NamespacedResource(strings.ToLower(kind)+"s.apps", "v1", kind))
	}
	for _, scheduler := range kinds.Schedulers() {
		if api, served, err := s.conn.Served.Find(scheduler.Resource, scheduler.Versions...); served {
			resources = append(resources, api)
		} else if err != nil {
			s.templates.add(scheduler.Resource, err)
		}
	}
	for _, resource := range resources {
		for _, namespace := range namespaces {
			name, query := resource.GroupResource().String(), informers.Query{Resource: resource, Namespace: namespace, RawOfAll: true}
			if _, err := s.conn.Client.List(ctx, query, func(obj metav1.Object) {
				s.progress.Step(name)
				s.census.addTemplate(informers.Unwrap(obj))
			}); err != nil {
				s.templates.add(name, err)
			}
		}
	}
}

// readNamespaces takes a Namespace that cannot be read for a plain one. A verdict would keep all that is in it, and so reassure falsely.
func (s *survey) readNamespaces(ctx context.Context) {
	var samples []*snapshot.Subject
	seen := map[[2]string]bool{}
	for _, one := range s.census.objects {
		if key := [2]string{one.Namespace(), one.Resource()}; one.Outcome() != "" && !seen[key] {
			seen[key], samples = true, append(samples, &snapshot.Subject{Object: one.Object})
		}
		if kind := one.Scheduler().Kind; kind != nil && s.snap.Rules.Failure(kind.Resource) != nil {
			s.schedulers.add(kind.Resource, s.snap.Rules.Failure(kind.Resource))
		}
	}
	s.snap.ReadNamespaces(ctx, samples)
	for name, namespace := range s.snap.Namespaces {
		if namespace == nil {
			s.namespaces = append(s.namespaces, name)
			namespace = team.SlimNamespace(&metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelMetadataName: name}})
			s.snap.Namespaces[name] = namespace
		}
		s.census.labelOfNamespace[name] = namespace.Labels[s.census.label]
	}
	slices.Sort(s.namespaces)
	s.policies = s.snap.Rules.Failure(config.PolicyResource)
}
