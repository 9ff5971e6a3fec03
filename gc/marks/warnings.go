package marks

import (
	"fmt"

	"github.com/ttlgc/ttlgc/gc/ttl"
)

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
func AnnotationWarnings(setting *TTL, holds *Holds, target func() string) []Warning {
	var warnings []Warning
	for _, misspelt := range [...]MisspeltKey{setting.Misspelt, holds.Misspelt} {
		if misspelt.Found() {
			warnings = append(warnings, Warningf("MisspeltKey", "ttlgc keeps what this applies to, because %s",
				misspelt.Describe(target())))
		}
	}
	if setting.Problem != "" && !setting.Misspelt.Found() {
		warnings = append(warnings, Warningf("InvalidTTL", "%s=%q is invalid, so ttlgc keeps what it applies to: %s",
			TTLAnnotation, setting.Text, setting.Problem))
	}
	if holds.unreadable {
		warnings = append(warnings, Warningf("InvalidHold", "%s=%q is not a date or an RFC 3339 time, so it holds until it is corrected",
			HoldUntilAnnotation, holds.untilText))
	}
	if holds.zoneless {
		warnings = append(warnings, Warningf("HoldWithoutZone",
			"%s=%q names no time zone, so ttlgc reads it as UTC; add Z if that is meant, or an offset such as -08:00",
			HoldUntilAnnotation, holds.untilText))
	}
	return warnings
}

// TTLWithoutUnit is the reason of the warning that a default has a small number with no unit.
const TTLWithoutUnit = "TTLWithoutUnit"

// UnitWarnings is for an annotation that is a default. An object's own is often a number of seconds, as its TTL field would be.
func (s TTL) UnitWarnings() (warnings []Warning) {
	if s.Problem != "" {
		return nil
	}
	for _, advice := range ttl.BareNumbers(s.Text) {
		warnings = append(warnings, Warningf(TTLWithoutUnit, "%s=%q: %s", TTLAnnotation, s.Text, advice))
	}
	return warnings
}
