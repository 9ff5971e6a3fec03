package archive

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// masked stands for a value that was not kept.
const masked = "(masked)"

var (
	// Templates, patches and annotations can hold a whole manifest as text.
	envInText    = regexp.MustCompile(`(?m)(^|[\s{,"'-])(env|envVars|env_vars)\\*["']?\s*:\s*($|[\[{])`)
	secretInText = regexp.MustCompile(`kind\\*["']?\s*:\s*\\*["']?(Secret|ConfigMap)\b`)
)

// clean takes out of a decoded manifest, at any depth, what repeats it or may be secret.
func clean(value any, keepEnv bool) { cleanValue(value, keepEnv, false) }

// cleanValue cleans one value. isLabels marks a map in which env is only the name of a label, as in env: prod.
func cleanValue(value any, keepEnv, isLabels bool) any {
	switch typed := value.(type) {
	case string:
		if strings.Contains(typed, ":") && (secretInText.MatchString(typed) || !keepEnv && envInText.MatchString(typed)) {
			return masked
		}
	case []any:
		for i, element := range typed {
			typed[i] = cleanValue(element, keepEnv, false)
		}
	case map[string]any:
		delete(typed, "managedFields")
		delete(typed, corev1.LastAppliedConfigAnnotation)
		if kind := typed["kind"]; kind == "Secret" || kind == "ConfigMap" {
			maps.DeleteFunc(typed, func(key string, _ any) bool {
				return slices.Contains([]string{"data", "stringData", "binaryData"}, key)
			})
		}
		for key, beneath := range typed {
			if !keepEnv && holdsEnv(key) && !isLabels {
				beneath = maskEnv(beneath)
			}
			typed[key] = cleanValue(beneath, keepEnv, slices.Contains([]string{"labels", "matchLabels", "nodeSelector"}, key))
		}
	}
	return value
}

// holdsEnv knows Kubernetes' key, and those of Spark and Ray.
func holdsEnv(key string) bool {
	return slices.Contains([]string{"env", "envVars", "runtimeEnv", "runtimeEnvYAML"}, key) ||
		strings.HasPrefix(key, "spark.") && strings.Contains(key, "Env.")
}

// maskEnv keeps the names, and references to Secrets.
func maskEnv(env any) any {
	switch typed := env.(type) {
	case nil:
	case []any:
		for i, element := range typed {
			if variable, isMap := element.(map[string]any); !isMap {
				typed[i] = masked
			} else if variable["value"] != nil {
				variable["value"] = masked
			}
		}
	case map[string]any:
		for name := range typed {
			typed[name] = masked
		}
	default:
		return masked
	}
	return env
}

// accountOf finds what an object says of its own end, in the places where the known kinds say it.
func accountOf(obj *unstructured.Unstructured) (reason, message string) {
	const longest = 2000
	text := func(fields map[string]any, path ...string) string {
		value, _, _ := unstructured.NestedString(fields, path...)
		return strings.ToValidUTF8(value[:min(len(value), longest)], "")
	}
	status, _ := obj.Object["status"].(map[string]any)
	conditions, _ := status["conditions"].([]any)
	for _, condition := range conditions {
		fields, _ := condition.(map[string]any)
		name := text(fields, "type")
		// Tekton reports a failure as Succeeded=False.
		if name == "Succeeded" || text(fields, "status") == "True" && slices.Contains([]string{"Complete", "Completed", "Failed"}, name) {
			reason, message = cmp.Or(text(fields, "reason"), reason), cmp.Or(text(fields, "message"), message)
		}
	}
	return cmp.Or(reason, text(status, "reason"), text(status, "state", "reason")),
		cmp.Or(message, text(status, "message"), text(status, "state", "message"), text(status, "applicationState", "errorMessage"))
}
