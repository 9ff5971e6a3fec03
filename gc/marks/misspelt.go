package marks

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/ttlgc/ttlgc/gc/words"
)

// MisspeltKey is a label, or a nearly spelt annotation, that was meant as a TTL or a hold.
// Its value is never acted on: the object is kept until someone mends the key.
type MisspeltKey struct {
	key, value string
	meant      string // the annotation that it resembles; empty in the zero value
	isLabel    bool
}

// Found is false for the zero value.
func (m MisspeltKey) Found() bool { return m.meant != "" }

// findMisspelt returns a key of obj that resembles one of the wanted annotations, unless that
// annotation is there too. Of several it returns the first by name, so that its Event is stable.
func findMisspelt(labels, annotations map[string]string, wanted ...string) MisspeltKey {
	var first MisspeltKey
	search := func(entries map[string]string, isLabel bool) {
		for key, value := range entries {
			meant := resembledAnnotation(key)
			if slices.Contains(wanted, meant) && !has(annotations, meant) && (!first.Found() || key < first.key) {
				first = MisspeltKey{key: key, value: words.Shorten(value), meant: meant, isLabel: isLabel}
			}
		}
	}
	search(annotations, false)
	search(labels, true)
	return first
}

// ownKey matches a key whose prefix has ttlgc as its first word, and captures the name.
// The chart's admission policy has the same test.
var ownKey = regexp.MustCompile(`(?i)^ttlgc(?:[-.][^/]*)?/(.+)$`)

var withoutSeparators = strings.NewReplacer("-", "", "_", "", ".", "")

// resembledAnnotation returns the TTL or hold annotation that key is or nearly is, or "".
func resembledAnnotation(key string) string {
	if key == "" || key[0] != 't' && key[0] != 'T' { // spares nearly every key the pattern
		return ""
	}
	match := ownKey.FindStringSubmatch(key)
	if match == nil {
		return ""
	}
	switch name := withoutSeparators.Replace(words.LowerASCII(match[1])); {
	case withinOneTypo(name, "ttl"):
		return TTLAnnotation
	case withinOneTypo(name, "hold"):
		return HoldAnnotation
	case withinOneTypo(name, "holduntil"):
		return HoldUntilAnnotation
	}
	return ""
}

// withinOneTypo allows one letter to be added, dropped or replaced, or two neighbours to be swapped.
func withinOneTypo(typed, word string) bool {
	for i := range len(word) - 1 {
		if typed == word[:i]+word[i+1:i+2]+word[i:i+1]+word[i+2:] {
			return true
		}
	}
	return levenshtein.ComputeDistance(typed, word) <= 1
}

// fault says what is wrong with the key.
func (m MisspeltKey) fault() string {
	if m.isLabel {
		return fmt.Sprintf("the label %s looks meant as the annotation %s", m.key, m.meant)
	}
	return fmt.Sprintf("the annotation %s looks meant as %s", m.key, m.meant)
}

// Describe gives the fault and the command that mends it on an object, named as by words.KubectlTarget.
func (m MisspeltKey) Describe(target string) string {
	command := fmt.Sprintf("kubectl annotate %s %s", target, words.ShellWord(m.meant+"="+m.value))
	if m.isLabel {
		command += " && kubectl label " + target
	}
	return fmt.Sprintf("%s; mend it with `%s %s`", m.fault(), command, words.ShellWord(m.key+"-"))
}
