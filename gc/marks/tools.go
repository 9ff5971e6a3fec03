package marks

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

// Tools reads the labels and annotations by which a tool claims an object, and would create it again.
// Schedulers copy their own marks to their runs, so most tests also look for signs of such a copy.
type Tools struct {
	Kind                *kinds.Kind
	Obj                 metav1.Object
	Labels, Annotations map[string]string
	HasOwner            bool
}

// madeByAnother is true for what a controller made. The tools themselves apply a fixed name with no owner.
func (m Tools) madeByAnother() bool { return m.HasOwner || m.Obj.GetGenerateName() != "" }

// IsHook is true for what some tool creates anew at each release, whether or not it was deleted.
func (m Tools) IsHook() bool { return m.isReleaseHook() || m.replacedByKluctl() }

// isReleaseHook is true for what Helm and Argo CD replace at each release, and never miss.
func (m Tools) isReleaseHook() bool {
	argoHook := m.Annotations["argocd.argoproj.io/hook"]
	return has(m.Annotations, "helm.sh/hook") || argoHook != "" && strings.TrimSpace(argoHook) != "Skip"
}

// ReplicaOf names what keeps the object as a copy of another, or is empty.
func (m Tools) ReplicaOf() string {
	switch {
	case m.fromKarmada():
		return "Karmada"
	case has(m.Labels, "kueue.x-k8s.io/multikueue-origin"):
		return "MultiKueue"
	case has(m.Annotations, "kubernetes.io/config.mirror"):
		return "the kubelet"
	}
	return ""
}

func (m Tools) fromKarmada() bool {
	if m.HasOwner { // Karmada strips the owners from its copies
		return false
	}
	// Karmada has moved these between labels and annotations over its releases.
	for _, key := range [...]string{
		"resourcetemplate.karmada.io/uid", "work.karmada.io/name",
		"resourcebinding.karmada.io/name", "clusterresourcebinding.karmada.io/name",
		"resourcebinding.karmada.io/key", "resourcebinding.karmada.io/permanent-id",
	} {
		if has(m.Annotations, key) || has(m.Labels, key) {
			return true
		}
	}
	return m.Labels["karmada.io/managed"] == "true"
}

// InHelmRelease is true for an ordinary object of a release, which the next upgrade would create again.
func (m Tools) InHelmRelease() bool {
	return has(m.Annotations, "meta.helm.sh/release-name") && !m.isReleaseHook() && !m.madeByAnother()
}

// GitOpsTool names the tool that tracks the object, or is empty. The config adds trackingLabels.
func (m Tools) GitOpsTool(trackingLabels []string) string {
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
	case has(m.Labels, "argocd.argoproj.io/instance"):
		return "Argo CD"
	case has(m.Annotations, "objectset.rio.cattle.io/id"):
		return "Fleet"
	case m.managedByConfigSync():
		return "Config Sync"
	}
	for _, key := range trackingLabels {
		if has(m.Labels, key) {
			return "the tool that set its label " + key
		}
	}
	return ""
}

// HasInstanceLabel is true for what Argo CD may take for part of an application, were it to have no owner.
func (m Tools) HasInstanceLabel(trackingLabels []string) bool {
	return has(m.Labels, "app.kubernetes.io/instance") || has(m.Labels, "argocd.argoproj.io/instance") ||
		slices.ContainsFunc(trackingLabels, func(key string) bool { return has(m.Labels, key) })
}

func (m Tools) trackedByArgoCD() bool {
	trackingID, tracked := m.Annotations["argocd.argoproj.io/tracking-id"]
	return tracked && !m.isReleaseHook() && !m.namesAnother(trackingID)
}

// namesAnother recognises a tracking ID, app:group/Kind:namespace/name, that was inherited
// from a parent. Argo CD disregards those. An ID that cannot be read counts as the object's own.
func (m Tools) namesAnother(trackingID string) bool {
	parts := strings.SplitN(trackingID, ":", 3)
	if len(parts) != 3 {
		return false
	}
	namespace, name, found := strings.Cut(parts[2], "/")
	if !found || !strings.Contains(parts[1], "/") {
		return false
	}
	otherNamespace := namespace != "" && m.Obj.GetNamespace() != "" && namespace != m.Obj.GetNamespace()
	return parts[1] != m.Kind.Group()+"/"+m.Kind.Kind || name != m.Obj.GetName() || otherNamespace
}

func (m Tools) appliedByFlux() bool {
	inRelease := has(m.Labels, "helm.toolkit.fluxcd.io/name") && !has(m.Annotations, "helm.sh/hook")
	// A Kustomization and a ResourceSet know no hooks, and apply them all again.
	if !inRelease && !has(m.Labels, "kustomize.toolkit.fluxcd.io/name") && !has(m.Labels, "resourceset.fluxcd.controlplane.io/name") {
		return false
	}
	if !m.madeByAnother() { // a restore from a backup also loses Flux's entry in managedFields
		return true
	}
	writers := m.Obj.GetManagedFields()
	return len(writers) == 0 || slices.ContainsFunc(writers, func(entry metav1.ManagedFieldsEntry) bool {
		return strings.Contains(entry.Manager, "kustomize-controller") || strings.Contains(entry.Manager, "helm-controller") ||
			strings.Contains(entry.Manager, "flux-operator")
	})
}

// deployedByKapp goes by the identity, v1;namespace/group/Kind/name;apiVersion, as kapp does, which knows no hooks.
// Its label says nothing, since kapp also puts that in every template.
func (m Tools) deployedByKapp() bool {
	identity, marked := m.Annotations["kapp.k14s.io/identity"]
	if !marked {
		return false
	}
	parts := strings.Split(identity, ";")
	if len(parts) != 3 || parts[0] != "v1" {
		return !m.madeByAnother()
	}
	namespace, rest, _ := strings.Cut(parts[1], "/")
	return rest == m.Kind.Group()+"/"+m.Kind.Kind+"/"+m.Obj.GetName() && (namespace == m.Obj.GetNamespace() || m.Obj.GetNamespace() == "")
}

// deployedByKluctl also reads the annotation, since a target without a discriminator sets no label.
func (m Tools) deployedByKluctl() bool {
	marked := has(m.Labels, "kluctl.io/discriminator") || has(m.Annotations, "kluctl.io/deployment-item-dir")
	return marked && !m.madeByAnother() && !m.replacedByKluctl()
}

// replacedByKluctl is true for a hook that Kluctl deletes and runs again at each deployment. It takes Helm's hooks for its own.
// Any other hook can run again only because it is missing, such as one for the first deployment.
func (m Tools) replacedByKluctl() bool {
	if !has(m.Annotations, "kluctl.io/hook") && !has(m.Annotations, "helm.sh/hook") {
		return false
	}
	entries := func(name string) []string {
		both := m.Annotations["kluctl.io/"+name] + "," + m.Annotations["helm.sh/"+name]
		return strings.FieldsFunc(both, func(r rune) bool { return r == ',' })
	}
	recurs := slices.ContainsFunc(entries("hook"), func(hook string) bool {
		return strings.HasSuffix(hook, "-deploy") || strings.HasSuffix(hook, "-upgrade")
	})
	deletions := entries("hook-delete-policy")
	return recurs && (len(deletions) == 0 || slices.Contains(deletions, "before-hook-creation"))
}

// managedByConfigSync disregards an inherited resource ID. Its form is group_kind_namespace_name.
func (m Tools) managedByConfigSync() bool {
	managed := m.Annotations["configmanagement.gke.io/managed"]
	id, hasID := m.Annotations["configsync.gke.io/resource-id"]
	if managed == "disabled" || managed != "enabled" && !hasID {
		return false
	}
	parts := strings.Split(id, "_")
	if len(parts) < 3 { // absent or unreadable
		return true
	}
	return parts[0] == m.Kind.Group() && strings.EqualFold(parts[1], m.Kind.Kind) && parts[len(parts)-1] == m.Obj.GetName()
}

func has(m map[string]string, key string) bool {
	_, found := m[key]
	return found
}
