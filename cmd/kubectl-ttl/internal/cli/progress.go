package cli

import (
	"fmt"
	"io"
)

// Progress counts objects on a terminal, and is silent elsewhere.
type Progress struct {
	terminal io.Writer
	read     int
	shown    bool
}

// StartProgress returns a counter that writes to the error stream.
func (s *Streams) StartProgress() *Progress {
	if isTerminal(s.ErrOut) {
		return &Progress{terminal: s.ErrOut}
	}
	return &Progress{}
}

// Step counts one object of a resource.
func (p *Progress) Step(resource string) {
	if p.read++; p.read%500 == 0 {
		p.Showf("Read %d objects, now %s", p.read, resource)
	}
}

// Showf replaces the line of progress. The text must fit a terminal's width, and hold nothing from a record.
func (p *Progress) Showf(format string, args ...any) {
	if p.terminal != nil {
		p.shown = true
		fmt.Fprintf(p.terminal, "\r\033[K"+format, args...)
	}
}

// Clear erases the count, so that other output starts on a clean line.
func (p *Progress) Clear() {
	if p.shown {
		p.shown = false
		fmt.Fprint(p.terminal, "\r\033[K")
	}
}
