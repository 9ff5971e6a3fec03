package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// This file finds what an object's deletion would take with it, and has the guard descendant.

// Dependents is what a caller knows of who owns what. Any owner reference counts, be it one of several:
// the other owners may be going too.
type Dependents interface {
	// Object may be nil for an object that is neither a child nor held.
	Object(uid types.UID) *slim.Object
	Children(owner types.UID) []*slim.Object
	VolumeClaims(owner types.UID) []*slim.VolumeClaim
	// Namespace is nil for one that is unread.
	Namespace(name string) *team.Namespace
}

// Cascade is what bears on a verdict among all that would go with an object. The zero Cascade is that of one that owns nothing.
type Cascade struct {
	held       *slim.Object // the descendant whose hold lasts longest
	heldUntil  time.Time
	unfinished *slim.Object
	hasPods    bool       // that have finished, and are not yet being deleted
	otherKeep  *otherKeep // the longest of the descendants' marks for other cleaners, or nil
	// selected says that a rule with archive matches a descendant, and archivedBy is that rule if the descendant is at hand.
	selected   bool
	archivedBy *config.Rule
	// The claims are in the order of their names.
	claims, scratch []*slim.VolumeClaim
	// ownersHeldUntil is known only for an object whose native TTL can be parked. See ownerOutlasts.
	ownersHeldUntil time.Time
	// The doubts say why a descendant or a claim that counts could have been missed.
	descendantsDoubt, claimsDoubt string
}

// CascadeOf walks down from an object, to any depth.
func (judge *Judge) CascadeOf(object *slim.Object, known Dependents, unfollowed Unfollowed) Cascade {
	if object.Terminating() {
		return Cascade{}
	}
	cascade := Cascade{descendantsDoubt: unfollowed.beneath(object.Resource())}
	if object.IsParkableChild() {
		cascade.descendantsDoubt = unfollowed.beneathOthers // its owners may be of any kind
		for _, owner := range AncestorsOf(object.Owners(), known) {
			cascade.ownersHeldUntil = ttl.LaterOf(cascade.ownersHeldUntil, owner.OwnHolds().End())
		}
	}
	cascade.addClaimsOf(object, known, unfollowed)
	for _, one := range DescendantsOf(object, known) {
		cascade.addClaimsOf(one, known, unfollowed)
		if !cascade.selected {
			cascade.archivedBy = judge.archivingRule(one, known.Namespace)
			cascade.selected = cascade.archivedBy != nil
		}
		if one.Terminating() { // nothing keeps it any more
			continue
		}
		cascade.hasPods = cascade.hasPods || one.Resource() == kinds.PodResource
		if one.Outcome() == "" && (cascade.unfinished == nil || one.Name() < cascade.unfinished.Name()) {
			cascade.unfinished = one
		}
		cascade.addHolds(one, one.OwnHolds())
		cascade.addOtherKeep(one, known)
		if one.Namespace() == object.Namespace() {
			continue
		}
		j := judge.decide(&Case{Object: one, Namespace: known.Namespace(one.Namespace())})
		j.anyNamespaceHold(func(h marks.Holds) bool {
			cascade.addHolds(one, h)
			return false
		})
		if j.holdsInDoubt() {
			cascade.descendantsDoubt = fmt.Sprintf("a hold in Namespace %s could not be seen, and it has a descendant there", j.Namespace)
		}
	}
	for _, claims := range []*[]*slim.VolumeClaim{&cascade.claims, &cascade.scratch} {
		slices.SortFunc(*claims, func(a, b *slim.VolumeClaim) int {
			return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
		})
		*claims = slices.Compact(*claims)
	}
	cascade.scratch = slices.DeleteFunc(cascade.scratch, func(v *slim.VolumeClaim) bool { return slices.Contains(cascade.claims, v) })
	return cascade
}

// DescendantsOf returns each once, though owner references can form a cycle. It leaves out the unfinished Pods, which
// the daemon does not watch.
func DescendantsOf(object *slim.Object, known Dependents) (all []*slim.Object) {
	children := known.Children(object.UID())
	if len(children) == 0 {
		return nil
	}
	seen := map[types.UID]bool{object.UID(): true}
	for next := 0; ; next++ {
		for _, child := range children {
			// A file may leave out the UID of what owns nothing.
			if !seen[child.UID()] && object.Reaches(child.Namespace()) && !child.IsRunningPod() {
				seen[child.UID()], all = child.UID() != "", append(all, child)
			}
		}
		if next == len(all) {
			return all
		}
		children = known.Children(all[next].UID())
	}
}

// AncestorsOf returns those of the owners that are known, and their own owners in turn, each once.
func AncestorsOf(owners []types.UID, known Dependents) (all []*slim.Object) {
	for pending := slices.Clone(owners); len(pending) > 0; pending = pending[1:] {
		if owner := known.Object(pending[0]); owner != nil && !slices.Contains(all, owner) {
			all, pending = append(all, owner), append(pending, owner.Owners()...)
		}
	}
	return all
}

func (c *Cascade) addHolds(descendant *slim.Object, holds marks.Holds) {
	until := holds.End()
	if until.After(c.heldUntil) || c.held != nil && until.Equal(c.heldUntil) && descendant.Name() < c.held.Name() {
		c.held, c.heldUntil = descendant, until
	}
}

// descendantHeld reports whether the hold of a descendant is in force.
func (j *inputs) descendantHeld() bool { return j.now.Before(j.cascade.heldUntil) }

// descendantsKeepUntil is zero if they do not keep the object, and ttl.EndOfTime if time alone does not end that.
func (j *inputs) descendantsKeepUntil() time.Time {
	if j.cascade.unfinished != nil {
		return ttl.EndOfTime
	}
	return j.cascade.heldUntil
}

// cascadeDoubt says why a guard that could keep the object cannot be judged, or is empty.
func (j *Judgement) cascadeDoubt() string {
	for _, owner := range j.ownersOfPod() {
		if doubt := owner.cascadeDoubt(); doubt != "" {
			return fmt.Sprintf("its owner %s is in doubt: %s", owner.fullName(), doubt)
		}
	}
	if j.cascade.descendantsDoubt == "" && j.now.Before(j.volumesWouldKeepUntil()) {
		return j.cascade.claimsDoubt
	}
	return j.cascade.descendantsDoubt
}
