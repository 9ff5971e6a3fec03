package snapshot

import (
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// objectName names an object in the whole cluster. Without a name it stands for a list, and then "" for all namespaces.
type objectName struct{ resource, namespace, name string }

func nameOf(object *slim.Object) objectName {
	return objectName{object.Resource(), object.Namespace(), object.Name()}
}

// dependents are the children, held owners and claims that an evaluator has been shown, selected or not.
type dependents struct {
	objects map[objectName]*slim.Object
	claims  map[objectName]*slim.VolumeClaim
	listed  map[objectName]bool
}

func newDependents() dependents {
	return dependents{map[objectName]*slim.Object{}, map[objectName]*slim.VolumeClaim{}, map[objectName]bool{}}
}

// add keeps a child or a held object, in the place of any earlier version of it.
func (d dependents) add(object *slim.Object) {
	if name := nameOf(object); len(object.Owners()) > 0 || object.HasHold() || d.objects[name] != nil {
		d.objects[name] = object
	}
}

func (d dependents) addClaim(obj metav1.Object) {
	if claim := slim.ReduceVolumeClaim(obj); claim != nil {
		d.claims[objectName{namespace: claim.Namespace, name: claim.Name}] = claim
	}
}

// noteList notes a list, and reports whether no earlier one covers it.
func (d dependents) noteList(resource, namespace string) bool {
	list := objectName{resource: resource, namespace: namespace}
	covered := d.listed[list] || d.listed[objectName{resource: resource}]
	d.listed[list] = true
	return !covered
}

// ownerIndex arranges dependents by owner. It implements verdict.Dependents.
type ownerIndex struct {
	objects   map[types.UID]*slim.Object
	children  map[types.UID][]*slim.Object
	claims    map[types.UID][]*slim.VolumeClaim
	namespace func(name string) *team.Namespace
}

func (d dependents) byOwner(namespace func(string) *team.Namespace) ownerIndex {
	index := ownerIndex{
		objects: map[types.UID]*slim.Object{}, children: map[types.UID][]*slim.Object{},
		claims: map[types.UID][]*slim.VolumeClaim{}, namespace: namespace,
	}
	for _, object := range d.objects {
		index.objects[object.UID()] = object
		for _, owner := range object.Owners() {
			index.children[owner] = append(index.children[owner], object)
		}
	}
	for _, claim := range d.claims {
		for _, owner := range claim.Owners {
			index.claims[owner] = append(index.claims[owner], claim)
		}
	}
	delete(index.children, "") // A file may leave UIDs out.
	delete(index.claims, "")
	delete(index.objects, "")
	return index
}

func (index ownerIndex) Object(uid types.UID) *slim.Object { return index.objects[uid] }

func (index ownerIndex) Children(owner types.UID) []*slim.Object { return index.children[owner] }

func (index ownerIndex) VolumeClaims(owner types.UID) []*slim.VolumeClaim { return index.claims[owner] }

func (index ownerIndex) Namespace(name string) *team.Namespace { return index.namespace(name) }

// readDependents lists all that the subjects may own, but for the targets that were scanned in full. The daemon may list what the user
// may not, so a failure is a warning and keeps nothing.
func (s *Snapshot) readDependents(ctx context.Context, eval *Evaluator, subjects []*Subject, scanned []cluster.Target) {
	if eval.SkipsDependents {
		return
	}
	for _, t := range scanned {
		eval.dependents.noteList(t.Definition.Resource, t.Namespace)
	}
	var unread skippedKinds
	list := func(query informers.Query, each func(metav1.Object)) {
		if resource := query.Resource.GroupResource().String(); eval.dependents.noteList(resource, query.Namespace) {
			if _, err := s.conn.Client.List(ctx, query, each); err != nil {
				unread.add(resource, err)
			}
		}
	}
	for _, namespace := range scopesOf(subjects) {
		for _, t := range s.conn.EveryKind(eval.Judge, namespace) {
			query := t.Query()
			query.Fields = informers.SelectFields(slim.Paths(eval.Judge.Config, t.Definition))
			list(query, func(obj metav1.Object) {
				other := eval.subjectOf(t.ServedKind, obj)
				if eval.dependents.objects[nameOf(other.Object)] == nil { // A subject may show an edit that is being tried.
					eval.dependents.add(other.Object)
				}
				if eval.usesPodTTL(other) {
					eval.others = append(eval.others, other)
				}
			})
		}
		sizes := informers.SelectFields(slim.VolumeClaimPaths())
		list(informers.Query{Resource: informers.VolumeClaims(), Namespace: namespace, Fields: sizes}, eval.dependents.addClaim)
	}
	if len(unread.resources) > 0 {
		s.streams.Warnf("cannot list %s, so what objects own among those is not shown, and the daemon may keep more: %v",
			strings.Join(unread.resources, ", "), unread.cause)
	}
	s.readNamespacesBeneath(ctx, eval, subjects)
}

// scopesOf returns the namespaces in which the subjects may own anything, where "" stands for all.
func scopesOf(subjects []*Subject) []string {
	namespaces := map[string]bool{}
	for _, one := range subjects {
		namespaces[one.Object.Namespace()] = true
	}
	if namespaces[""] || len(namespaces) > mostNamespacesAskedByName {
		return []string{""}
	}
	return slices.Sorted(maps.Keys(namespaces))
}

// readNamespacesBeneath is for cluster-scoped subjects, whose descendants may be held by their own namespaces.
func (s *Snapshot) readNamespacesBeneath(ctx context.Context, eval *Evaluator, subjects []*Subject) {
	owners := slices.DeleteFunc(slices.Clone(subjects), func(one *Subject) bool { return one.Object.Namespace() != "" })
	if len(owners) == 0 {
		return
	}
	var beneath []*Subject
	known := eval.dependents.byOwner(nil)
	for _, owner := range owners {
		for _, object := range verdict.DescendantsOf(owner.Object, known) {
			beneath = append(beneath, &Subject{Object: object})
		}
	}
	for _, namespace := range scopesOf(beneath) {
		s.ReadRules(ctx, eval.Judge, s.conn.EveryKind(eval.Judge, namespace))
	}
	s.ReadNamespaces(ctx, beneath)
}

// HeldChildren returns the held children in the owners' namespaces, and who owns what there. It reads running Pods too, whose holds
// count once they finish.
func (s *Snapshot) HeldChildren(ctx context.Context, eval *Evaluator, owners []*Subject) ([]cluster.Fetched, verdict.Dependents) {
	var held []cluster.Fetched
	all := newDependents()
	var unread skippedKinds
	for _, namespace := range scopesOf(owners) {
		for _, t := range s.conn.EveryKind(eval.Judge, namespace) {
			query := informers.Query{Resource: t.API, Namespace: namespace, Fields: s.FieldsOf(t, eval.Judge)}
			_, err := s.conn.Client.List(ctx, query, func(obj metav1.Object) {
				object := slim.Reduce(eval.Judge.Config, t.Definition, obj)
				if all.add(object); len(object.Owners()) > 0 && object.HasHold() {
					held = append(held, t.NarrowTo(obj))
				}
			})
			if err != nil {
				unread.add(t.Definition.Resource, err)
			}
		}
	}
	if len(unread.resources) > 0 {
		s.streams.Warnf("cannot list %s, so any copies of the hold among those stay, and keep their owner: %v",
			strings.Join(unread.resources, ", "), unread.cause)
	}
	return held, all.byOwner(nil)
}
