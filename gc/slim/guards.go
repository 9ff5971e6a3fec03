package slim

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/words"
)

// guardMarks names what trips each guard; an empty field means that nothing does.
// It holds no object names, so that siblings share one copy.
type guardMarks struct {
	ChildOf     string // Kind.group
	PodOfPods   bool   // a Pod whose controller is a Pod, or whose owners all are, such as a Spark executor
	OwnedBy     string // Kind.group
	ReplicaOf   string
	GitOpsTool  string
	HelmRelease bool
	hook        bool // of Helm or Argo CD
	OfAnApp     bool // has a label by which Argo CD may track it
	Orphaning   bool // carries the orphan finalizer
	Lifted      marks.GuardSet
	BadLift     string // an entry of ignore-guards that lifts nothing
}

func readGuards(c *config.Config, tools marks.Tools, owners []metav1.OwnerReference) guardMarks {
	found := guardMarks{
		PodOfPods:   tools.Kind.Resource == kinds.PodResource && len(owners) > 0,
		ReplicaOf:   tools.ReplicaOf(),
		GitOpsTool:  tools.GitOpsTool(c.GitOpsLabels()),
		HelmRelease: tools.InHelmRelease(),
		hook:        tools.IsHook(),
		OfAnApp:     tools.HasInstanceLabel(c.GitOpsLabels()),
		Orphaning:   slices.Contains(tools.Obj.GetFinalizers(), metav1.FinalizerOrphanDependents),
	}
	for _, ref := range owners {
		owner := config.OwnerKind(ref)
		switch {
		case c.WatchedByKind[owner] != "":
			found.ChildOf = owner
		case !c.SafeOwners[owner]:
			found.OwnedBy = owner
		}
		found.PodOfPods = found.PodOfPods && owner == "Pod"
	}
	if controller := metav1.GetControllerOfNoCopy(tools.Obj); controller != nil && config.OwnerKind(*controller) == "Pod" {
		found.PodOfPods = tools.Kind.Resource == kinds.PodResource
	}
	for name := range strings.SplitSeq(tools.Annotations[marks.IgnoreGuardsAnnotation], ",") {
		lifted := marks.GuardsNamed(name) &^ marks.GuardChild
		found.Lifted |= lifted
		if lifted == 0 && strings.TrimSpace(name) != "" {
			found.BadLift = words.Shorten(strings.TrimSpace(name))
		}
	}
	return found
}

// HasInstanceLabel is true for a run that must keep its owner: under label tracking, Argo CD would prune it otherwise.
func (o *Object) HasInstanceLabel() bool { return o.Facts().Guards.OfAnApp }
