// Package segment makes any text safe as a part of a key or of a file's name. What is long or unusual is cut, and gets a hash.
package segment

import (
	"crypto/sha256"
	"fmt"
	"regexp"
)

const (
	// A marker's name holds all three, and file systems allow 255 bytes.
	longestName     = 100
	longestResource = 70
	longestUID      = 40
	hashLength      = 17 // It ends a segment that was cut.
)

var (
	plainSegment = regexp.MustCompile(`^[a-z0-9][-a-z0-9.]*$`)
	anySegment   = regexp.MustCompile(`^[a-z0-9][-a-z0-9.]*(~[0-9a-f]{16})?$`)
	notPlain     = regexp.MustCompile(`[^-a-z0-9]`)
)

// Name is the segment for the name of an object, a namespace or a container.
func Name(text string) string { return of(text, longestName) }

// Resource is the segment for a resource with its group.
func Resource(text string) string { return of(text, longestResource) }

// UID is the segment for a UID, or for another short word.
func UID(text string) string { return of(text, longestUID) }

func of(text string, longest int) string {
	if len(text) <= longest && plainSegment.MatchString(text) {
		return text
	}
	sum := sha256.Sum256([]byte(text))
	hash := fmt.Sprintf("~%x", sum[:8])
	if !plainSegment.MatchString(text) {
		text = "x" + notPlain.ReplaceAllString(text, "-")
	}
	return text[:min(len(text), longest-hashLength)] + hash
}

// NamePrefix is what the segments of the names with that start begin with. It misses a name that is unusual only after the start.
func NamePrefix(start string) string {
	if start != "" && !plainSegment.MatchString(start) {
		return "x"
	}
	return start[:min(len(start), longestName-hashLength)]
}

// IsValid reports whether a text has the form of a segment.
func IsValid(text string) bool { return len(text) <= longestName && anySegment.MatchString(text) }
