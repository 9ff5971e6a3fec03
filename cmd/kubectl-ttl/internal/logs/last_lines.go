package logs

import (
	"bytes"
	"io"
)

// lastLines passes on the last count lines when it is closed, or with a negative count all at once.
type lastLines struct {
	out     io.Writer
	count   int
	endLine bool // It adds a line's end if the text lacks it, since more follows.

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
