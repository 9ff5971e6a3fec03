// Package stuck finds the runs that do not finish and the objects that do not go, and says why. It makes no API calls.
package stuck

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// Finder is shown objects in any order. It keeps a little of each one that is unfinished or terminating, and nothing of the others.
// Its zero value is ready for use.
type Finder struct {
	objects map[types.UID]*object
	// dependents has them by the UIDs of their owners. The Pods of a RayCluster are under its rayClusterKey.
	dependents map[types.UID][]*object
}

type object struct {
	resource, namespace, name string
	uid                       types.UID
	owners                    []types.UID
	rayCluster                types.UID // It is the rayClusterKey of a RayJob's cluster.
	isRun                     bool      // It is unfinished, and neither a service nor a Pod of some other controller.
	since                     time.Time
	trouble                   trouble
	deletion                  *deletion
}

// Paths lists the fields that a Finder reads of a kind, besides slim.Paths. See informers.SelectFields.
func Paths(kind *kinds.Kind) [][]string {
	paths := [][]string{{"status"}}
	if kind.Resource == kinds.JobResource || kind.Resource == kinds.PodResource {
		return paths // Any more of the spec would have all of it decoded.
	}
	return append(append(paths, suspendPaths()...), []string{"spec", "status"}, kinds.NeverEndsPath())
}

// Add shows it an object of a watched kind, with its slim form. It needs the unfinished Pods too, which Target.Query leaves out.
func (f *Finder) Add(reduced *slim.Object, obj metav1.Object) {
	facts := reduced.Facts()
	unfinished := facts.Outcome == "" && facts.Problem == ""
	if !unfinished && !reduced.Terminating() {
		return
	}
	o := newObject(facts.Resource, obj)
	isPod := facts.Resource == kinds.PodResource
	isService := facts.Service || kinds.NeverEnds(obj) || isPod && facts.Guards.OwnedBy != "" && facts.Guards.ChildOf == ""
	switch cluster := rayClusterOwning(obj); {
	case cluster != "":
		o.owners = append(o.owners, cluster)
	case isService && isPod && facts.Guards.ChildOf == "":
		return
	}
	if unfinished {
		o.isRun, o.since = !isService, kinds.UnfinishedSince(obj)
		o.readState(obj)
	}
	f.keep(o)
}

// AddClaim shows it a PersistentVolumeClaim, which may be what the deletion of its owner waits for.
func (f *Finder) AddClaim(claim metav1.Object) {
	if claim.GetDeletionTimestamp() != nil {
		f.keep(newObject(slim.VolumeClaimResource, claim))
	}
}

func newObject(resource string, obj metav1.Object) *object {
	o := &object{resource: resource, namespace: obj.GetNamespace(), name: obj.GetName(), deletion: readDeletion(obj)}
	o.uid = keyOf(obj.GetUID(), resource, o.namespace, o.name)
	for _, ref := range obj.GetOwnerReferences() {
		if ref.UID != "" { // A file may leave it out.
			o.owners = append(o.owners, ref.UID)
		}
	}
	return o
}

// keyOf stands in for the UID that an object in a file may lack.
func keyOf(uid types.UID, resource, namespace, name string) types.UID {
	return cmp.Or(uid, types.UID(resource+"/"+namespace+"/"+name))
}

func (f *Finder) keep(o *object) {
	if f.objects == nil {
		f.objects, f.dependents = map[types.UID]*object{}, map[types.UID][]*object{}
	}
	if f.objects[o.uid] != nil {
		return
	}
	f.objects[o.uid] = o
	for _, owner := range o.owners {
		f.dependents[owner] = append(f.dependents[owner], o)
	}
}

// Stuck lists the runs that have been unfinished for longer than after, and what has been terminating for over an hour, or for after
// if that is shorter. A dependent is left out where its owner stands for it.
func (f *Finder) Stuck(now time.Time, after time.Duration) findings.Stuck {
	found := findings.Stuck{
		After: ttl.Lifetime(after).String(), Unfinished: []findings.StuckObject{}, Terminating: []findings.StuckObject{},
	}
	longAgo := now.Add(-min(after, kinds.StuckTerminating))
	for _, o := range f.objects {
		switch {
		case o.deletion != nil:
			if o.deletion.since.Before(longAgo) && !f.blocksOwnerSince(o, longAgo) {
				found.Terminating = append(found.Terminating, f.terminating(o))
			}
		case o.isRun && !o.since.IsZero() && now.Sub(o.since) > after && !f.hasUnfinishedOwner(o):
			found.Unfinished = append(found.Unfinished, f.unfinished(o))
		}
	}
	for _, list := range [][]findings.StuckObject{found.Unfinished, found.Terminating} {
		slices.SortFunc(list, func(a, b findings.StuckObject) int {
			return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Resource, b.Resource),
				cmp.Compare(a.Name, b.Name))
		})
	}
	return found
}

// Of describes one object, whatever its age or owner. It is false unless that is terminating or an unfinished run.
func (f *Finder) Of(reduced *slim.Object) (findings.StuckObject, bool) {
	switch o := f.objects[keyOf(reduced.UID(), reduced.Resource(), reduced.Namespace(), reduced.Name())]; {
	case o != nil && o.deletion != nil:
		return f.terminating(o), true
	case o != nil && o.isRun:
		return f.unfinished(o), true
	}
	return findings.StuckObject{}, false
}

// hasUnfinishedOwner is false for what runs on beneath a finished owner, since nothing else would tell of that.
func (f *Finder) hasUnfinishedOwner(o *object) bool {
	return slices.ContainsFunc(o.owners, func(uid types.UID) bool {
		owner := f.objects[uid]
		return owner != nil && owner != o && owner.trouble.cause != ""
	})
}

// unfinished gives the most telling trouble of the run and all beneath it.
func (f *Finder) unfinished(run *object) findings.StuckObject {
	worst, beneath := run, f.beneath(run, func(_, dependent *object) bool { return dependent.trouble.cause != "" })
	if run.trouble.guessed && len(beneath) > 0 {
		worst = &object{trouble: trouble{cause: Running}}
	}
	for _, o := range beneath {
		// A guess about an owner in between is refuted by any dependent of it.
		if o.trouble.outranks(worst.trouble) && (!o.trouble.guessed || len(f.dependents[o.uid]) == 0) {
			worst = o
		}
	}
	detail := worst.trouble.detail
	if worst != run && worst.name != "" {
		detail = cmp.Or(detail, worst.trouble.cause) + " (" + worst.String() + ")"
	}
	return findings.StuckObject{
		Resource: run.resource, Namespace: run.namespace, Name: run.name, Since: run.since, Cause: worst.trouble.cause, Detail: detail,
	}
}

// beneath returns the dependents that it is told to follow, at any depth, sorted by name. References may form a cycle.
func (f *Finder) beneath(top *object, follows func(owner, dependent *object) bool) []*object {
	all, seen := []*object{top}, map[*object]bool{top: true}
	for i := 0; i < len(all); i++ {
		for _, o := range slices.Concat(f.dependents[all[i].uid], f.dependents[all[i].rayCluster]) {
			if !seen[o] && follows(all[i], o) {
				all, seen[o] = append(all, o), true
			}
		}
	}
	slices.SortFunc(all[1:], func(a, b *object) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.resource, b.resource))
	})
	return all[1:]
}

func (o *object) String() string { return o.resource + "/" + o.name }
