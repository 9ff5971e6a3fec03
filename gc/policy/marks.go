package policy

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// toolMarks reads the labels and annotations by which a tool claims an object, and would create it again.
// Schedulers copy their own marks to their runs, so most tests also look for signs of such a copy.
type toolMarks struct {
	kind                *kinds.Kind
	obj                 metav1.Object
	labels, annotations map[string]string
	hasOwner            bool
}

// madeByAnother is true for what a controller made. The tools themselves apply a fixed name with no owner.
func (m toolMarks) madeByAnother() bool { return m.hasOwner || m.obj.GetGenerateName() != "" }

// isHook is true for what some tool creates anew at each release, whether or not it was deleted.
func (m toolMarks) isHook() bool { return m.isReleaseHook() || m.replacedByKluctl() }

// isReleaseHook is true for what Helm and Argo CD replace at each release, and never miss.
func (m toolMarks) isReleaseHook() bool {
	argoHook := m.annotations["argocd.argoproj.io/hook"]
	return has(m.annotations, "helm.sh/hook") || argoHook != "" && strings.TrimSpace(argoHook) != "Skip"
}

// replicaOf names what keeps the object as a copy of another, or is empty.
func (m toolMarks) replicaOf() string {
	switch {
	case m.fromKarmada():
		return "Karmada"
	case has(m.labels, "kueue.x-k8s.io/multikueue-origin"):
		return "MultiKueue"
	case has(m.annotations, "kubernetes.io/config.mirror"):
		return "the kubelet"
	}
	return ""
}

func (m toolMarks) fromKarmada() bool {
	if m.hasOwner { // Karmada strips the owners from its copies
		return false
	}
	// Karmada has moved these between labels and annotations over its releases.
	for _, key := range [...]string{
		"resourcetemplate.karmada.io/uid", "work.karmada.io/name",
		"resourcebinding.karmada.io/name", "clusterresourcebinding.karmada.io/name",
		"resourcebinding.karmada.io/key", "resourcebinding.karmada.io/permanent-id",
	} {
		if has(m.annotations, key) || has(m.labels, key) {
			return true
		}
	}
	return m.labels["karmada.io/managed"] == "true"
}

// inHelmRelease is true for an ordinary object of a release, which the next upgrade would create again.
func (m toolMarks) inHelmRelease() bool {
	return has(m.annotations, "meta.helm.sh/release-name") && !m.isReleaseHook() && !m.madeByAnother()
}

// gitOpsTool names the tool that tracks the object, or is empty. The config adds trackingLabels.
func (m toolMarks) gitOpsTool(trackingLabels []string) string {
	switch {
	case m.trackedByArgoCD():
		return "Argo CD"
	case m.appliedByFlux():
		return "Flux"
	case m.deployedByKapp():
		return "kapp"
	case m.deployedByKluctl():
		return "Kluctl"
	case m.isReleaseHook() || m.madeByAnother():
		return ""
	case has(m.labels, "argocd.argoproj.io/instance"):
		return "Argo CD"
	case has(m.annotations, "objectset.rio.cattle.io/id"):
		return "Fleet"
	case m.managedByConfigSync():
		return "Config Sync"
	}
	for _, key := range trackingLabels {
		if has(m.labels, key) {
			return "the tool that set its label " + key
		}
	}
	return ""
}

// hasInstanceLabel is true for what Argo CD may take for part of an application, were it to have no owner.
func (m toolMarks) hasInstanceLabel(trackingLabels []string) bool {
	return has(m.labels, "app.kubernetes.io/instance") || has(m.labels, "argocd.argoproj.io/instance") ||
		slices.ContainsFunc(trackingLabels, func(key string) bool { return has(m.labels, key) })
}

func (m toolMarks) trackedByArgoCD() bool {
	trackingID, tracked := m.annotations["argocd.argoproj.io/tracking-id"]
	return tracked && !m.isReleaseHook() && !m.namesAnother(trackingID)
}

// namesAnother recognises a tracking ID, app:group/Kind:namespace/name, that was inherited
// from a parent. Argo CD disregards those. An ID that cannot be read counts as the object's own.
func (m toolMarks) namesAnother(trackingID string) bool {
	parts := strings.SplitN(trackingID, ":", 3)
	if len(parts) != 3 {
		return false
	}
	namespace, name, found := strings.Cut(parts[2], "/")
	if !found || !strings.Contains(parts[1], "/") {
		return false
	}
	otherNamespace := namespace != "" && m.obj.GetNamespace() != "" && namespace != m.obj.GetNamespace()
	return parts[1] != m.kind.Group()+"/"+m.kind.Kind || name != m.obj.GetName() || otherNamespace
}

func (m toolMarks) appliedByFlux() bool {
	inRelease := has(m.labels, "helm.toolkit.fluxcd.io/name") && !has(m.annotations, "helm.sh/hook")
	// A Kustomization and a ResourceSet know no hooks, and apply them all again.
	if !inRelease && !has(m.labels, "kustomize.toolkit.fluxcd.io/name") && !has(m.labels, "resourceset.fluxcd.controlplane.io/name") {
		return false
	}
	if !m.madeByAnother() { // a restore from a backup also loses Flux's entry in managedFields
		return true
	}
	writers := m.obj.GetManagedFields()
	return len(writers) == 0 || slices.ContainsFunc(writers, func(entry metav1.ManagedFieldsEntry) bool {
		return strings.Contains(entry.Manager, "kustomize-controller") || strings.Contains(entry.Manager, "helm-controller") ||
			strings.Contains(entry.Manager, "flux-operator")
	})
}

// deployedByKapp goes by the identity, v1;namespace/group/Kind/name;apiVersion, as kapp does, which knows no hooks.
// Its label says nothing, since kapp also puts that in every template.
func (m toolMarks) deployedByKapp() bool {
	identity, marked := m.annotations["kapp.k14s.io/identity"]
	if !marked {
		return false
	}
	parts := strings.Split(identity, ";")
	if len(parts) != 3 || parts[0] != "v1" {
		return !m.madeByAnother()
	}
	namespace, rest, _ := strings.Cut(parts[1], "/")
	return rest == m.kind.Group()+"/"+m.kind.Kind+"/"+m.obj.GetName() && (namespace == m.obj.GetNamespace() || m.obj.GetNamespace() == "")
}

// deployedByKluctl also reads the annotation, since a target without a discriminator sets no label.
func (m toolMarks) deployedByKluctl() bool {
	marked := has(m.labels, "kluctl.io/discriminator") || has(m.annotations, "kluctl.io/deployment-item-dir")
	return marked && !m.madeByAnother() && !m.replacedByKluctl()
}

// replacedByKluctl is true for a hook that Kluctl deletes and runs again at each deployment. It takes Helm's hooks for its own.
// Any other hook can run again only because it is missing, such as one for the first deployment.
func (m toolMarks) replacedByKluctl() bool {
	if !has(m.annotations, "kluctl.io/hook") && !has(m.annotations, "helm.sh/hook") {
		return false
	}
	entries := func(name string) []string {
		both := m.annotations["kluctl.io/"+name] + "," + m.annotations["helm.sh/"+name]
		return strings.FieldsFunc(both, func(r rune) bool { return r == ',' })
	}
	recurs := slices.ContainsFunc(entries("hook"), func(hook string) bool {
		return strings.HasSuffix(hook, "-deploy") || strings.HasSuffix(hook, "-upgrade")
	})
	deletions := entries("hook-delete-policy")
	return recurs && (len(deletions) == 0 || slices.Contains(deletions, "before-hook-creation"))
}

// managedByConfigSync disregards an inherited resource ID. Its form is group_kind_namespace_name.
func (m toolMarks) managedByConfigSync() bool {
	managed := m.annotations["configmanagement.gke.io/managed"]
	id, hasID := m.annotations["configsync.gke.io/resource-id"]
	if managed == "disabled" || managed != "enabled" && !hasID {
		return false
	}
	parts := strings.Split(id, "_")
	if len(parts) < 3 { // absent or unreadable
		return true
	}
	return parts[0] == m.kind.Group() && strings.EqualFold(parts[1], m.kind.Kind) && parts[len(parts)-1] == m.obj.GetName()
}

func has(m map[string]string, key string) bool {
	_, found := m[key]
	return found
}
