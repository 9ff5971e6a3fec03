package mask

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
)

// A log is searched in windows that overlap by a margin at each end, so that a secret and its name are whole in one of them.
const (
	window = 256 << 10
	margin = 2*LongestSecret + lookAhead
)

// Log copies a log to out with its secrets masked. All other bytes stay as they are. If reading fails, what came is still written.
func (m *Masker) Log(out io.Writer, log io.Reader) error {
	f := m.finder()
	var buffer bytes.Buffer
	done := 0 // The buffer's bytes before it have been written, and are only there as context.
	for {
		_, readErr := io.CopyN(&buffer, log, window)
		text := buffer.String()
		spans := merged(text, f.inLog(text))
		cut := len(text)
		if readErr == nil {
			cut = cutOf(text, spans)
		}
		spans = clipped(spans, done, cut)
		masked := replace(text[done:cut], spans)
		// A mask can change how the text beside it reads. That can be judged only between whole lines.
		if masked != text[done:cut] && byteAt(text, done-1) == '\n' && (readErr != nil || text[cut-1] == '\n') {
			masked = settled(masked, f.inLog)
		}
		if _, err := io.WriteString(out, masked); err != nil || errors.Is(readErr, io.EOF) {
			return err
		} else if readErr != nil {
			return readErr
		}
		buffer.Next(cut - margin)
		done = margin
	}
}

// cutOf says how much of a full window to write: all but the margin, and if it can, whole lines and whole secrets.
func cutOf(text string, spans []span) int {
	earliest, cut := len(text)-window/2, len(text)-margin
	if i := strings.LastIndexByte(text[earliest:cut], '\n'); i >= 0 {
		cut = earliest + i + 1
	}
	if i := slices.IndexFunc(spans, func(s span) bool { return s.start < cut && cut < s.end }); i >= 0 && spans[i].start > earliest {
		return spans[i].start
	}
	return cut
}

// clipped gives the parts of spans between two offsets, counted from the first.
func clipped(spans []span, from, to int) []span {
	kept := spans[:0]
	for _, s := range spans {
		if s.end > from && s.start < to {
			kept = append(kept, span{start: max(s.start, from) - from, end: min(s.end, to) - from})
		}
	}
	return kept
}
