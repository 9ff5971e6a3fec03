package archive

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"slices"
)

const (
	// With two bytes and six bits for each word, about one in a thousand other words passes for one of them.
	bytesPerWord = 2
	bitsPerWord  = 6
	// Two filters must fit into a file's name. One that has many more than 27 words lets more of the others pass.
	smallestBloom = 10
	largestBloom  = 55
)

// bloomText has no upper case, which some file systems do not keep.
var bloomText = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// bloom is a Bloom filter: a set of words that may claim one that it was never given, but denies none that it was.
// It is stored, so docs/archive-format.md fixes how it is made.
type bloom []byte

// word is the hash of one.
type word [sha256.Size]byte

func wordOf(text string) word { return sha256.Sum256([]byte(text)) }

func bloomOf(texts []string) bloom {
	texts = slices.Compact(slices.Sorted(slices.Values(texts)))
	b := make(bloom, min(max(bytesPerWord*len(texts), smallestBloom), largestBloom))
	for _, text := range texts {
		w := wordOf(text)
		for i := range bitsPerWord {
			at, bit := b.place(w, i)
			b[at] |= bit
		}
	}
	return b
}

func (b bloom) place(w word, i int) (at uint32, bit byte) {
	number := binary.BigEndian.Uint32(w[4*i:]) % uint32(8*len(b))
	return number / 8, 1 << (number % 8)
}

func (b bloom) mayHave(w word) bool {
	for i := range bitsPerWord {
		if at, bit := b.place(w, i); b[at]&bit == 0 {
			return false
		}
	}
	return true
}

func (b bloom) String() string { return bloomText.EncodeToString(b) }

func parseBloom(text string) (bloom, bool) {
	b, err := bloomText.DecodeString(text)
	return b, err == nil && len(b) > 0
}
