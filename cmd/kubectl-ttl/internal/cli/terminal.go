package cli

import (
	"io"
	"os"

	"golang.org/x/term"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
)

// EscapeOnTerminal keeps a job's output from driving the terminal. A pipe or a file gets it as it is.
func EscapeOnTerminal(out io.Writer) io.WriteCloser {
	if isTerminal(out) {
		return escape.NewWriter(out)
	}
	return nopCloser{out}
}

type nopCloser struct{ io.Writer }

func (nopCloser) Close() error { return nil }

func isTerminal(out io.Writer) bool {
	file, isFile := out.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}
