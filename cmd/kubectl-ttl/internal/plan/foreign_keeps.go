package plan

import (
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// foreignKeep is a label or annotation that tells another cleaner to keep an object. ttlgc does not read those.
type foreignKeep struct {
	text  string    // It has the form key=value.
	until time.Time // It is zero if the object is kept for good.
}

func (o foreignKeep) outlasts(deadline time.Time) bool {
	return o.until.IsZero() || o.until.After(deadline)
}

// foreignKeepsOf finds what an object or a Namespace tells other cleaners to keep.
func foreignKeepsOf(obj metav1.Object) (found []foreignKeep) {
	for _, entries := range []map[string]string{obj.GetAnnotations(), obj.GetLabels()} {
		for key, value := range entries {
			if until, keeps := keptByAnother(key, strings.TrimSpace(value), obj.GetCreationTimestamp().Time); keeps {
				found = append(found, foreignKeep{key + "=" + value, until})
			}
		}
	}
	slices.SortFunc(found, func(a, b foreignKeep) int { return strings.Compare(a.text, b.text) })
	return found
}

func keptByAnother(key, value string, created time.Time) (until time.Time, keeps bool) {
	switch key {
	case "janitor/ttl", "janitor/expires", "cleanup.kyverno.io/ttl", "k8s-ttl-controller.twin.sh/ttl":
		if lifetime, err := ttl.ParseDuration(value); err == nil { // These tools count from creation.
			return created.Add(lifetime), true
		}
		until, _ = marks.ParseHoldUntil(value) // "forever", and whatever cannot be read, keeps for good.
		return until, true
	case "pruner.tekton.dev/ttlSecondsAfterFinished":
		seconds, err := strconv.ParseInt(value, 10, 32)
		if err == nil && seconds >= 0 {
			until = created.Add(time.Duration(seconds) * time.Second)
		}
		return until, true
	case "operator.tekton.dev/prune.skip":
		return until, strings.EqualFold(value, "true")
	case "operator.tekton.dev/prune.keep", "operator.tekton.dev/prune.keep-since", "pipelinesascode.tekton.dev/max-keep-runs":
		return until, true
	case "helm.sh/resource-policy":
		return until, value == "keep"
	case "kustomize.toolkit.fluxcd.io/prune":
		return until, value == "disabled"
	case "argocd.argoproj.io/sync-options":
		return until, strings.Contains(value, "Prune=false") || strings.Contains(value, "Delete=false")
	}
	return until, false
}

// appliesFromNamespace is true for Tekton's keys, which cover a Namespace's runs. Other tools' keys are about the Namespace itself.
func (o foreignKeep) appliesFromNamespace(resource string) bool {
	return strings.Contains(o.text, "tekton.dev/") && strings.HasSuffix(resource, ".tekton.dev")
}
