package policy

import (
	"slices"
	"strings"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// keptLabels is what an object said of the labels that its namespace's policies read, as in "app=etl,team,".
// A key without a value is one that the object lacks, and a key that is missing was never asked for.
// So a record shows by itself whether it fits a policy, and only a policy that reads a new key needs it made again.
type keptLabels struct{ text unique.Handle[string] }

// find returns the text after the key: "=value", or "".
func (k keptLabels) find(key string) (rest string, asked bool) {
	for entry := range strings.SplitSeq(valueOf(k.text), ",") {
		if rest, found := strings.CutPrefix(entry, key); found && (rest == "" || rest[0] == '=') {
			return rest, true
		}
	}
	return "", false
}

func (k keptLabels) asked(keys []string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool {
		_, asked := k.find(key)
		return !asked
	})
}

// Lookup, Has and Get make it a labels.Labels.
func (k keptLabels) Lookup(key string) (value string, exists bool) {
	rest, _ := k.find(key)
	return strings.CutPrefix(rest, "=")
}

func (k keptLabels) Has(key string) bool {
	_, exists := k.Lookup(key)
	return exists
}

func (k keptLabels) Get(key string) string {
	value, _ := k.Lookup(key)
	return value
}

// KeepLabels returns the record of obj with the labels that the policies need of it. That is r itself if it has just those.
func (c *Config) KeepLabels(r *Record, obj metav1.Object, settings Settings) *Record {
	var keys []string
	for rule := range c.policyRules(settings, r.Resource()) {
		keys = append(keys, rule.labelKeys...)
	}
	slices.Sort(keys)
	var text strings.Builder
	for _, key := range slices.Compact(keys) {
		text.WriteString(key)
		if value, found := obj.GetLabels()[key]; found {
			text.WriteString("=" + value)
		}
		text.WriteByte(',')
	}
	if text.String() == valueOf(r.labels.text) {
		return r
	}
	relabelled := *r
	relabelled.labels = keptLabels{intern(text.String())}
	return &relabelled
}

// HasLabelsFor is false if a policy reads a label that the record was made without. The object then takes no default.
func (c *Config) HasLabelsFor(r *Record, settings Settings) bool {
	for rule := range c.policyRules(settings, r.Resource()) {
		if !r.labels.asked(rule.labelKeys) {
			return false
		}
	}
	return true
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
