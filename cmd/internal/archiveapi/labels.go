package archiveapi

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

// isToolsLabel is true for a label by which a tool finds the objects that it has applied, and so may prune.
// A run inherits such labels, and its record would then pass for an object of that tool's.
func isToolsLabel(key string) bool {
	if key == "app.kubernetes.io/instance" || key == "app.kubernetes.io/managed-by" {
		return true
	}
	domain, _, hasDomain := strings.Cut(key, "/")
	return hasDomain && slices.ContainsFunc([]string{
		"addonmanager.kubernetes.io", "applyset.kubernetes.io", "argocd.argoproj.io", "configmanagement.gke.io", "configsync.gke.io",
		"fluxcd.controlplane.io", "fluxcd.io", "kapp.k14s.io", "karmada.io", "kluctl.io", "kots.io", "kubecfg.ksonnet.io",
		"objectset.rio.cattle.io", "qbec.io", "skaffold.dev", "tanka.dev", "timoni.sh",
	}, func(tool string) bool { return strings.HasSuffix("."+domain, "."+tool) })
}

// publicLabels are those of a run's that go into its record's metadata. A masked value is no valid one.
func publicLabels(all map[string]string) map[string]string {
	public := make(map[string]string, len(all))
	for key, value := range all {
		if isPublic(key, value) {
			public[key] = value
		}
	}
	return public
}

func isPublic(key, value string) bool {
	return !isToolsLabel(key) && len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) == 0
}

// recordSelector judges a run's labels by two selectors, of which one sees only the public ones.
type recordSelector struct {
	labels.Selector // It has the requirements of both, for the index.
	all, public     labels.Selector
}

// bothSelectors gives no selector, but the label, if the second requires one of a tool's.
func bothSelectors(all, public labels.Selector) (_ labels.Selector, toolsLabel string) {
	requirements, _ := public.Requirements()
	for _, r := range requirements {
		if isToolsLabel(r.Key()) && !r.Matches(labels.Set{}) {
			return nil, r.Key()
		}
	}
	return recordSelector{all.Add(requirements...), all, public}, ""
}

func (s recordSelector) Matches(ofRun labels.Labels) bool {
	requirements, _ := s.public.Requirements()
	seen := labels.Set{}
	for _, r := range requirements {
		if value := ofRun.Get(r.Key()); ofRun.Has(r.Key()) && isPublic(r.Key(), value) {
			seen[r.Key()] = value
		}
	}
	return s.all.Matches(ofRun) && s.public.Matches(seen)
}
