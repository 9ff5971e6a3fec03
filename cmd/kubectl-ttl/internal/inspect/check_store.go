package inspect

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
)

// storeIn names the setting by which a values file or manifests give the daemon a store. It is empty if they give none.
func storeIn(text []byte) string {
	var values struct {
		Archive   struct{ URL string }
		ExtraArgs []string
	}
	if yaml.Unmarshal(text, &values) == nil && values.Archive.URL != "" {
		return "archive.url"
	}
	if hasFlag(values.ExtraArgs, "--archive") {
		return "--archive in extraArgs"
	}
	objects, _ := cli.DecodeObjects(text) // A config by itself is no manifest, and has no store.
	for _, obj := range objects {
		var deployment appsv1.Deployment
		if obj.GetKind() != "Deployment" || runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &deployment) != nil {
			continue
		}
		for _, container := range deployment.Spec.Template.Spec.Containers {
			// The archive's API has the flag too, but reads no config.
			if args := slices.Concat(container.Command, container.Args); hasFlag(args, "--archive") && hasFlag(args, "--config-map") {
				return "--archive in Deployment " + obj.GetName()
			}
		}
	}
	return ""
}

func hasFlag(args []string, flag string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return arg == flag || strings.HasPrefix(arg, flag+"=") })
}
