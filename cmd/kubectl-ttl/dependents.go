package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/policy"
	"github.com/ttlgc/ttlgc/informers"
)

// objectName names an object in the whole cluster. Without a name it stands for a list, and then "" for all namespaces.
type objectName struct{ resource, namespace, name string }

func nameOf(r *policy.Record) objectName { return objectName{r.Resource(), r.Namespace(), r.Name} }

// dependents are what a judge has been shown of children, held owners and claims, selected or not.
type dependents struct {
	records map[objectName]*policy.Record
	claims  map[objectName]*policy.VolumeClaim
	listed  map[objectName]bool
}

func newDependents() dependents {
	return dependents{map[objectName]*policy.Record{}, map[objectName]*policy.VolumeClaim{}, map[objectName]bool{}}
}

// add replaces any earlier record of the object.
func (d dependents) add(record *policy.Record) {
	if name := nameOf(record); len(record.Owners()) > 0 || record.HasHold() || d.records[name] != nil {
		d.records[name] = record
	}
}

func (d dependents) addClaim(obj metav1.Object) {
	if claim := policy.SlimVolumeClaim(obj); claim != nil {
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
	records   map[types.UID]*policy.Record
	children  map[types.UID][]*policy.Record
	claims    map[types.UID][]*policy.VolumeClaim
	namespace func(name string) *policy.Namespace
}

func (d dependents) byOwner(namespace func(string) *policy.Namespace) family {
	f := family{map[types.UID]*policy.Record{}, map[types.UID][]*policy.Record{}, map[types.UID][]*policy.VolumeClaim{}, namespace}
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

func (f family) Record(uid types.UID) *policy.Record { return f.records[uid] }

func (f family) Children(owner types.UID) []*policy.Record { return f.children[owner] }

func (f family) VolumeClaims(owner types.UID) []*policy.VolumeClaim { return f.claims[owner] }

func (f family) Namespace(name string) *policy.Namespace { return f.namespace(name) }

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
			query.Fields = informers.SelectFields(j.config.Paths(t.definition))
			list(query, func(obj metav1.Object) {
				// A subject may show an edit that is being tried.
				if record := j.config.Slim(t.definition, obj); j.dependents.records[nameOf(record)] == nil {
					j.dependents.add(record)
				}
			})
		}
		sizes := informers.SelectFields(policy.VolumeClaimPaths())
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
		for _, record := range policy.DescendantsOf(owner.record, known) {
			beneath = append(beneath, &subject{record: record})
		}
	}
	for _, namespace := range scopesOf(beneath) {
		s.readSettings(ctx, j.config, s.everyKind(j.config, namespace))
	}
	s.readNamespaces(ctx, beneath)
}

// unfollowed is what the daemon says that it cannot read. That may end at any moment, so no preview of a change counts on it.
func (f *daemonFacts) unfollowed(config *policy.Judge) (unfollowed policy.Unfollowed) {
	if f == nil || f.Daemon == nil || f.dead != "" {
		return unfollowed
	}
	for _, resource := range f.Daemon.NotReady {
		if resource == policy.VolumeClaimResource || len(config.Kinds().Of(resource)) > 0 {
			unfollowed = unfollowed.WithFailing(resource)
		}
	}
	return unfollowed
}
