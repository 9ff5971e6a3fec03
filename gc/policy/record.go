package policy

import (
	"slices"
	"strings"
	"time"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// Record is all that a verdict needs to know of one object. It never changes once made.
// There is one for every finished object in the cluster, so it is kept to 96 bytes.
type Record struct {
	Name            string
	UID             types.UID
	ResourceVersion string
	owner           types.UID // the controller, else the first owner
	finishedMicros  int64     // Unix microseconds; 0 if the object does not say
	facts           unique.Handle[facts]
	// These vary more than the facts do, and so are interned apart from them.
	parent unique.Handle[parent]
	labels keptLabels
}

// parent is the scheduler that made an object.
type parent struct {
	SchedulerRef
	uid        types.UID // empty if the scheduler knows its runs by a label
	controller bool
	detached   bool // the reference is in OwnerAnnotation
}

// FinishedAt is zero if the object does not say.
func (r *Record) FinishedAt() time.Time {
	if r.finishedMicros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(r.finishedMicros).UTC()
}

// facts are the answers that an object gave. Thousands of objects give the same ones,
// so they are interned and a record pays for one pointer.
type facts struct {
	resource  string
	namespace string
	outcome   kinds.Outcome
	problem   string // an expression of the kind failed
	waiting   bool   // the kind's waitFor is false
	deletedAt int64  // Unix seconds; 0 unless terminating
	soleOwner bool
	coOwners  string // the UIDs of all the owners of a child that has several, with commas between
	finalized bool   // carries another controller's finalizer
	noArchive bool   // opts out
	ttl       ttlSetting
	native    nativeTTL
	holds     Holds
	guards    guardMarks
	rules     ruleAnswers

	scratchVolumes  bool
	operatorCleanup ttl
	fingerprint     Fingerprint // of the config that asked
}

// Slim reduces an object to a record. The record fits any config with the same Fingerprint.
func (c *Config) Slim(kind *kinds.Kind, decoded metav1.Object) *Record {
	obj := kinds.NewObject(decoded)
	objectLabels, annotations, owners := obj.GetLabels(), obj.GetAnnotations(), obj.GetOwnerReferences()
	status, err := kind.Evaluate(obj)
	soleOwner := len(owners) == 1
	detached := readDetachedOwner(kind, annotations, owners)
	if detached != nil {
		owners = append(slices.Clip(owners), *detached)
	}
	f := facts{
		resource:  kind.Resource,
		namespace: obj.GetNamespace(),
		outcome:   status.Outcome,
		waiting:   status.Waiting,
		soleOwner: soleOwner,
		finalized: slices.ContainsFunc(obj.GetFinalizers(), func(name string) bool { return name != metav1.FinalizerDeleteDependents }),
		noArchive: optsOut(annotations),
		ttl:       readTTL(objectLabels, annotations),
		native:    readNative(kind, status, annotations),
		holds:     readHolds(objectLabels, annotations),
		guards:    c.readGuards(toolMarks{kind: kind, obj: obj, labels: objectLabels, annotations: annotations, hasOwner: len(owners) > 0}, owners),
		rules:     answerRules(c.rules[kind.Resource], obj, objectLabels, status.Outcome != ""),

		scratchVolumes:  kind.ScratchVolumes || kind.Resource == podResource,
		operatorCleanup: readOperatorCleanup(kind, decoded),
		fingerprint:     c.Fingerprint(kind.Resource),
	}
	if f.guards.childOf != "" && !soleOwner {
		var uids []string
		for _, ref := range owners {
			uids = append(uids, string(ref.UID))
		}
		f.coOwners = strings.Join(uids, ",")
	}
	if err != nil {
		f.problem = shorten(err.Error())
	}
	if deleted := obj.GetDeletionTimestamp(); deleted != nil {
		f.deletedAt = max(1, deleted.Unix())
	}
	record := &Record{
		Name:            obj.GetName(),
		UID:             obj.GetUID(),
		ResourceVersion: obj.GetResourceVersion(),
		facts:           unique.Make(f),
	}
	if !status.FinishedAt.IsZero() {
		record.finishedMicros = status.FinishedAt.Add(time.Microsecond - 1).UnixMicro() // rounded up: never early
	}
	if f.guards.childOf == "" {
		record.parent = intern(readScheduler(kind, objectLabels, owners, detached != nil))
	}
	for i, ref := range owners {
		if i == 0 || ref.Controller != nil && *ref.Controller {
			record.owner = ref.UID
		}
	}
	return record
}

// Paths lists the fields of a kind's objects that Slim can read. An empty path is the whole object.
func (c *Config) Paths(kind *kinds.Kind) [][]string {
	paths := append(kind.Paths(), operatorCleanupPaths(kind)...)
	for _, r := range c.rules[kind.Resource] {
		if r.waitFor != nil {
			paths = append(paths, r.waitFor.Paths()...)
		}
	}
	return paths
}

// Resource is the full name of the object's resource, such as jobs.batch.
func (r *Record) Resource() string { return r.facts.Value().resource }

// Namespace is empty for a cluster-scoped object.
func (r *Record) Namespace() string { return r.facts.Value().namespace }

// Outcome is empty while the object is unfinished.
func (r *Record) Outcome() kinds.Outcome { return r.facts.Value().outcome }

// Problem says which of the kind's expressions failed on the object, if any did.
func (r *Record) Problem() string { return r.facts.Value().problem }

// Finalized reports whether another controller's finalizer will delay the object's removal.
func (r *Record) Finalized() bool { return r.facts.Value().finalized }

// Terminating reports whether the object's deletion has begun.
func (r *Record) Terminating() bool { return r.facts.Value().deletedAt != 0 }

// IsHook reports whether Helm or Argo CD creates the object anew at each release.
func (r *Record) IsHook() bool { return r.facts.Value().guards.hook }

// Matters is false for a running object that needs no patch and no warning, whatever its Namespace says,
// and that keeps nothing else. The daemon keeps no record of those. A terminating object
// always matters, since the end of its record is taken to mean that it is gone.
func (r *Record) Matters() bool {
	f := r.Facts()
	return f.outcome != "" || f.problem != "" || f.deletedAt != 0 || f.native.field.set || f.native.parkedPresent ||
		f.ttl.problem != "" || f.holds != Holds{} || f.guards.badLift != "" ||
		f.operatorCleanup != ttl{} || r.Scheduler().Kind != nil || f.guards.childOf != "" && f.resource != podResource
}

// SoleOwner is the object's only owner, and is empty if it has none or several.
func (r *Record) SoleOwner() types.UID {
	if !r.Facts().soleOwner {
		return ""
	}
	return r.owner
}

// Owners are all those of a child, and none for any other object.
func (r *Record) Owners() (owners []types.UID) {
	f := r.Facts()
	switch {
	case f.guards.childOf == "":
		return nil
	case f.soleOwner:
		return []types.UID{r.owner}
	}
	for uid := range strings.SplitSeq(f.coOwners, ",") {
		owners = append(owners, types.UID(uid))
	}
	return owners
}

// Sweepable reports whether a child may be deleted ahead of the cluster's own cascade,
// once its sole owner has been. Anything unusual is left to the cluster.
func (c *Judge) Sweepable(r *Record, now time.Time) bool {
	f := r.Facts()
	return f.fit(c.Config) && f.outcome != "" && f.problem == "" && f.deletedAt == 0 && !f.waiting &&
		!f.guards.orphaning && f.guards.replicaOf == "" && !f.holds.Active(now) && !c.Excludes(f.namespace)
}

// Facts are what the object answered when it was reduced.
func (r *Record) Facts() facts { return r.facts.Value() }

// Parent is the zero value unless a scheduler made the object.
func (r *Record) Parent() parent { return valueOf(r.parent) }
