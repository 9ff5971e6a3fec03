package logs

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/informers"
)

// liveObject is a run, or a descendant of one, that is still in the cluster.
type liveObject struct {
	kinds.Status
	kind            cluster.ServedKind
	namespace, name string
	uid             types.UID
	created         time.Time
	labels          labels.Set
	scheduler       archive.Named
	references      []metav1.OwnerReference
	neverEnds       bool // It is a Pod such as a Deployment's.
	unread          bool // It is an owner of which only the name and the UID are known.
}

func newLiveObject(kind cluster.ServedKind, obj metav1.Object) *liveObject {
	live := &liveObject{
		kind: kind, namespace: obj.GetNamespace(), name: obj.GetName(), uid: obj.GetUID(),
		created: obj.GetCreationTimestamp().Time, labels: obj.GetLabels(), references: obj.GetOwnerReferences(),
	}
	live.Status, _ = kind.Definition.Evaluate(kinds.NewObject(obj))
	if made := slim.SchedulerOf(live.resource(), obj); made.Kind != nil {
		live.scheduler = archive.Named{Resource: made.Kind.Resource, Name: made.Name}
	}
	if pod, isPod := obj.(*corev1.Pod); isPod {
		live.neverEnds = pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
	}
	return live
}

func (l *liveObject) resource() string { return l.kind.Definition.Resource }

// summary is as much of its record as orders it among others, and names it.
func (l *liveObject) summary() *record.Run {
	run := &record.Run{Record: record.Record{Kind: l.kind.API.Kind, CreatedAt: l.created, Identity: record.Identity{
		Resource: l.resource(), Namespace: l.namespace, Name: l.name, UID: string(l.uid), Outcome: string(l.Outcome),
	}}}
	if l.Outcome != "" {
		run.FinishedAt = cmp.Or(l.FinishedAt, l.created).Truncate(time.Second)
	}
	return run
}

// earliestRecord is the finish before which a record of its UID is of an earlier try. A Pod runs once, though its finish can move.
func (l *liveObject) earliestRecord() time.Time {
	if l.kind.API == informers.Pods() {
		return time.Time{}
	}
	return l.FinishedAt.Truncate(time.Second)
}

// lineage is an object and then its owners. The last is the run.
type lineage []*liveObject

func (l lineage) run() *liveObject { return l[len(l)-1] }

// hasRun reports whether any of some objects is a run itself.
func hasRun(lines []lineage) bool {
	return slices.ContainsFunc(lines, func(line lineage) bool { return len(line) == 1 })
}

// isMeant tests all of a filter that is not about the run's end, nor about the name that has led to the object.
func (l lineage) isMeant(f archive.Filter) bool {
	run := l.run()
	return (strings.HasPrefix(string(run.uid), f.UID) || strings.HasPrefix(string(l[0].uid), f.UID)) &&
		(f.Labels == nil || !run.unread && f.Labels.Matches(run.labels)) &&
		f.Scheduler.Matches(run.scheduler.Resource, run.scheduler.Name)
}

func asksAboutTheEnd(f archive.Filter) bool {
	return f.Outcome != "" || !f.Since.IsZero() || !f.Before.IsZero()
}

func endedAsAsked(run *record.Run, f archive.Filter) bool {
	return !asksAboutTheEnd(f) || run.Outcome != "" && cmp.Or(f.Outcome, run.Outcome) == run.Outcome &&
		run.FinishedAt.Unix() >= f.Since.Unix() && (f.Before.IsZero() || run.FinishedAt.Unix() < f.Before.Unix())
}

// liveRuns looks in the cluster for what a search means.
type liveRuns struct {
	streams *cli.Streams
	conn    *cluster.Connection
	search  *records.Search
	isOff   bool // There is no cluster, or the search is in an earlier Namespace.

	owners map[types.UID]*liveObject
}

func newLiveRuns(streams *cli.Streams, conn *cluster.Connection, reader *records.Reader, search *records.Search) *liveRuns {
	return &liveRuns{
		streams: streams, conn: conn, search: search, owners: map[types.UID]*liveObject{},
		isOff: reader.ClusterGone != nil || reader.NamespaceUID != "",
	}
}

func (r *liveRuns) kindOf(resource string) (cluster.ServedKind, bool) {
	if r.isOff || len(r.search.Judge.KnownKinds().Of(resource)) == 0 {
		return cluster.ServedKind{}, false
	}
	kind, err := r.conn.ServedKind(r.search.Judge.KnownKinds(), resource)
	return kind, err == nil
}

// get returns nil for an object that is gone or cannot be read.
func (r *liveRuns) get(ctx context.Context, resource, namespace, name string) *liveObject {
	kind, served := r.kindOf(resource)
	if !served {
		return nil
	}
	obj, _, err := r.conn.Client.Get(ctx, kind.API, namespace, name)
	if err == nil {
		return newLiveObject(kind, obj)
	}
	if !apierrors.IsNotFound(err) {
		r.streams.Warnf("cannot tell whether %s/%s is in the cluster: %v", resource, name, err)
	}
	return nil
}

// candidates gives the objects that have the search's kind and name. Without a name it gives only runs, and no descendants.
func (r *liveRuns) candidates(ctx context.Context) (all []lineage) {
	f, namespace := r.search.Filter, r.search.Namespace
	if r.search.NamesOne() {
		if obj := r.get(ctx, f.Resource, namespace, f.Name); obj != nil {
			all = append(all, r.lineageOf(ctx, obj))
		}
		return all
	}
	var targets []cluster.Target
	if kind, served := r.kindOf(f.Resource); served {
		targets = append(targets, cluster.Target{ServedKind: kind})
	} else if f.Resource == "" && !r.isOff {
		targets = r.conn.EveryKind(r.search.Judge, namespace)
	}
	var objects []*liveObject
	for _, t := range targets {
		query := informers.Query{Resource: t.API, Namespace: namespace}
		if f.Name == "" && f.Labels != nil {
			query.LabelSelector = f.Labels.String()
		}
		_, err := r.conn.Client.List(ctx, query, func(obj metav1.Object) {
			if (archive.Named{Name: f.Name}).Matches("", obj.GetName()) {
				objects = append(objects, newLiveObject(t.ServedKind, obj))
			}
		})
		if err != nil && (!t.Implied || !apierrors.IsForbidden(err)) {
			r.streams.Warnf("cannot tell whether the cluster has a newer run: %v", err)
		}
	}
	for _, obj := range objects {
		if f.Name != "" || r.ownerOf(obj) == nil {
			if line := r.lineageOf(ctx, obj); !line.run().neverEnds {
				all = append(all, line)
			}
		}
	}
	return all
}

// ownerOf gives what an object's references say of its owner, if that is of a kind that ttlgc watches.
func (r *liveRuns) ownerOf(obj *liveObject) *liveObject {
	for _, ref := range obj.references {
		if definition := r.search.Judge.Kinds().ForObject(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)); definition != nil {
			if kind, served := r.kindOf(definition.Resource); served {
				return &liveObject{kind: kind, namespace: obj.namespace, name: ref.Name, uid: ref.UID, created: obj.created, unread: true}
			}
		}
	}
	return nil
}

func (r *liveRuns) lineageOf(ctx context.Context, obj *liveObject) lineage {
	for line := (lineage{obj}); ; {
		owner := r.ownerOf(line.run())
		if owner == nil || slices.ContainsFunc(line, func(one *liveObject) bool { return one.uid == owner.uid }) {
			return line
		}
		if r.owners[owner.uid] == nil {
			if read := r.get(ctx, owner.resource(), owner.namespace, owner.name); read != nil && read.uid == owner.uid {
				owner = read
			}
			r.owners[owner.uid] = owner
		}
		line = append(line, r.owners[owner.uid])
	}
}

// of returns nil unless the run of a record is still there, and has not been started again.
func (r *liveRuns) of(ctx context.Context, saved *record.Run) lineage {
	obj := r.get(ctx, saved.Resource, saved.Namespace, saved.Name)
	if obj == nil || string(obj.uid) != saved.UID || obj.Outcome == "" || saved.FinishedAt.Before(obj.earliestRecord()) {
		return nil
	}
	return lineage{obj}
}
