package mask

import (
	"maps"
	"slices"
	"strings"
)

// hints mark the triples of bytes that occur in whatever scan and secrecyOf react to. So most of a log costs one lookup a byte.
var hints = newHintTable(slices.AppendSeq(strings.Fields(`pass pwd pw= secret token key cred auth cookie bearer jwt sig env :// @tcp @unix
	thin identified`), maps.Keys(secretFlags)))

// hintTable has five bits for a byte, and so takes no notice of case, and most punctuation is all one to it.
type hintTable struct {
	codes   [256]uint16
	triples [1 << 15]bool
}

func newHintTable(stems []string) *hintTable {
	var table hintTable
	for i, c := range []byte("abcdefghijklmnopqrstuvwxyz:/@") {
		table.codes[c] = uint16(i + 1)
		if isLower(c) {
			table.codes[c-'a'+'A'] = uint16(i + 1)
		}
	}
	for _, stem := range stems {
		table.triples[table.codes[stem[0]]<<10|table.codes[stem[1]]<<5|table.codes[stem[2]]] = true
	}
	return &table
}

// nextHint gives the offset of the next triple that starts a stem, from i on, or -1.
func nextHint(text string, i int) int {
	var triple uint16
	for table := hints; i < len(text); i++ {
		if triple = (triple<<5 | table.codes[text[i]]) & (1<<15 - 1); table.triples[triple] {
			return i - 2
		}
	}
	return -1
}
