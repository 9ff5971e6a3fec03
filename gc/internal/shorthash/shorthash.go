// Package shorthash makes the digests that ttlgc stores. Users keep them across releases, so the way they are made must not change.
package shorthash

import (
	"crypto/sha256"
	"fmt"
)

// Of gives 16 hexadecimal digits for a value, as the verb %q prints it.
func Of(value any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", value))
	return fmt.Sprintf("%x", sum[:8])
}

// OfAll is Of, except that it is empty for an empty list.
func OfAll(parts []string) string {
	if len(parts) == 0 {
		return ""
	}
	return Of(parts)
}
