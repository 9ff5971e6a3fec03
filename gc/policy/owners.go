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
func (c *Judge) GoesWithOwner(r *Record, ns *Namespace) bool {
	j := c.decide(&Case{Record: r, Namespace: ns})
	return j.isChild()
}

// ResourceOf returns the watched resource that a reference names, or "".
func (c *Config) ResourceOf(owner metav1.OwnerReference) string {
	return c.watchedKinds[ownerKind(owner)]
}

// AsksToBeKept reports whether a child has a hold or a TTL of its own, which its owner may defeat.
func (r *Record) AsksToBeKept() bool {
	f := r.Facts()
	return f.guards.childOf != "" && (f.ttl.present || r.HasHold())
}

// OwnerWarning says whether a child will go with its owner sooner than its own annotations ask.
// The owner is the topmost one, or nil if it is not known.
func (j *Judgement) OwnerWarning(owner *Judgement) (Warning, bool) {
	wanted := j.requestedUntil()
	if j.guards.childOf == "" || j.deletedAt != 0 || j.config.Excludes(j.namespace) || !wanted.After(j.now) {
		return Warning{}, false
	}
	if owner == nil {
		return warningf(OverrideIneffective, "%s", wording{j}.goesWithOwner()), !j.keepsOwner()
	}
	o := *owner
	if j.keepsOwner() { // so that a caller need not walk over all the siblings of each child
		o.cascade.heldUntil = laterOf(o.cascade.heldUntil, j.holds.end())
	}
	switch goesAt := o.goesAt(); {
	case goesAt.IsZero() || !goesAt.Before(wanted):
		return Warning{}, false
	case o.native.field.set && !o.native.parkable && j.keepsOwner():
		return warningf(OverrideIneffective, "it will be deleted with %s/%s despite its hold, by that owner's own TTL field, "+
			"which ttlgc cannot safely edit; remove that field", o.resource, o.name), true
	}
	return warningf(OverrideIneffective,
		"it will be deleted with its owner, sooner than its own hold or TTL asks; keep the owner with `%s`", holdCommand(o.target())), true
}

// keepsOwner reports whether a child's own hold trips the guard descendant.
func (j *inputs) keepsOwner() bool { return j.holds.Active(j.now) && !j.isRunningPod() }

// HoldCommand is the command that holds the object.
func (r *Record) HoldCommand() string {
	return holdCommand(kubectlTarget(r.Resource(), r.Namespace(), r.Name))
}

func holdCommand(target string) string {
	return fmt.Sprintf("kubectl ttl hold %s --reason keep", target)
}

// goesWithOwner says what comes of a child's own hold or TTL.
func (j wording) goesWithOwner() string {
	switch {
	case j.keepsOwner():
		return fmt.Sprintf("its hold also keeps the %s that owns it", j.guards.childOf)
	case j.holds.Active(j.now):
		return fmt.Sprintf("its hold cannot keep it until it has finished, since it is deleted with the %s that owns it: hold the owner",
			j.guards.childOf)
	}
	return fmt.Sprintf("its own TTL cannot keep it, since it is deleted with the %s that owns it: set that on the owner", j.guards.childOf)
}

// requestedUntil is how long the object's own annotations ask to keep it, or zero if they do not.
func (j *inputs) requestedUntil() time.Time {
	own := j.ttl.value.of(j.outcome)
	if j.holds.indefinite() || j.ttl.problem != "" || own.value == forever {
		return endOfTime
	}
	if own.set && !j.finishedAt.IsZero() {
		return laterOf(j.holds.until, j.after(own.value))
	}
	return j.holds.until
}

// GoesAtOnce reports whether ttlgc deletes the object now, or leaves it to a TTL field that has passed.
func (j *Judgement) GoesAtOnce() bool {
	at := j.goesAt()
	return !at.IsZero() && !at.After(j.now)
}

// goesAt is when ttlgc or the object's own controller will delete it, or zero if neither is known to.
func (j *Judgement) goesAt() time.Time {
	if j.finishedAt.IsZero() || j.deletedAt != 0 {
		return time.Time{}
	}
	v := j.Verdict()
	if native := j.native.setting().value.bare; native.set && (j.native.field.set && v.Patch != Park || v.Patch == Restore) {
		return earlierOf(v.ExpiresAt, j.after(native.value))
	}
	return v.ExpiresAt
}
