package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
)

// Table aligns columns as kubectl does. It writes nothing before Flush.
type Table struct{ *tabwriter.Writer }

// NewTable returns an empty table.
func NewTable(out io.Writer) Table { return Table{tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)} }

// Row adds one line. It escapes control characters, and shows an empty cell as a dash.
func (t Table) Row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = escape.Line(fmt.Sprint(cell))
		if texts[i] == "" {
			texts[i] = "-"
		}
	}
	fmt.Fprintln(t, strings.Join(texts, "\t"))
}
