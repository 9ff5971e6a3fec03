package cli

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// Table aligns columns as kubectl does, however wide they are; see Layout for one that fits.
// Nothing else may write to its stream between the first row and Flush.
type Table struct {
	*tabwriter.Writer
	buffer *bufio.Writer // A tabwriter writes each cell and each gap separately.
	colour bool
}

// NewTable returns an empty table. It has colour only if out itself is a terminal, so out should not be wrapped.
func NewTable(out io.Writer) Table { return newTable(out, showsColour(out)) }

func newTable(out io.Writer, colour bool) Table {
	buffer := bufio.NewWriter(out)
	return Table{tabwriter.NewWriter(buffer, 0, 0, 3, ' ', 0), buffer, colour}
}

// Row adds one line. It escapes control characters, and shows an empty cell as a dash. A cell may be Toned.
func (t Table) Row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cellText(cell)
		if t.colour {
			toned, _ := cell.(Toned)
			texts[i] = toned.tone.paint(texts[i])
		}
	}
	fmt.Fprintln(t, strings.Join(texts, "\t"))
}

// Flush writes the rows so far.
func (t Table) Flush() error {
	if err := t.Writer.Flush(); err != nil {
		return err
	}
	return t.buffer.Flush()
}
