package mask

import (
	"encoding/base64"
	"encoding/json"
	"math/bits"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// longMatch is how many bytes of a value's start are enough to mask them. That covers a value that a message cuts off,
// and it keeps the search linear, since no near miss is longer.
const longMatch = 64

// searcher finds many values at once. A filter on their first bytes passes few places on to a binary search.
// Unlike an automaton, it takes next to no time to build, and little more memory than the values.
type searcher struct {
	sorted []string
	filter []uint64
	shift  int
}

func newSearcher(values []string) *searcher {
	var s searcher
	for _, value := range values {
		for _, form := range formsOf(value) {
			for ; len(form) >= shortestSecret; form = form[min(len(form), LongestSecret):] {
				s.sorted = append(s.sorted, within(form, 0, LongestSecret))
			}
		}
	}
	slices.Sort(s.sorted)
	s.sorted = slices.Compact(s.sorted)
	size := max(12, bits.Len(uint(len(s.sorted)))+6) // It gives 2^size bits, at least 64 for each value.
	s.filter, s.shift = make([]uint64, 1<<(size-6)), 64-size
	for _, form := range s.sorted {
		var window uint64
		for i := range shortestSecret {
			window = window<<8 | uint64(form[i])
		}
		bit := s.bitOf(window)
		s.filter[bit/64] |= 1 << (bit % 64)
	}
	return &s
}

// bitOf hashes the last shortestSecret bytes of a window.
func (s *searcher) bitOf(window uint64) uint64 {
	return (window << (64 - 8*shortestSecret) * 0x9e3779b97f4a7c15) >> (s.shift & 63)
}

// find adds the places of the values in a text. A nil searcher finds nothing.
func (s *searcher) find(spans []span, text string) []span {
	if s == nil || len(s.sorted) == 0 {
		return spans
	}
	var window uint64
	from, first := 0, len(spans)
	for i := range len(text) {
		window = window<<8 | uint64(text[i])
		start := i + 1 - shortestSecret
		if bit := s.bitOf(window); s.filter[bit/64]&(1<<(bit%64)) == 0 || start < from {
			continue
		}
		end := start + s.longest(text[start:])
		switch last := len(spans) - 1; {
		case end == start:
		case last >= first && start <= spans[last].end:
			spans[last].end = max(spans[last].end, end)
		default:
			spans = append(spans, span{start: start, end: end})
		}
		from = max(from, end-longMatch) // Another value may start within this one and reach beyond it.
	}
	return spans
}

// longest gives the length of the longest match at the start of a text.
func (s *searcher) longest(text string) int {
	for len(text) >= shortestSecret {
		i, found := slices.BinarySearch(s.sorted, text)
		if found {
			return len(text)
		}
		var before, after int
		if i > 0 {
			before = commonStart(s.sorted[i-1], text)
		}
		if i < len(s.sorted) {
			after = commonStart(s.sorted[i], text)
		}
		switch {
		case max(before, after) >= longMatch:
			return max(before, after)
		case i > 0 && before == len(s.sorted[i-1]):
			return before
		}
		text = text[:before] // Any value that the text starts with, its predecessor starts with too.
	}
	return 0
}

func commonStart(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// formsOf gives the ways in which programs write a value.
func formsOf(value string) []string {
	forms := []string{value}
	if !consistsOf(value, isNameByte) {
		inner := func(quoted string) string { return quoted[1 : len(quoted)-1] }
		asJSON, _ := json.Marshal(value) // A string always has a JSON form.
		quoted, query := inner(strconv.Quote(value)), url.QueryEscape(value)
		spaced := strings.ReplaceAll(query, "+", "%20")
		forms = append(forms, inner(string(asJSON)), inner(strconv.Quote(inner(string(asJSON)))), quoted, inner(strconv.Quote(quoted)),
			inner(strconv.QuoteToASCII(value)), strings.ReplaceAll(quoted, "/", `\/`), strings.ReplaceAll(value, "'", `'\''`),
			query, spaced, strings.ReplaceAll(spaced, "%2F", "/"), url.PathEscape(value), url.User(value).String())
	}
	forms = append(forms, base64.StdEncoding.EncodeToString([]byte(value)))
	// Within a longer text, a value's base64 depends on its offset, and the characters at its ends on its neighbours.
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString([]byte("  "[:offset] + value))
		own := encoded[(offset*8+5)/6 : (offset+len(value))*8/6]
		forms = append(forms, own, strings.ReplaceAll(strings.ReplaceAll(own, "+", "-"), "/", "_"))
		// The base64 program wraps its lines.
		for i := 76; offset == 0 && i < len(own); i += 76 {
			if line := within(own, i, 76); len(line) >= 2*shortestSecret {
				forms = append(forms, line)
			}
		}
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}
