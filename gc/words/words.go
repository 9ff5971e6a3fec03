// Package words has the small pieces from which the daemon and the plugin build their messages.
package words

import (
	"strings"
	"time"
)

// Shorten bounds text that slim objects keep and Events repeat: an annotation can be 256 KiB.
func Shorten(text string) string {
	const limit = 200
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

// Plural gives the noun as it stands after that count.
func Plural(count int64, noun string) string {
	if count == 1 {
		return noun
	}
	return noun + "s"
}

// Sentence gives a clause a capital and a full stop. The clause must not be empty.
func Sentence(clause string) string { return strings.ToUpper(clause[:1]) + clause[1:] + "." }

// OneLine turns each run of white space into one space.
func OneLine(expression string) string { return strings.Join(strings.Fields(expression), " ") }

// LowerASCII leaves other letters alone, so that none of them folds into a keyword.
func LowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}

// Timestamp writes a time as all of ttlgc does: in RFC 3339 and UTC.
func Timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
