package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// This file finds what an object's deletion would take with it, and has the guard descendant.

// Dependents is what a caller knows of who owns what. Any owner reference counts, be it one of several:
// the other owners may be going too.
type Dependents interface {
	// Record may be nil for an object that is neither a child nor held.
	Record(uid types.UID) *Record
	Children(owner types.UID) []*Record
	VolumeClaims(owner types.UID) []*VolumeClaim
	// Namespace is asked only about the descendants of a cluster-scoped object. It is nil for one that is unread.
	Namespace(name string) *Namespace
}

// Cascade is what bears on a verdict among all that would go with an object. The zero Cascade is that of one that owns nothing.
type Cascade struct {
	held       *Record // the descendant whose hold lasts longest
	heldUntil  time.Time
	unfinished *Record
	// The claims are in the order of their names.
	claims, scratch []*VolumeClaim
	// ownersHeldUntil is known only for an object whose native TTL can be parked. See ownerOutlasts.
	ownersHeldUntil time.Time
	// The doubts say why a descendant or a claim that counts could have been missed.
	descendantsDoubt, claimsDoubt string
}

// CascadeOf walks down from an object, to any depth.
func (c *Judge) CascadeOf(r *Record, known Dependents, unfollowed Unfollowed) Cascade {
	if r.Terminating() {
		return Cascade{}
	}
	cascade := Cascade{descendantsDoubt: unfollowed.beneath(r.Resource())}
	if r.IsParkableChild() {
		cascade.descendantsDoubt = unfollowed.beneathOthers // its owners may be of any kind
		for _, owner := range AncestorsOf(r.Owners(), known) {
			cascade.ownersHeldUntil = laterOf(cascade.ownersHeldUntil, owner.ownHolds().end())
		}
	}
	cascade.addClaimsOf(r, known, unfollowed)
	for _, one := range DescendantsOf(r, known) {
		cascade.addClaimsOf(one, known, unfollowed)
		if one.Terminating() { // nothing keeps it any more
			continue
		}
		if one.Outcome() == "" && (cascade.unfinished == nil || one.Name < cascade.unfinished.Name) {
			cascade.unfinished = one
		}
		cascade.addHolds(one, one.ownHolds())
		if one.Namespace() == r.Namespace() {
			continue
		}
		j := c.decide(&Case{Record: one, Namespace: known.Namespace(one.Namespace())})
		j.anyNamespaceHold(func(h Holds) bool {
			cascade.addHolds(one, h)
			return false
		})
		if j.holdsInDoubt() {
			cascade.descendantsDoubt = fmt.Sprintf("a hold in Namespace %s could not be seen, and it has a descendant there", j.namespace)
		}
	}
	for _, claims := range []*[]*VolumeClaim{&cascade.claims, &cascade.scratch} {
		slices.SortFunc(*claims, func(a, b *VolumeClaim) int {
			return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
		})
		*claims = slices.Compact(*claims)
	}
	cascade.scratch = slices.DeleteFunc(cascade.scratch, func(v *VolumeClaim) bool { return slices.Contains(cascade.claims, v) })
	return cascade
}

// DescendantsOf returns each once, though owner references can form a cycle. It leaves out the unfinished Pods, which
// the daemon does not watch.
func DescendantsOf(r *Record, known Dependents) (all []*Record) {
	children := known.Children(r.UID)
	if len(children) == 0 {
		return nil
	}
	seen := map[types.UID]bool{r.UID: true}
	for next := 0; ; next++ {
		for _, child := range children {
			// A file may leave out the UID of what owns nothing.
			if !seen[child.UID] && r.reaches(child.Namespace()) && !child.IsRunningPod() {
				seen[child.UID], all = child.UID != "", append(all, child)
			}
		}
		if next == len(all) {
			return all
		}
		children = known.Children(all[next].UID)
	}
}

// AncestorsOf returns those of the owners that are known, and their own owners in turn, each once.
func AncestorsOf(owners []types.UID, known Dependents) (all []*Record) {
	for pending := slices.Clone(owners); len(pending) > 0; pending = pending[1:] {
		if owner := known.Record(pending[0]); owner != nil && !slices.Contains(all, owner) {
			all, pending = append(all, owner), append(pending, owner.Owners()...)
		}
	}
	return all
}

// IsParkableChild reports whether the hold of an owner would park the object's native TTL.
func (r *Record) IsParkableChild() bool {
	f := r.Facts()
	return f.guards.childOf != "" && f.native.parkable && (f.native.field.set || f.native.parkedPresent)
}

// reaches is false for another namespace than the owner's, since Kubernetes follows no reference that leads there.
func (r *Record) reaches(namespace string) bool {
	return r.Namespace() == "" || r.Namespace() == namespace
}

// IsRunningPod is true for a Pod that has not finished. It keeps no owner, held or not.
func (r *Record) IsRunningPod() bool { return r.Facts().isRunningPod() }

func (f facts) isRunningPod() bool { return f.resource == podResource && f.outcome == "" }

func (c *Cascade) addHolds(descendant *Record, holds Holds) {
	until := holds.end()
	if until.After(c.heldUntil) || c.held != nil && until.Equal(c.heldUntil) && descendant.Name < c.held.Name {
		c.held, c.heldUntil = descendant, until
	}
}

// end is zero without a hold, and endOfTime for one that lasts until it is removed.
func (h Holds) end() time.Time {
	if h.indefinite() {
		return endOfTime
	}
	return h.until
}

// MattersAlikeToOwners reports whether two records of one object give its owners the same Cascade. Either may be nil.
// The likely case is a finished Pod that comes or goes, and that must not cost a walk over all its siblings.
func (r *Record) MattersAlikeToOwners(other *Record, ownsAny bool) bool {
	if r == nil || other == nil {
		one := cmp.Or(r, other)
		return one == nil || !ownsAny && one.Outcome() != "" && !one.HasHold()
	}
	return r.HeldAlike(other) && (r.Outcome() == "") == (other.Outcome() == "") &&
		(r.Terminating() == other.Terminating() || r.Outcome() != "" && !r.HasHold()) && slices.Equal(r.Owners(), other.Owners())
}

// HeldAlike reports whether two records of one object have the same holds. Either may be nil, and then has none.
func (r *Record) HeldAlike(other *Record) bool { return r.ownHolds() == other.ownHolds() }

func (r *Record) ownHolds() Holds {
	if r == nil {
		return Holds{}
	}
	return r.Facts().holds
}

// HasHold is true for an object with a hold of its own, be it misspelt or over.
func (r *Record) HasHold() bool { return r.ownHolds() != Holds{} }

// Unfollowed names the resources that a Cascade rests on, and that are not being followed. The zero value names none.
type Unfollowed struct {
	beneathPods, beneathJobs, beneathOthers, claims string
}

// WithLoading adds a resource that is being listed for the first time, which every owner waits for.
func (u Unfollowed) WithLoading(resource string) Unfollowed {
	return u.with(resource, resource+" have not been listed yet", true, true)
}

// WithFailing adds a resource that cannot be watched. Only the owners that are likely to have such descendants
// wait for it, so that one broken CRD does not stop all clean-up.
func (u Unfollowed) WithFailing(resource string) Unfollowed {
	return u.with(resource, resource+" cannot be read", resource == podResource, resource == podResource || resource == jobResource)
}

func (u Unfollowed) with(resource, why string, beneathPods, beneathJobs bool) Unfollowed {
	if resource == VolumeClaimResource {
		u.claims = why + ", and it may own one"
		return u
	}
	why += ", and one of them may be a descendant that is held or unfinished"
	u.beneathOthers = cmp.Or(u.beneathOthers, why)
	if beneathJobs {
		u.beneathJobs = cmp.Or(u.beneathJobs, why)
	}
	if beneathPods {
		u.beneathPods = cmp.Or(u.beneathPods, why)
	}
	return u
}

// beneath takes any kind that it does not know for one that may own anything, as pipelines do.
func (u Unfollowed) beneath(resource string) string {
	if resource == podResource {
		return u.beneathPods
	}
	switch _, group, _ := strings.Cut(resource, "."); group {
	case "batch", "batch.volcano.sh", "jobset.x-k8s.io", "kubeflow.org", "sparkoperator.k8s.io", "ray.io", "apps.kruise.io":
		return u.beneathJobs // of the watched kinds, their controllers make only Jobs and Pods
	}
	return u.beneathOthers
}

// KeepsAlike reports whether both keep the same objects, whichever resources they name.
func (u Unfollowed) KeepsAlike(other Unfollowed) bool {
	doubts := func(u Unfollowed) [4]bool {
		return [4]bool{u.beneathPods != "", u.beneathJobs != "", u.beneathOthers != "", u.claims != ""}
	}
	return doubts(u) == doubts(other)
}

// descendantHeld reports whether the hold of a descendant is in force.
func (j *inputs) descendantHeld() bool { return j.now.Before(j.cascade.heldUntil) }

// descendantOutlasts is holdOutlasts for the holds of descendants.
func (j *Judgement) descendantOutlasts(rival ttl) bool { return j.outlasts(j.cascade.heldUntil, rival) }

// ownerOutlasts is holdOutlasts for the holds of owners: a JobSet that is held is of no use without its Jobs and their Pods.
func (j *Judgement) ownerOutlasts(rival ttl) bool {
	return j.outlasts(j.cascade.ownersHeldUntil, rival)
}

func (j *Judgement) outlasts(heldUntil time.Time, rival ttl) bool {
	return j.now.Before(heldUntil) && j.inAnyOutcome(func(outcome kinds.Outcome) bool {
		theirs := rival.of(outcome)
		return theirs.set && (j.finishedAt.IsZero() || j.after(theirs.value).Before(heldUntil))
	})
}

// descendantsKeepUntil is zero if they do not keep the object, and endOfTime if time alone does not end that.
func (j *inputs) descendantsKeepUntil() time.Time {
	if j.cascade.unfinished != nil {
		return endOfTime
	}
	return j.cascade.heldUntil
}

// cascadeDoubt says why a guard that could keep the object cannot be judged, or is empty.
func (j *Judgement) cascadeDoubt() string {
	if j.cascade.descendantsDoubt == "" && j.now.Before(j.volumesWouldKeepUntil()) {
		return j.cascade.claimsDoubt
	}
	return j.cascade.descendantsDoubt
}

func (j wording) whyDescendant() string {
	if !j.descendantHeld() {
		return fmt.Sprintf("its descendant %s has not finished, and would be deleted with it", j.nameOf(j.cascade.unfinished))
	}
	held := j.cascade.held
	if own := held.ownHolds().Describe(j.now); own != "" {
		return fmt.Sprintf("its descendant %s would be deleted with it, and is held by %s; `kubectl ttl release %s` ends a hold",
			j.nameOf(held), own, kubectlTarget(held.Resource(), held.Namespace(), held.Name))
	}
	return fmt.Sprintf("its descendant %s would be deleted with it, and is held there", j.nameOf(held))
}

func (j wording) nameOf(descendant *Record) string {
	name := descendant.Resource() + "/" + descendant.Name
	if descendant.Namespace() != j.namespace {
		name += " in Namespace " + descendant.Namespace()
	}
	return name
}
