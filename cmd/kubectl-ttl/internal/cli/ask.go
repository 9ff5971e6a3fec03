package cli

import (
	"os"

	"golang.org/x/term"
)

// CanAsk reports whether standard input is a terminal, so that an answer comes from someone who has seen the question.
func (s *Streams) CanAsk() bool {
	file, isFile := s.In.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}
