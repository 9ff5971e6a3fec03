package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
)

// objectName names an object in the whole cluster. Without a name it stands for a list, and then "" for all namespaces.
type objectName struct{ resource, namespace, name string }

func nameOf(r *slim.Object) objectName { return objectName{r.Resource(), r.Namespace(), r.Name} }

// dependents are what a judge has been shown of children, held owners and claims, selected or not.
type dependents struct {
	records map[objectName]*slim.Object
	claims  map[objectName]*slim.VolumeClaim
	listed  map[objectName]bool
}

func newDependents() dependents {
	return dependents{map[objectName]*slim.Object{}, map[objectName]*slim.VolumeClaim{}, map[objectName]bool{}}
}

// add replaces any earlier record of the object.
func (d dependents) add(record *slim.Object) {
	if name := nameOf(record); len(record.Owners()) > 0 || record.HasHold() || d.records[name] != nil {
		d.records[name] = record
	}
}

func (d dependents) addClaim(obj metav1.Object) {
	if claim := slim.ReduceVolumeClaim(obj); claim != nil {
		d.claims[objectName{namespace: claim.Namespace, name: claim.Name}] = claim
	}
}

// firstList notes a list, and reports whether no earlier one covers it.
func (d dependents) firstList(resource, namespace string) bool {
	list := objectName{resource: resource, namespace: namespace}
	covered := d.listed[list] || d.listed[objectName{resource: resource}]
	d.listed[list] = true
	return !covered
}

// family is dependents by owner, as the policy asks for them.
type family struct {
	records   map[types.UID]*slim.Object
	children  map[types.UID][]*slim.Object
	claims    map[types.UID][]*slim.VolumeClaim
	namespace func(name string) *team.Namespace
}

func (d dependents) byOwner(namespace func(string) *team.Namespace) family {
	f := family{map[types.UID]*slim.Object{}, map[types.UID][]*slim.Object{}, map[types.UID][]*slim.VolumeClaim{}, namespace}
	for _, record := range d.records {
		f.records[record.UID] = record
		for _, owner := range record.Owners() {
			f.children[owner] = append(f.children[owner], record)
		}
	}
	for _, claim := range d.claims {
		for _, owner := range claim.Owners {
			f.claims[owner] = append(f.claims[owner], claim)
		}
	}
	delete(f.children, "") // a file may leave UIDs out
	delete(f.claims, "")
	delete(f.records, "")
	return f
}

func (f family) Object(uid types.UID) *slim.Object { return f.records[uid] }

func (f family) Children(owner types.UID) []*slim.Object { return f.children[owner] }

func (f family) VolumeClaims(owner types.UID) []*slim.VolumeClaim { return f.claims[owner] }

func (f family) Namespace(name string) *team.Namespace { return f.namespace(name) }

// readDependents lists all that the subjects may own, but for the targets that the judge has been shown in full.
// What the user may not list, the daemon may, so that is a warning and keeps nothing.
func (s *invocation) readDependents(ctx context.Context, j *judge, subjects []*subject, surveyed []target) {
	if j.skipsDependents {
		return
	}
	for _, t := range surveyed {
		j.dependents.firstList(t.definition.Resource, t.namespace)
	}
	var unread skippedKinds
	list := func(query informers.Query, each func(metav1.Object)) {
		if resource := query.Resource.GroupResource().String(); j.dependents.firstList(resource, query.Namespace) {
			if _, err := s.client.List(ctx, query, each); err != nil {
				unread.add(resource, err)
			}
		}
	}
	for _, namespace := range scopesOf(subjects) {
		for _, t := range s.everyKind(j.config, namespace) {
			query := t.query()
			query.Fields = informers.SelectFields(slim.Paths(j.config.Config, t.definition))
			list(query, func(obj metav1.Object) {
				// A subject may show an edit that is being tried.
				if record := slim.Reduce(j.config.Config, t.definition, obj); j.dependents.records[nameOf(record)] == nil {
					j.dependents.add(record)
				}
			})
		}
		sizes := informers.SelectFields(slim.VolumeClaimPaths())
		list(informers.Query{Resource: informers.VolumeClaims(), Namespace: namespace, Fields: sizes}, j.dependents.addClaim)
	}
	if len(unread.resources) > 0 {
		s.warnf("cannot list %s, so what objects own among those is not shown, and the daemon may keep more: %v",
			strings.Join(unread.resources, ", "), unread.cause)
	}
	s.readNamespacesBeneath(ctx, j, subjects)
}

// scopesOf returns the namespaces in which the subjects may own anything, where "" stands for all.
func scopesOf(subjects []*subject) []string {
	namespaces := map[string]bool{}
	for _, one := range subjects {
		namespaces[one.record.Namespace()] = true
	}
	if namespaces[""] || len(namespaces) > worthAList {
		return []string{""}
	}
	return slices.Sorted(maps.Keys(namespaces))
}

// readNamespacesBeneath is for cluster-scoped subjects, whose descendants may be held by their own namespaces.
func (s *invocation) readNamespacesBeneath(ctx context.Context, j *judge, subjects []*subject) {
	owners := slices.DeleteFunc(slices.Clone(subjects), func(one *subject) bool { return one.record.Namespace() != "" })
	if len(owners) == 0 {
		return
	}
	var beneath []*subject
	known := j.dependents.byOwner(nil)
	for _, owner := range owners {
		for _, record := range verdict.DescendantsOf(owner.record, known) {
			beneath = append(beneath, &subject{record: record})
		}
	}
	for _, namespace := range scopesOf(beneath) {
		s.readSettings(ctx, j.config, s.everyKind(j.config, namespace))
	}
	s.readNamespaces(ctx, beneath)
}

// unfollowed is what the daemon says that it cannot read. That may end at any moment, so no preview of a change counts on it.
func (f *daemonFacts) unfollowed(config *verdict.Judge) (unfollowed verdict.Unfollowed) {
	if f == nil || f.Daemon == nil || f.dead != "" {
		return unfollowed
	}
	for _, resource := range f.Daemon.NotReady {
		if resource == slim.VolumeClaimResource || len(config.Kinds().Of(resource)) > 0 {
			unfollowed = unfollowed.WithFailing(resource)
		}
	}
	return unfollowed
}
