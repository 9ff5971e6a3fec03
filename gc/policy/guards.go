package policy

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// builtInSafeOwners are known not to run a finished child again when it is deleted.
func builtInSafeOwners() []string {
	owners := []string{"ReplicaSet.apps"}
	for _, scheduler := range kinds.Schedulers() {
		owners = append(owners, scheduler.Kind+"."+scheduler.Group())
	}
	return owners
}

// buildOwners gives, by resource, the owner that starts builds and does not bring a deleted one back.
// It is trusted only with the optional definition: a config's own never had that.
func buildOwners() map[string]string {
	return map[string]string{"builds.build.openshift.io": "BuildConfig.build.openshift.io",
		"buildruns.shipwright.io": "Build.shipwright.io"}
}

// guardMarks names what trips each guard; an empty field means that nothing does.
// It holds no object names, so that siblings share one copy.
type guardMarks struct {
	childOf     string // Kind.group
	podOfPods   bool   // a Pod whose owners are all Pods, such as a Spark executor
	ownedBy     string // Kind.group
	replicaOf   string
	gitOpsTool  string
	helmRelease bool
	hook        bool // of Helm or Argo CD
	ofAnApp     bool // has a label by which Argo CD may track it
	orphaning   bool // carries the orphan finalizer
	lifted      guardSet
	badLift     string // an entry of ignore-guards that lifts nothing
}

// guardSet is a set of the guards that can be lifted.
type guardSet uint8

const (
	guardOwned guardSet = 1 << iota
	guardGitOps
	guardHelm
	guardVolumes
	guardChild // only by a rule, and only for a Pod of Pods
)

// guardsNamed returns what an entry of ignoreGuards lifts, which is nothing for an unknown name.
func guardsNamed(name string) guardSet {
	switch lowerASCII(strings.TrimSpace(name)) {
	case "owned":
		return guardOwned
	case "gitops":
		return guardGitOps | guardHelm
	case "helm":
		return guardHelm
	case "volumes":
		return guardVolumes
	case "child":
		return guardChild
	}
	return 0
}

func (c *Config) readGuards(tools toolMarks, owners []metav1.OwnerReference) guardMarks {
	marks := guardMarks{
		podOfPods:   tools.kind.Resource == podResource && len(owners) > 0,
		replicaOf:   tools.replicaOf(),
		gitOpsTool:  tools.gitOpsTool(c.GitOpsLabels()),
		helmRelease: tools.inHelmRelease(),
		hook:        tools.isHook(),
		ofAnApp:     tools.hasInstanceLabel(c.GitOpsLabels()),
		orphaning:   slices.Contains(tools.obj.GetFinalizers(), metav1.FinalizerOrphanDependents),
	}
	for _, ref := range owners {
		owner := ownerKind(ref)
		switch {
		case c.watchedKinds[owner] != "":
			marks.childOf = owner
		case !c.safeOwners[owner]:
			marks.ownedBy = owner
		}
		marks.podOfPods = marks.podOfPods && owner == "Pod"
	}
	for name := range strings.SplitSeq(tools.annotations[IgnoreGuardsAnnotation], ",") {
		lifted := guardsNamed(name) &^ guardChild
		marks.lifted |= lifted
		if lifted == 0 && strings.TrimSpace(name) != "" {
			marks.badLift = shorten(strings.TrimSpace(name))
		}
	}
	return marks
}

func (j *levels) lifted(guard guardSet) bool { return (j.guards.lifted|j.matched.lifted)&guard != 0 }

// helmGuards reports whether the helm guard stops a TTL from that source.
func (j *levels) helmGuards(source Source) bool {
	return j.guards.helmRelease && source.isDefault() && !j.lifted(guardHelm)
}

// guardedForGood reports whether a guard stops ttlgc from deleting the object, however long it waits.
func (j *Judgement) guardedForGood() bool {
	return j.guards.orphaning || slices.ContainsFunc([]Reason{ReasonChild, ReasonReplica, ReasonOwned, ReasonGitOps}, j.keeps)
}

// isChild reports whether the object goes with its owner, and never by itself.
func (j *levels) isChild() bool {
	return j.guards.childOf != "" && (!j.guards.podOfPods || !j.lifted(guardChild))
}
