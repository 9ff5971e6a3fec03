package policy

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func ownerKind(ref metav1.OwnerReference) string {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind().String()
}

// GoverningOwner returns the owner whose TTL governs obj, or nil if obj is not a child.
// A rule can lift that for a Pod's Pod: see GoesWithOwner.
func (c *Config) GoverningOwner(obj metav1.Object) *metav1.OwnerReference {
	for _, ref := range obj.GetOwnerReferences() {
		if c.watchedKinds[ownerKind(ref)] != "" {
			return &ref
		}
	}
	return nil
}

// GoesWithOwner reports whether the child guard applies, so that ttlgc never deletes the object by itself.
func (c *Config) GoesWithOwner(r *Record, ns *Namespace) bool {
	j := c.judge(r, ns, Rank{}, time.Time{})
	return j.keeps(ReasonChild)
}

// OwnerOf names the only owner of a child, where that can matter to OwnerWarning.
// Both results are empty otherwise.
func (c *Config) OwnerOf(r *Record) (resource, name string) {
	owner := valueOf(r.parent)
	if owner.Name == "" || owner.Kind != nil {
		return "", ""
	}
	return c.watchedKinds[r.facts.Value().guards.childOf], owner.Name
}

// AsksToBeKept reports whether a child has a hold or a TTL of its own, which its owner may defeat.
func (r *Record) AsksToBeKept() bool {
	f := r.facts.Value()
	return f.guards.childOf != "" && f.hasOwnRequest()
}

func (f *facts) hasOwnRequest() bool { return f.ttl.present || f.holds != Holds{} }

// OwnerWarning says whether a child will go with its owner sooner than its own annotations ask.
// The owner is the topmost one, or nil if it is not known; the rank is the owner's.
func (c *Config) OwnerWarning(child, owner *Record, ns *Namespace, rank Rank, now time.Time) (Warning, bool) {
	j := c.judge(child, ns, Rank{}, now)
	wanted := j.requestedUntil()
	if j.guards.childOf == "" || j.deletedAt != 0 || c.excludes(j.namespace) || !wanted.After(now) {
		return Warning{}, false
	}
	if owner == nil {
		return warningf(OverrideIneffective, "%s", j.goesWithOwner()), true
	}
	ownerJudged := c.judge(owner, ns, rank, now)
	if goesAt := ownerJudged.goesAt(); goesAt.IsZero() || !goesAt.Before(wanted) {
		return Warning{}, false
	}
	return warningf(OverrideIneffective,
		"it will be deleted with its owner, sooner than its own hold or TTL asks; keep the owner with `%s`", owner.HoldCommand()), true
}

// HoldCommand is the command that holds the object.
func (r *Record) HoldCommand() string {
	return fmt.Sprintf("kubectl ttl hold %s --reason keep", kubectlTarget(r.Resource(), r.Namespace(), r.Name))
}

func (j *judgement) goesWithOwner() string {
	return fmt.Sprintf("its own hold or TTL cannot keep it, since it is deleted with the %s that owns it: set them on the owner",
		j.guards.childOf)
}

// requestedUntil is how long the object's own annotations ask to keep it, or zero if they do not.
func (j *judgement) requestedUntil() time.Time {
	own := j.ttl.value.of(j.outcome)
	if j.holds.indefinite() || j.ttl.problem != "" || own.value == forever {
		return endOfTime
	}
	if own.set && !j.finishedAt.IsZero() {
		return laterOf(j.holds.until, j.after(own.value))
	}
	return j.holds.until
}

// goesAt is when ttlgc or the object's own controller will delete it, or zero if neither is known to.
func (j *judgement) goesAt() time.Time {
	if j.finishedAt.IsZero() || j.deletedAt != 0 {
		return time.Time{}
	}
	v := j.verdict()
	if native := j.native.setting().value.bare; native.set && j.native.field.set && v.Patch != Park {
		return earlierOf(v.ExpiresAt, j.after(native.value))
	}
	return v.ExpiresAt
}
