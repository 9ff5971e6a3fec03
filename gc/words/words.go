package words

import (
	"strings"
	"time"
)

// Shorten bounds text that records keep and Events repeat: an annotation can be 256 KiB.
func Shorten(text string) string {
	const limit = 200
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

func Plural(count int64, noun string) string {
	if count == 1 {
		return noun
	}
	return noun + "s"
}

func Sentence(clause string) string { return strings.ToUpper(clause[:1]) + clause[1:] + "." }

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

func Timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
