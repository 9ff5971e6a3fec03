package slim

import (
	"strings"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/internal/interned"
	"github.com/ttlgc/ttlgc/gc/team"
)

// KeptLabels is what an object said of the labels that its namespace's policies read. An Object thus shows by itself
// whether it fits those policies, and only one that reads a new key needs it made again.
type KeptLabels struct{ answers unique.Handle[labelAnswers] }

type labelAnswers struct {
	keys   unique.Handle[string] // sorted, with commas between; all the Objects of a namespace share one copy
	labels string                // a KeptLabel for each key, with commas between
}

// KeptLabel is "=value", or empty for a label that the object lacks.
type KeptLabel string

// Value tells an empty label from a missing one.
func (l KeptLabel) Value() (value string, present bool) { return strings.CutPrefix(string(l), "=") }

// Of returns the label for each key that the policies read, or false if the Object was made without one of them.
func (k KeptLabels) Of(policies *team.Reach) ([]KeptLabel, bool) {
	if len(policies.Keys) == 0 {
		return nil, true
	}
	answers, found := interned.Value(k.answers), make([]KeptLabel, 0, len(policies.Keys))
	sameKeys, keys := answers.keys == policies.KeysText, interned.Value(answers.keys)
	for label := range strings.SplitSeq(answers.labels, ",") {
		key := ""
		if !sameKeys {
			key, keys, _ = strings.Cut(keys, ",")
		}
		if sameKeys || len(found) < len(policies.Keys) && key == policies.Keys[len(found)] {
			found = append(found, KeptLabel(label))
		}
	}
	return found, len(found) == len(policies.Keys)
}

// Fit reports whether every label that the policies read was kept.
func (k KeptLabels) Fit(policies *team.Reach) bool {
	if interned.Value(k.answers).keys == policies.KeysText {
		return true
	}
	_, complete := k.Of(policies)
	return complete
}

// KeepLabels returns the slim form of obj with the labels that the policies need of it. That is o itself if it has just those.
func KeepLabels(c *config.Config, o *Object, obj metav1.Object, rules team.Rules) *Object {
	policies := team.ReachOf(c, &rules, o.Resource())
	var objectLabels map[string]string
	if len(policies.Keys) > 0 {
		objectLabels = obj.GetLabels()
	}
	kept := make([]string, len(policies.Keys))
	for i, key := range policies.Keys {
		if value, found := objectLabels[key]; found {
			kept[i] = "=" + strings.ReplaceAll(value, ",", ";") // only an object in a file can have a comma there
		}
	}
	answers := labelAnswers{policies.KeysText, strings.Join(kept, ",")}
	if answers == interned.Value(o.Labels.answers) {
		return o
	}
	relabelled := *o
	relabelled.Labels = KeptLabels{interned.Make(answers)}
	return &relabelled
}

// HasLabelsFor is false if a policy reads a label that the Object was made without. The object then takes no default.
func HasLabelsFor(c *config.Config, o *Object, rules team.Rules) bool {
	return o.Labels.Fit(team.ReachOf(c, &rules, o.Resource()))
}
