package policy

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

const cronJobOwner = "CronJob.batch"

// builtInSafeOwners are known not to run a finished child again when it is deleted.
func builtInSafeOwners() []string {
	return []string{
		cronJobOwner, "CronWorkflow.argoproj.io", "CronJob.batch.volcano.sh",
		"ScheduledSparkApplication.sparkoperator.k8s.io", "RayCronJob.ray.io", "ScaledJob.keda.sh", "ReplicaSet.apps",
	}
}

// guardMarks names what trips each guard; an empty field means that nothing does.
// It holds no object names, so that siblings share one copy.
type guardMarks struct {
	childOf    string // Kind.group
	ownedBy    string // Kind.group
	replicaOf  string
	gitOpsTool string
	orphaning  bool // carries the orphan finalizer
	cronJob    bool // a Job under a CronJob's history limits
	lifted     liftedGuards
	badLift    string // an entry of ignore-guards that lifts nothing
}

type liftedGuards struct{ owned, gitOps bool }

// lift reports whether name is a guard that can be lifted.
func (l *liftedGuards) lift(name string) bool {
	switch Reason(lowerASCII(strings.TrimSpace(name))) {
	case ReasonOwned:
		l.owned = true
	case ReasonGitOps:
		l.gitOps = true
	default:
		return false
	}
	return true
}

func (c *Config) readGuards(kind *kinds.Kind, obj metav1.Object, labels, annotations map[string]string) guardMarks {
	marks := guardMarks{
		replicaOf:  replicaOf(labels, annotations),
		gitOpsTool: gitOpsTool(kind, obj, labels, annotations),
		orphaning:  slices.Contains(obj.GetFinalizers(), metav1.FinalizerOrphanDependents),
	}
	for _, ref := range obj.GetOwnerReferences() {
		owner := ownerKind(ref)
		switch {
		case c.watchedKinds[owner]:
			marks.childOf = owner
		case !c.safeOwners[owner]:
			marks.ownedBy = owner
		}
		marks.cronJob = marks.cronJob || owner == cronJobOwner
	}
	for name := range strings.SplitSeq(annotations[IgnoreGuardsAnnotation], ",") {
		if strings.TrimSpace(name) != "" && !marks.lifted.lift(name) {
			marks.badLift = shorten(strings.TrimSpace(name))
		}
	}
	return marks
}

func ownerKind(ref metav1.OwnerReference) string {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind().String()
}

// GoverningOwner returns the owner whose TTL governs obj, or nil if obj is not a child.
func (c *Config) GoverningOwner(obj metav1.Object) *metav1.OwnerReference {
	for _, ref := range obj.GetOwnerReferences() {
		if c.watchedKinds[ownerKind(ref)] {
			return &ref
		}
	}
	return nil
}

func replicaOf(labels, annotations map[string]string) string {
	// Karmada has moved these between labels and annotations over its releases.
	for _, key := range [...]string{
		"resourcetemplate.karmada.io/uid", "work.karmada.io/name",
		"resourcebinding.karmada.io/name", "clusterresourcebinding.karmada.io/name",
		"resourcebinding.karmada.io/key", "resourcebinding.karmada.io/permanent-id",
	} {
		if has(annotations, key) || has(labels, key) {
			return "Karmada"
		}
	}
	switch {
	case labels["karmada.io/managed"] == "true":
		return "Karmada"
	case has(labels, "kueue.x-k8s.io/multikueue-origin"):
		return "MultiKueue"
	case has(annotations, "kubernetes.io/config.mirror"):
		return "the kubelet"
	}
	return ""
}

func gitOpsTool(kind *kinds.Kind, obj metav1.Object, labels, annotations map[string]string) string {
	helmHook := has(annotations, "helm.sh/hook")
	argoHook := annotations["argocd.argoproj.io/hook"]
	trackingID, tracked := annotations["argocd.argoproj.io/tracking-id"]
	switch {
	case tracked && !helmHook && (argoHook == "" || strings.TrimSpace(argoHook) == "Skip") && !namesAnother(trackingID, kind, obj):
		return "Argo CD"
	case has(labels, "helm.toolkit.fluxcd.io/name") && !helmHook:
		return "Flux"
	case has(labels, "kustomize.toolkit.fluxcd.io/name"): // a Kustomization knows no hooks, and applies them all again
		return "Flux"
	}
	return ""
}

// namesAnother recognises a tracking ID, app:group/Kind:namespace/name, that was inherited
// from a parent. Argo CD disregards those. An ID that cannot be read counts as the object's own.
func namesAnother(trackingID string, kind *kinds.Kind, obj metav1.Object) bool {
	parts := strings.SplitN(trackingID, ":", 3)
	if len(parts) != 3 {
		return false
	}
	namespace, name, found := strings.Cut(parts[2], "/")
	if !found || !strings.Contains(parts[1], "/") {
		return false
	}
	otherNamespace := namespace != "" && obj.GetNamespace() != "" && namespace != obj.GetNamespace()
	return parts[1] != kind.Group()+"/"+kind.Kind || name != obj.GetName() || otherNamespace
}

func has(m map[string]string, key string) bool {
	_, found := m[key]
	return found
}
