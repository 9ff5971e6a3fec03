package policy

import (
	"strings"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// keptLabels is what an object said of the labels that its namespace's policies read. A record thus shows by itself
// whether it fits those policies, and only one that reads a new key needs it made again.
type keptLabels struct{ answers unique.Handle[labelAnswers] }

type labelAnswers struct {
	keys   unique.Handle[string] // sorted, with commas between; all the records of a namespace share one copy
	labels string                // a keptLabel for each key, with commas between
}

// keptLabel is "=value", or empty for a label that the object lacks.
type keptLabel string

func (l keptLabel) value() (value string, present bool) { return strings.CutPrefix(string(l), "=") }

// of returns the label for each key that the policies read, or false if the record was made without one of them.
func (k keptLabels) of(policies *reach) ([]keptLabel, bool) {
	if len(policies.keys) == 0 {
		return nil, true
	}
	answers, found := valueOf(k.answers), make([]keptLabel, 0, len(policies.keys))
	sameKeys, keys := answers.keys == policies.keysText, valueOf(answers.keys)
	for label := range strings.SplitSeq(answers.labels, ",") {
		key := ""
		if !sameKeys {
			key, keys, _ = strings.Cut(keys, ",")
		}
		if sameKeys || len(found) < len(policies.keys) && key == policies.keys[len(found)] {
			found = append(found, keptLabel(label))
		}
	}
	return found, len(found) == len(policies.keys)
}

func (k keptLabels) fit(policies *reach) bool {
	if valueOf(k.answers).keys == policies.keysText {
		return true
	}
	_, complete := k.of(policies)
	return complete
}

// KeepLabels returns the record of obj with the labels that the policies need of it. That is r itself if it has just those.
func (c *Config) KeepLabels(r *Record, obj metav1.Object, settings Settings) *Record {
	policies := c.reachOf(&settings, r.Resource())
	var objectLabels map[string]string
	if len(policies.keys) > 0 {
		objectLabels = obj.GetLabels()
	}
	kept := make([]string, len(policies.keys))
	for i, key := range policies.keys {
		if value, found := objectLabels[key]; found {
			kept[i] = "=" + strings.ReplaceAll(value, ",", ";") // only an object in a file can have a comma there
		}
	}
	answers := labelAnswers{policies.keysText, strings.Join(kept, ",")}
	if answers == valueOf(r.labels.answers) {
		return r
	}
	relabelled := *r
	relabelled.labels = keptLabels{intern(answers)}
	return &relabelled
}

// HasLabelsFor is false if a policy reads a label that the record was made without. The object then takes no default.
func (c *Config) HasLabelsFor(r *Record, settings Settings) bool {
	return r.labels.fit(c.reachOf(&settings, r.Resource()))
}

// intern and valueOf let the zero Handle stand for the zero value.
func intern[T comparable](value T) (handle unique.Handle[T]) {
	var zero T
	if value == zero {
		return handle
	}
	return unique.Make(value)
}

func valueOf[T comparable](handle unique.Handle[T]) (value T) {
	if handle == (unique.Handle[T]{}) {
		return value
	}
	return handle.Value()
}
