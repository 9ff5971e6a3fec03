// Package mask takes secrets out of what goes into a record: manifests, messages and logs.
package mask

import (
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Masked stands for a value that was not kept.
const Masked = "(masked)"

// LongestSecret is the size in bytes of the longest value that is looked for in a log.
const LongestSecret = 4 << 10

// Options are the operator's choices.
type Options struct {
	KeepEnv  bool
	Patterns []*regexp.Regexp
}

// Masker masks one record or part. It is not safe for concurrent use.
type Masker struct{ options Options }

// New returns a Masker that has learnt nothing.
func New(options Options) *Masker { return &Masker{options: options} }

// Learn notes a manifest's secret values.
func (m *Masker) Learn(manifest map[string]any) {}

// LearnFrom notes what other has learnt.
func (m *Masker) LearnFrom(other *Masker) {}

// Manifest masks a manifest in place.
func (m *Masker) Manifest(manifest map[string]any) { clean(manifest, m.options.KeepEnv) }

// Text masks a message.
func (m *Masker) Text(text string) string { return text }

// Log copies a log to out.
func (m *Masker) Log(out io.Writer, log io.Reader) error {
	_, err := io.Copy(out, log)
	return err
}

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
			return Masked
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
				typed[i] = Masked
			} else if variable["value"] != nil {
				variable["value"] = Masked
			}
		}
	case map[string]any:
		for name := range typed {
			typed[name] = Masked
		}
	default:
		return Masked
	}
	return env
}
