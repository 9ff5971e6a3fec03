package policy

import (
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/kinds"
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

// ttlSetting is one level's TTL value as written, and what it parsed to.
type ttlSetting struct {
	present  bool
	text     string
	value    ttl
	problem  string      // why it cannot be used
	misspelt misspeltKey // set if the problem is the key
}

func readTTL(labels, annotations map[string]string) ttlSetting {
	if text, present := annotations[TTLAnnotation]; present {
		return parseSetting(text)
	}
	if misspelt := findMisspelt(labels, annotations, TTLAnnotation); misspelt.found() {
		return ttlSetting{present: true, text: misspelt.value, problem: misspelt.fault(), misspelt: misspelt}
	}
	return ttlSetting{}
}

// meaning is what a digest covers of a setting: not its wording, nor that of its fault, which a release may change.
func (s ttlSetting) meaning() (parts []string) {
	if !s.present {
		return nil
	}
	parts = append(parts, fmt.Sprint(s.problem == ""))
	for _, outcome := range kinds.Outcomes() {
		lifetime := s.value.of(outcome)
		parts = append(parts, fmt.Sprint(lifetime.set, int64(lifetime.value)))
	}
	return parts
}

func parseSetting(text string) ttlSetting {
	setting := ttlSetting{present: true, text: shorten(text)}
	var err error
	if setting.value, err = parseTTL(text); err != nil {
		setting.problem = err.Error()
	}
	return setting
}

// Holds are the two hold annotations of an object, a Namespace or ttlgc's ConfigMap.
type Holds struct {
	held       bool
	reason     string
	until      time.Time
	unreadable bool // hold-until is there but is no time, which holds for good
	untilText  string
	misspelt   misspeltKey // which also holds for good
}

// HoldsOf extracts the holds of an object.
func HoldsOf(obj metav1.Object) Holds { return readHolds(obj.GetLabels(), obj.GetAnnotations()) }

func readHolds(labels, annotations map[string]string) Holds {
	holds := Holds{misspelt: findMisspelt(labels, annotations, HoldAnnotation, HoldUntilAnnotation)}
	holds.reason, holds.held = annotations[HoldAnnotation]
	holds.reason = shorten(holds.reason)
	if text, present := annotations[HoldUntilAnnotation]; present {
		until, err := ParseHoldUntil(text)
		holds.until, holds.unreadable, holds.untilText = until, err != nil, shorten(text)
	}
	return holds
}

// ParseHoldUntil reads an RFC 3339 time, or a date, which means the end of that day in UTC.
func ParseHoldUntil(text string) (time.Time, error) {
	text = strings.ToUpper(strings.TrimSpace(text))
	if until, err := time.Parse(time.RFC3339, text); err == nil {
		return asDeadline(until.UTC()), nil
	}
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		return asDeadline(date.Add(day)), nil
	}
	return time.Time{}, errors.New("it is neither a date such as 2030-01-31 nor a time such as 2030-01-31T18:00:00Z")
}

// Active reports whether a hold is in force at now.
func (h Holds) Active(now time.Time) bool { return h.indefinite() || now.Before(h.until) }

func (h Holds) indefinite() bool { return h.held || h.unreadable || h.misspelt.found() }

// wellSpelt leaves out a misspelt key, which keeps objects under a reason of its own.
func (h Holds) wellSpelt() Holds {
	h.misspelt = misspeltKey{}
	return h
}

// Describe says what holds, and is empty if nothing does.
func (h Holds) Describe(now time.Time) string {
	var parts []string
	if h.held {
		parts = append(parts, fmt.Sprintf("%s=%q", HoldAnnotation, h.reason))
	}
	if h.unreadable {
		parts = append(parts, fmt.Sprintf("%s=%q, which is not a date or time and so holds until it is corrected",
			HoldUntilAnnotation, h.untilText))
	} else if now.Before(h.until) {
		parts = append(parts, fmt.Sprintf("%s until %s", HoldUntilAnnotation, h.until.Format(time.RFC3339)))
	}
	if h.misspelt.found() {
		parts = append(parts, "a misspelt key: "+h.misspelt.fault())
	}
	return strings.Join(parts, " and ")
}

// shorten bounds text that records keep and Events repeat: an annotation can be 256 KiB.
func shorten(text string) string {
	const limit = 200
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}
