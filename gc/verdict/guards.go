package verdict

import (
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

func (j *levels) lifted(guard marks.GuardSet) bool {
	return (j.Guards.Lifted|j.matched.lifted)&guard != 0
}

// helmGuards reports whether the helm guard stops a TTL from that source.
func (j *levels) helmGuards(source ttl.Source) bool {
	return j.Guards.HelmRelease && source.IsDefault() && !j.lifted(marks.GuardHelm)
}

// guardedForGood reports whether a guard stops ttlgc from deleting the object, however long it waits.
func (j *Judgement) guardedForGood() bool {
	return j.Guards.Orphaning || slices.ContainsFunc([]Reason{ReasonChild, ReasonReplica, ReasonOwned, ReasonGitOps}, j.keeps)
}

// isChild reports whether the object goes with its owner, and never by itself.
func (j *levels) isChild() bool {
	return j.Guards.ChildOf != "" && (!j.Guards.PodOfPods || !j.lifted(marks.GuardChild))
}

// GoesWithOwner reports whether the child guard applies, so that ttlgc never deletes the object by itself.
func (judge *Judge) GoesWithOwner(object *slim.Object, ns *team.Namespace) bool {
	j := judge.decide(&Case{Object: object, Namespace: ns})
	return j.isChild()
}

// Sweepable reports whether a child may be deleted ahead of the cluster's own cascade,
// once its sole owner has been. Anything unusual is left to the cluster.
func (judge *Judge) Sweepable(object *slim.Object, now time.Time) bool {
	f := object.Facts()
	return f.Fit(judge.Config) && f.Outcome != "" && f.Problem == "" && f.DeletedAt == 0 && !f.Waiting &&
		!f.Guards.Orphaning && f.Guards.ReplicaOf == "" && !f.Holds.Active(now) && !judge.Excludes(f.Namespace)
}
