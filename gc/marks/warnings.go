package marks

import "fmt"

// TTLCapped is the reason of the warning that maxTTL cuts what an annotation asks for.
const TTLCapped = "TTLCapped"

// Warning is something that an object's owner should hear of. The daemon sends it as an Event,
// once for each distinct message, so a message must not change with the time.
type Warning struct {
	Reason  string
	Message string
}

// Warningf formats the message as fmt.Sprintf does.
func Warningf(reason, format string, args ...any) Warning {
	return Warning{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// AnnotationWarnings calls target only for a fault, since most objects have none.
func AnnotationWarnings(ttl *TTL, holds *Holds, target func() string) []Warning {
	var warnings []Warning
	for _, misspelt := range [...]MisspeltKey{ttl.Misspelt, holds.Misspelt} {
		if misspelt.Found() {
			warnings = append(warnings, Warningf("MisspeltKey", "ttlgc keeps what this applies to, because %s",
				misspelt.Describe(target())))
		}
	}
	if ttl.Problem != "" && !ttl.Misspelt.Found() {
		warnings = append(warnings, Warningf("InvalidTTL", "%s=%q is invalid, so ttlgc keeps what it applies to: %s",
			TTLAnnotation, ttl.Text, ttl.Problem))
	}
	if holds.unreadable {
		warnings = append(warnings, Warningf("InvalidHold", "%s=%q is not a date or an RFC 3339 time, so it holds until it is corrected",
			HoldUntilAnnotation, holds.untilText))
	}
	return warnings
}
