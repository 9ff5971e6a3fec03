// Package escape keeps text that users or their jobs wrote from driving a terminal.
package escape

import (
	"bytes"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line writes each character that is not printable as a Go escape, so the result has no line break and no tab.
func Line(text string) string { return replaceUnprintable(text, quote) }

// Blank puts a space in the place of each character that is not printable.
func Blank(text string) string { return replaceUnprintable(text, func(string) string { return " " }) }

func replaceUnprintable(text string, replacement func(character string) string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(replacement(string(r)))
		}
	}
	return safe.String()
}

func quote(text string) string { return strings.Trim(strconv.Quote(text), `"`) }

// Writer escapes a stream such as a log. It passes on line breaks and tabs, and escapes bytes that are not UTF-8.
type Writer struct {
	out     io.Writer
	pending []byte // It holds the start of a character that the next write completes.
}

// NewWriter returns a Writer to out, which must be closed.
func NewWriter(out io.Writer) *Writer { return &Writer{out: out} }

func (w *Writer) Write(data []byte) (int, error) {
	rest := append(w.pending, data...)
	var text strings.Builder
	for utf8.FullRune(rest) {
		r, size := utf8.DecodeRune(rest)
		if valid := r != utf8.RuneError || size > 1; valid && (unicode.IsGraphic(r) || r == '\n' || r == '\t') {
			text.WriteRune(r)
		} else {
			text.WriteString(quote(string(rest[:size])))
		}
		rest = rest[size:]
	}
	w.pending = bytes.Clone(rest)
	_, err := io.WriteString(w.out, text.String())
	return len(data), err
}

// Close writes what is left of an unfinished character. It does not close the writer underneath.
func (w *Writer) Close() error {
	_, err := io.WriteString(w.out, quote(string(w.pending)))
	return err
}
