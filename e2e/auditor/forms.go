package auditor

import (
	"math"
	"strings"
	"time"
)

// This file has the forms in which the soak writes its settings. The auditor knows no others.

// Config is ttlgc's config file.
type Config struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Grace      string `json:"grace"`
	MinTTL     string `json:"minTTL"`
	Rules      []Rule `json:"rules"`
}

// Rule is one of the config or of a RetentionPolicy, and is for Jobs. One with counts has a TTL, and groups by GroupLabel.
type Rule struct {
	Name      string   `json:"name"`
	Resources []string `json:"resources"`
	// Selector is empty, KEY or KEY=VALUE, with one of the keys below.
	Selector    string `json:"selector,omitempty"`
	When        string `json:"when,omitempty"` // It is empty or WhenLarge.
	TTL         string `json:"ttl,omitempty"`
	PodTTL      string `json:"podTTL,omitempty"`
	GroupBy     string `json:"groupBy,omitempty"`
	KeepLast    int    `json:"keepLast,omitempty"`
	KeepLastFor string `json:"keepLastFor,omitempty"`
	KeepAtMost  int    `json:"keepAtMost,omitempty"`
	Archive     bool   `json:"archive,omitempty"`
	// Typo makes a policy invalid.
	Typo int `json:"keepLats,omitempty"`
}

// These are the soak's own labels and annotations on a Job.
const (
	GroupLabel     = "app"
	TierLabel      = "tier"
	SavedLabel     = "saved"
	SizeAnnotation = "size"
)

// WhenLarge is false of a Job with no size, and fails on one whose size is no number.
const WhenLarge = `int(self.metadata.annotations["size"]) > 5`

// NewOutcomeName is a way to write succeeded= that the last release cannot read.
const NewOutcomeName = "success="

// The soak creates the ConfigMap ReleaseMarker while the last release runs, and removes it at the upgrade.
const ReleaseMarker = "last-release"

// LogOf is what the Pod of that name has printed.
func LogOf(pod string) string { return "the last words of " + pod + "\n" }

const forever = time.Duration(math.MaxInt64)

// lifetime reads DURATION, never, or one of those followed by ,failed= and another.
func lifetime(text string, failed bool) (length time.Duration, valid bool) {
	text, ofFailed, found := strings.Cut(strings.TrimPrefix(text, NewOutcomeName), ",failed=")
	if found && failed {
		text = ofFailed
	}
	if text == "never" {
		return forever, true
	}
	length, err := time.ParseDuration(text)
	return length, err == nil
}

// duration is for the values that are always valid, and the same for each outcome.
func duration(text string) time.Duration {
	length, _ := lifetime(text, false)
	return length
}
