package cli

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
)

// Width is the number of columns that paragraphs and tables are made to fit.
const Width = 100

// Linef prints one line in a tone, with its control characters escaped.
func (s *Streams) Linef(tone Tone, format string, args ...any) {
	text := escape.Line(fmt.Sprintf(format, args...))
	if tone != Plain && showsColour(s.Out) {
		text = tone.paint(text)
	}
	fmt.Fprintln(s.Out, text)
}

// Paragraphf prints text in a tone, escaped and wrapped at Width. Every line gets the indent of the first, and lines after a leading
// "- " hang under its text.
func (s *Streams) Paragraphf(tone Tone, format string, args ...any) {
	text := escape.Line(fmt.Sprintf(format, args...))
	body := strings.TrimPrefix(strings.TrimLeft(text, " "), "- ")
	prefix := text[:len(text)-len(body)]
	for _, line := range Wrap(body, Width-len(prefix)) {
		s.Linef(tone, "%s%s", prefix, line)
		prefix = strings.Repeat(" ", len(prefix))
	}
}

// Sentencef prints one indented line of an explanation.
func (s *Streams) Sentencef(format string, args ...any) {
	fmt.Fprintln(s.Out, foldOn(s.Out, "  ", escape.Line(fmt.Sprintf(format, args...))))
}

// foldOn wraps text only on a terminal, so that grep finds a sentence on one line.
func foldOn(out io.Writer, prefix, text string) string {
	if !isTerminal(out) {
		return prefix + text
	}
	return fold(prefix, text)
}

// fold leaves text on one line where it cannot tell the end of a command, which must stay fit to copy.
func fold(prefix, text string) string {
	const hang = "    "
	if strings.Count(text, "`")%2 != 0 || strings.Count(text, "kubectl ") > strings.Count(text, "`kubectl ") {
		return prefix + text
	}
	return prefix + strings.Join(Wrap(text, Width-max(len(prefix), len(hang))), "\n"+hang)
}

// Wrap breaks text into lines of at most width characters. It breaks only at spaces, and not within backticks, so a name or a
// command stays whole however long it is.
func Wrap(text string, width int) []string {
	quoted := false
	isBreak := func(r rune) bool {
		quoted = quoted != (r == '`')
		return r == ' ' && !quoted
	}
	var lines []string
	for rest, more := text, true; more; {
		word := rest
		end := strings.IndexFunc(rest, isBreak)
		if more = end >= 0; more {
			word, rest = rest[:end], rest[end+1:]
		}
		if last := len(lines) - 1; last >= 0 && utf8.RuneCountInString(lines[last]+word) < width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
