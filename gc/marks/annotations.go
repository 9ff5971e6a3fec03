// Package marks reads what labels and annotations say: ttlgc's own TTLs, holds and approvals, their misspellings,
// and the marks by which other tools claim an object. It knows nothing of the config.
package marks

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/words"
)

// The annotations that ttlgc reads.
const (
	TTLAnnotation          = "ttlgc.dev/ttl"
	HoldAnnotation         = "ttlgc.dev/hold"
	HoldUntilAnnotation    = "ttlgc.dev/hold-until"
	IgnoreGuardsAnnotation = "ttlgc.dev/ignore-guards"
	ParkedTTLAnnotation    = "ttlgc.dev/spec-ttl"
	OwnerAnnotation        = "ttlgc.dev/owner"
	ArchiveAnnotation      = "ttlgc.dev/archive"
	ApprovedAnnotation     = "ttlgc.dev/approved"
)

// The plugin notes in these who made a hold, and when. No verdict reads them.
const (
	HeldByAnnotation = "ttlgc.dev/held-by"
	HeldAtAnnotation = "ttlgc.dev/held-at"
)

// FieldManager is the name that ttlgc writes under. Flux undoes the edits of managers named kubectl*.
const FieldManager = "ttlgc"

// TTL is one level's TTL value as written, and what it parsed to.
type TTL struct {
	Present  bool
	Text     string
	Value    ttl.Value
	Problem  string      // why it cannot be used
	Misspelt MisspeltKey // set if the problem is the key
}

// ReadTTL finds the TTL annotation, or else a key that was meant as one.
func ReadTTL(labels, annotations map[string]string) TTL {
	if text, present := annotations[TTLAnnotation]; present {
		return ParseTTL(text)
	}
	if misspelt := findMisspelt(labels, annotations, TTLAnnotation); misspelt.Found() {
		return TTL{Present: true, Text: misspelt.value, Problem: misspelt.fault(), Misspelt: misspelt}
	}
	return TTL{}
}

// Meaning is what a digest covers of a TTL: not its wording, nor that of its fault, which a release may change.
func (s TTL) Meaning() (parts []string) {
	if !s.Present {
		return nil
	}
	parts = append(parts, fmt.Sprint(s.Problem == ""))
	for _, outcome := range kinds.Outcomes() {
		lifetime := s.Value.Of(outcome)
		parts = append(parts, fmt.Sprint(lifetime.Set, int64(lifetime.Value)))
	}
	return parts
}

// ParseTTL keeps a fault as the Problem of its result, since a bad value must keep an object and not fall through.
func ParseTTL(text string) TTL {
	setting := TTL{Present: true, Text: words.Shorten(text)}
	var err error
	if setting.Value, err = ttl.Parse(text); err != nil {
		setting.Problem = err.Error()
	}
	return setting
}

// OptsOutOfArchive reports whether an object or a Namespace asks not to be saved.
func OptsOutOfArchive(obj metav1.Object) bool { return OptsOut(obj.GetAnnotations()) }

// OptsOut is OptsOutOfArchive for a caller that has the annotations at hand.
func OptsOut(annotations map[string]string) bool {
	text, present := annotations[ArchiveAnnotation]
	return present && slices.Contains([]string{"false", "no", "off"}, words.LowerASCII(strings.TrimSpace(text)))
}
