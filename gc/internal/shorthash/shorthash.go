package shorthash

import (
	"crypto/sha256"
	"fmt"
)

func Of(value any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", value))
	return fmt.Sprintf("%x", sum[:8])
}

func OfAll(settings []string) string {
	if len(settings) == 0 {
		return ""
	}
	return Of(settings)
}
