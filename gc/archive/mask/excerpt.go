package mask

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// excerpt is a scalar of an outline, which knows where in the text it stands.
type excerpt struct {
	text  string
	start int
	// offsets give, for each byte of a text that was escaped and for its end, the distance from start.
	offsets []int32
}

func (e *excerpt) offsetOf(i int) int {
	if e.offsets != nil {
		i = int(e.offsets[i])
	}
	return e.start + i
}

// unescaped undoes the escapes of JSON, YAML and Go, and YAML's folding of long lines. quote is 0 for a scalar without quotes.
func (e *excerpt) unescaped(quote byte) *excerpt {
	hasEscapes := quote == '"' && strings.Contains(e.text, `\`) || quote == '\'' && strings.Contains(e.text, "''")
	if !hasEscapes && !strings.Contains(e.text, "\n") {
		return e
	}
	text, offsets := make([]byte, 0, len(e.text)), make([]int32, 0, len(e.text)+1)
	for i := 0; i < len(e.text); {
		rest, length := e.text[i:], 1
		switch {
		case rest[0] == '\n':
			length = skip(rest, 0, isSpace)
			if breaks := strings.Count(rest[:length], "\n"); breaks > 1 {
				text = append(text, '\n')
			} else {
				text = append(text, ' ')
			}
		case quote == '\'' && strings.HasPrefix(rest, "''"),
			quote == '"' && (strings.HasPrefix(rest, `\/`) || strings.HasPrefix(rest, `\ `)):
			text, length = append(text, rest[1]), 2
		case quote == '"' && strings.HasPrefix(rest, "\\\n"):
			length = skip(rest, 2, isBlank)
		case quote == '"' && rest[0] == '\\':
			char, _, after, err := strconv.UnquoteChar(rest, quote)
			if err != nil {
				char, after = '\\', rest[1:]
			}
			text, length = utf8.AppendRune(text, char), len(rest)-len(after)
		default:
			text = append(text, rest[0])
		}
		for len(offsets) < len(text) {
			offsets = append(offsets, int32(i))
		}
		i += length
	}
	return &excerpt{text: string(text), start: e.start, offsets: append(offsets, int32(len(e.text)))}
}
