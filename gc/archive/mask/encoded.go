package mask

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"strings"
	"unicode/utf8"
)

// These are how gzip, ZIP and zstd start in base64.
const gzipStart, zipStart, zstdStart = "H4sI", "UEsDB", "KLUv/"

func isBase64Byte(c byte) bool { return isAlphanumeric(c) || c == '+' || c == '/' }

func isPacked(value string) bool {
	const shortest = 24
	return len(value) >= shortest &&
		(strings.HasPrefix(value, gzipStart) || strings.HasPrefix(value, zipStart) || strings.HasPrefix(value, zstdStart))
}

// inEncoded adds each run of base64 that holds a secret, as a script in a Tekton Pod may. Nobody reads such a run, so all of it goes.
func (f finder) inEncoded(spans []span, text string, depth int) []span {
	const shortest, narrowestLine = 16, 60
	for i := 0; i < len(text); i++ {
		start := i
		if i = skip(text, i, isBase64Byte); i-start < shortest {
			continue
		}
		// Programs wrap base64 in lines of one width.
		if width := i - start; width >= narrowestLine && width%4 == 0 {
			for line := width; line == width && byteAt(text, i) == '\n'; {
				end := skip(text, i+1, isBase64Byte)
				line = end - i - 1
				if next := byteAt(text, end); line <= 0 || line > width || next != '=' && (line%4 != 0 || isBlank(next)) {
					break
				}
				i = end
			}
		}
		run := text[start:i]
		i += len(within(text, i, 2)) - len(strings.TrimLeft(within(text, i, 2), "="))
		inner := f
		decoded, tooLarge := inner.decode(run)
		if tooLarge {
			spans = append(spans, span{start: start, end: i})
		}
		for _, found := range inner.inText(decoded, depth) {
			// A mask that was there when the text was encoded is no reason to lose the rest.
			if decoded[found.start:found.end] != Masked {
				found.start, found.end = start, i
				spans = append(spans, found)
			}
		}
	}
	return spans
}

// decode gives the text in a run of base64, unpacked if it is gzip, or nothing if it holds no text.
// What would take too much work, as packing in layers does, is tooLarge, and is masked unread.
func (f *finder) decode(run string) (text string, tooLarge bool) {
	const mostGrowth = 16
	data, err := base64.RawStdEncoding.DecodeString(run)
	if err != nil {
		return "", false
	}
	if strings.HasPrefix(run, gzipStart) {
		unpacked, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return "", false
		}
		if f.unpacked {
			return "", true
		}
		f.unpacked = true
		limit := min(mostGrowth*len(run), 4<<20)
		data, _ = io.ReadAll(io.LimitReader(unpacked, int64(limit))) // What comes before any damage can be read by others too.
		if len(data) == limit {
			return "", true
		}
		return string(data), false
	}
	if !utf8.Valid(data) {
		return "", false
	}
	return string(data), false
}
