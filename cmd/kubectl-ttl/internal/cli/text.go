package cli

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/words"
)

// Timestamp writes a time as RFC 3339 in UTC, and the zero time as "".
func Timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return words.Timestamp(t)
}

// Relative writes a time as "in 2h" or "2h ago", and the zero time as "".
func Relative(t, now time.Time) string {
	switch {
	case t.IsZero():
		return ""
	case t.Year()-now.Year() > 200: // A Duration cannot hold that much.
		return fmt.Sprintf("in %dy", t.Year()-now.Year())
	case t.After(now):
		return "in " + duration.HumanDuration(t.Sub(now))
	}
	return duration.HumanDuration(now.Sub(t)) + " ago"
}

// ParseMoment reads a time, or a date, which stands for its start. With no zone, either is in UTC.
func ParseMoment(text string) (time.Time, error) {
	moment, err := ttl.ParseMoment(text)
	if err != nil {
		return time.Time{}, fmt.Errorf("%q: %w", text, err)
	}
	return moment.Time, nil
}

// Count writes a number with its noun, as in "2 objects".
func Count(n int, noun string) string {
	return fmt.Sprint(n, " ", words.Plural(int64(n), noun))
}

// AsStrings converts the values of a string type.
func AsStrings[T ~string](values []T) []string {
	converted := make([]string, len(values))
	for i, value := range values {
		converted[i] = string(value)
	}
	return converted
}
