// Package cli holds what every command needs to talk to its user: the streams, output formats, tables, files of manifests and exit
// statuses. It knows nothing of the cluster.
package cli

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
)

// Streams are the standard input and output of one run of the plugin. They are not safe for concurrent use.
type Streams struct {
	In          io.Reader
	Out, ErrOut io.Writer
	warned      map[string]bool
}

// NewStreams returns streams on which nothing has been warned of yet.
func NewStreams(in io.Reader, out, errOut io.Writer) *Streams {
	return &Streams{In: in, Out: out, ErrOut: errOut, warned: map[string]bool{}}
}

// Printf prints one line, with its control characters escaped.
func (s *Streams) Printf(format string, args ...any) {
	fmt.Fprintln(s.Out, escape.Line(fmt.Sprintf(format, args...)))
}

// Warnf prints a warning, unless it has printed the same one before.
func (s *Streams) Warnf(format string, args ...any) {
	if text := escape.Line(fmt.Sprintf(format, args...)); !s.warned[text] {
		s.warned[text] = true
		fmt.Fprintln(s.ErrOut, foldOn(s.ErrOut, "Warning: ", text))
	}
}

// Open opens a file, or for "-" standard input.
func (s *Streams) Open(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(s.In), nil
	}
	return os.Open(path)
}

// Confirm asks a question, and reports whether the answer is yes.
func (s *Streams) Confirm(question string) bool {
	fmt.Fprint(s.ErrOut, question, " [y/N] ")
	answer, _ := bufio.NewReader(s.In).ReadString('\n')
	if !s.CanAsk() { // No terminal has echoed the end of the line.
		fmt.Fprintln(s.ErrOut)
	}
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}
