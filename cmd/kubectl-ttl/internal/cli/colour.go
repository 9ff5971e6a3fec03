package cli

import (
	"fmt"
	"io"
	"os"
	"runtime"
)

// Tone is a meaning that a terminal shows as a colour. The words must carry it too, since a pipe gets no colour.
type Tone uint8

// The tones. Their colours are from the terminal's own palette, so they suit light and dark themes.
const (
	Plain  Tone = 0
	Strong Tone = 1  // Bold is for a headline.
	Bad    Tone = 31 // Red is for an error, or something stuck.
	Kept   Tone = 32 // Green is for what is kept or healthy.
	Due    Tone = 33 // Yellow is for what is due, or needs attention.
	Grace  Tone = 36 // Cyan is for what waits in a grace period.
)

// Toned is a table's cell with a tone. Anywhere else it prints as its text.
type Toned struct {
	tone Tone
	text string
}

// Cell gives the tone to a cell of a table.
func (t Tone) Cell(value any) Toned { return Toned{t, fmt.Sprint(value)} }

func (t Toned) String() string { return t.text }

// paint adds the same number of characters for every tone, even Plain, and tables rely on that to stay aligned.
func (t Tone) paint(text string) string { return fmt.Sprintf("\033[%02dm%s\033[0m", t, text) }

func showsColour(out io.Writer) bool { return isTerminal(out) && colourAllowed() }

// colourAllowed is false on Windows, where a console prints escape sequences as they are unless it has been switched over.
func colourAllowed() bool {
	return os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && runtime.GOOS != "windows"
}
