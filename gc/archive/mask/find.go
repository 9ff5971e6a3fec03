package mask

import (
	"cmp"
	"slices"
	"strings"
)

// span is a part of a text that is to be masked.
type span struct {
	start, end int
	// value is what to hunt elsewhere, if anything. It differs from the text where that is escaped or encoded.
	value string
	// doubtful values are hunted only if they are not ordinary.
	doubtful bool
}

// finder finds what is to be masked in a text.
type finder struct {
	Options
	names  nameCache
	hunted *searcher // It is nil while learning.
	// learning also looks into a value that is masked whole, for the secrets that it holds.
	learning bool
	// unpacked is set within a text that was packed.
	unpacked bool
}

// deepest bounds how often a text within a text is opened, and so how often a byte is read.
const deepest = 6

// mask masks a value. It goes on until nothing changes, since a mask can change how the text beside it reads.
func (f finder) mask(text string, at place) string {
	return settled(text, func(text string) []span { return f.inValue(text, at, 0) })
}

func settled(text string, find func(string) []span) string {
	const mostPasses = 8
	for range mostPasses {
		masked := replace(text, find(text))
		if masked == text {
			break
		}
		text = masked
	}
	return text
}

// inValue finds the secrets in a value: all of it if its place says so, and else those that it holds.
func (f finder) inValue(text string, at place, depth int) (spans []span) {
	if at.secrecy > innocent || at.literal {
		start := skip(text, min(at.offset, len(text)), isSpace)
		end := max(start, skipBack(text, len(text), isSpace))
		scheme, _ := afterScheme(text[start:end])
		switch value := text[start+scheme : end]; {
		case at.secrecy.covers(value) || at.secrecy > innocent && scheme > 0 && certain.covers(value):
			spans = append(spans, span{start: start + scheme, end: end, value: value, doubtful: at.secrecy < unlessOrdinary})
		case at.literal && value != "" && !isReference(text[start:end]) && value != Masked:
			whole := span{start: start, end: end, value: value, doubtful: true}
			if at.unhunted {
				whole.value = ""
			}
			spans = append(spans, whole)
		}
		if len(spans) > 0 && spans[0].start == 0 && !f.learning {
			return spans
		}
	}
	return append(spans, f.inText(text, depth)...)
}

// inText finds the secrets in a script, a message or any other text of a manifest.
func (f finder) inText(text string, depth int) []span {
	spans := f.inLog(text)
	if depth < deepest {
		spans = f.inEncoded(f.inOutline(spans, text, depth+1), text, depth+1)
	}
	return spans
}

// inLog finds the secrets that need no parsing.
func (f finder) inLog(text string) []span {
	spans := f.hunted.find(scan(f, text), text)
	for _, pattern := range f.Patterns {
		offset := 0
		for line := range strings.Lines(text) {
			for _, match := range pattern.FindAllStringIndex(strings.TrimRight(line, "\r\n"), -1) {
				if match[0] < match[1] {
					spans = append(spans, span{start: offset + match[0], end: offset + match[1]})
				}
			}
			offset += len(line)
		}
	}
	return spans
}

// inOutline adds the secrets of the YAML and JSON in a text.
func (f finder) inOutline(spans []span, text string, depth int) []span {
	if !strings.Contains(text, ":") && !strings.Contains(text, `["`) || !strings.ContainsAny(text, "\n{[") {
		return spans
	}
	w := walker{names: f.names, keepEnv: f.KeepEnv}
	w.leaf = func(value any, at place) (string, bool) {
		e := value.(*excerpt)
		// The search of the whole text has seen all that an excerpt holds, unless that is escaped or has a structure of its own.
		if at.secrecy > innocent || at.literal || e.offsets != nil || strings.ContainsAny(e.text, "\n{[") {
			for _, found := range f.inValue(e.text, at, depth) {
				found.start, found.end = e.offsetOf(found.start), e.offsetOf(found.end)
				spans = append(spans, found)
			}
		}
		return "", false
	}
	outline(text, func(tree any) { w.value(tree, place{}) })
	return spans
}

// merged sorts spans and joins those that touch. It takes in the masks that are there, so that none is masked in part.
func merged(text string, spans []span) []span {
	if len(spans) == 0 {
		return nil
	}
	for offset := 0; ; {
		i := strings.Index(text[offset:], Masked)
		if i < 0 {
			break
		}
		offset += i + len(Masked)
		spans = append(spans, span{start: offset - len(Masked), end: offset})
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	joined := spans[:1]
	for _, next := range spans[1:] {
		if last := &joined[len(joined)-1]; next.start <= last.end {
			last.end = max(last.end, next.end)
		} else {
			joined = append(joined, next)
		}
	}
	return joined
}

func replace(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	var result strings.Builder
	result.Grow(len(text))
	done := 0
	for _, s := range merged(text, spans) {
		result.WriteString(text[done:s.start])
		result.WriteString(Masked)
		done = s.end
	}
	result.WriteString(text[done:])
	return result.String()
}
