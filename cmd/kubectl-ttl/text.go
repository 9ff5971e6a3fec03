package main

import (
	"bytes"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// escapeOnTerminal keeps a job's output from driving the terminal. A pipe or a file gets it as it is.
func escapeOnTerminal(out io.Writer) io.WriteCloser {
	file, isFile := out.(*os.File)
	return &escaper{out: out, verbatim: !isFile || !term.IsTerminal(int(file.Fd()))}
}

// escaper writes control characters as escapes, but for the ends of lines and tabs.
type escaper struct {
	out      io.Writer
	verbatim bool
	pending  []byte // the start of a character that the next write completes
}

func (e *escaper) Write(data []byte) (int, error) {
	if e.verbatim {
		return e.out.Write(data)
	}
	rest := append(e.pending, data...)
	var text strings.Builder
	for utf8.FullRune(rest) {
		r, size := utf8.DecodeRune(rest)
		if valid := r != utf8.RuneError || size > 1; valid && (unicode.IsGraphic(r) || r == '\n' || r == '\t') {
			text.WriteRune(r)
		} else {
			text.WriteString(strings.Trim(strconv.Quote(string(rest[:size])), `"`))
		}
		rest = rest[size:]
	}
	e.pending = bytes.Clone(rest)
	_, err := io.WriteString(e.out, text.String())
	return len(data), err
}

func (e *escaper) Close() error {
	_, err := io.WriteString(e.out, strings.Trim(strconv.Quote(string(e.pending)), `"`))
	return err
}

// lastLines passes on the last count lines when it is closed, or with a negative count all at once.
type lastLines struct {
	out     io.Writer
	count   int
	endLine bool // adds a line's end if the text lacks it, since more follows

	lines    [][]byte
	lineOpen bool
}

func (l *lastLines) Write(data []byte) (int, error) {
	if l.count < 0 && len(data) > 0 {
		l.lineOpen = data[len(data)-1] != '\n'
		return l.out.Write(data)
	}
	for line := range bytes.Lines(data) {
		if !l.lineOpen {
			l.lines = append(l.lines[max(0, len(l.lines)-l.count):], nil)
		}
		l.lines[len(l.lines)-1] = append(l.lines[len(l.lines)-1], line...)
		l.lineOpen = line[len(line)-1] != '\n'
	}
	return len(data), nil
}

func (l *lastLines) Close() error {
	var text []byte
	if l.count >= 0 {
		text = bytes.Join(l.lines[max(0, len(l.lines)-l.count):], nil)
	}
	if l.lineOpen && l.endLine && l.count != 0 {
		text = append(text, '\n')
	}
	_, err := l.out.Write(text)
	return err
}
