package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
)

// Column is one of a Layout's.
type Column struct {
	Heading string
	Omitted bool
	// Spare is 0 for a column that is always shown. The others get what room is left, the lowest number first.
	Spare int
	// Wraps is for the last column, whose cells then go on over further lines.
	Wraps bool
}

// Abbreviator is a cell that has a shorter form with the same meaning.
type Abbreviator interface{ Abbreviated() string }

// Layout is a table that fits Width, or a wider terminal. If it must, it narrows its gaps, abbreviates cells and leaves out spare
// columns. It never cuts a cell, so a very long name still makes it wider.
type Layout struct {
	Columns []Column
	// Whole shows every column and cell in full, however wide that is.
	Whole     bool
	NoHeaders bool
}

// roomToWrap is what a column that wraps asks for before any spare column is shown.
const roomToWrap = 24

// fit is how a Layout is printed. A column of width 0 is left out.
type fit struct {
	widths  []int
	gap     int
	tight   bool
	partial bool // A spare column is left out.
	room    int
	colour  bool
}

// Print goes over the rows up to three times and keeps none, so a long table costs no memory. A row has a cell for every column.
func (l Layout) Print(out io.Writer, rows iter.Seq[[]any]) error {
	f := l.fitTo(roomOn(out), rows)
	f.colour = showsColour(out)
	buffer := bufio.NewWriter(out)
	for row := range l.withHeadings(rows) {
		l.printRow(buffer, f, row)
	}
	if f.partial && isTerminal(out) {
		fmt.Fprintln(buffer, "-o wide shows more columns.")
	}
	return buffer.Flush()
}

func roomOn(out io.Writer) int {
	if file, isFile := out.(*os.File); isFile {
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil {
			return max(Width, columns)
		}
	}
	return Width
}

func (l Layout) withHeadings(rows iter.Seq[[]any]) iter.Seq[[]any] {
	return func(yield func([]any) bool) {
		var headings []any
		for _, c := range l.Columns {
			headings = append(headings, c.Heading)
		}
		if l.NoHeaders || yield(headings) {
			rows(yield)
		}
	}
}

func (l Layout) fitTo(room int, rows iter.Seq[[]any]) fit {
	f := fit{gap: 3, room: room}
	if l.measure(&f, rows) {
		return f
	}
	f.gap, f.tight = 2, true
	l.measure(&f, rows)
	var spare []int
	left := room + f.gap
	for i, c := range l.Columns {
		switch {
		case c.Omitted:
		case c.Spare > 0:
			spare = append(spare, i)
		case c.Wraps:
			left -= min(f.widths[i], roomToWrap) + f.gap
		default:
			left -= f.widths[i] + f.gap
		}
	}
	slices.SortStableFunc(spare, func(a, b int) int { return cmp.Compare(l.Columns[a].Spare, l.Columns[b].Spare) })
	for _, i := range spare {
		if f.widths[i]+f.gap <= left {
			left -= f.widths[i] + f.gap
		} else {
			f.widths[i], f.partial = 0, true
		}
	}
	return f
}

// measure sets the widths. It gives up, and reports false, as soon as it is clear that the table must be tightened.
func (l Layout) measure(f *fit, rows iter.Seq[[]any]) bool {
	f.widths = make([]int, len(l.Columns))
	for row := range l.withHeadings(rows) {
		total := -f.gap
		for i, c := range l.Columns {
			if !c.Omitted {
				f.widths[i] = max(f.widths[i], utf8.RuneCountInString(f.text(row[i])))
				total += f.widths[i] + f.gap
			}
		}
		if total > f.room && !f.tight && !l.Whole {
			return false
		}
	}
	return true
}

func (f fit) text(cell any) string {
	if short, can := cell.(Abbreviator); can && f.tight {
		return cellText(short.Abbreviated())
	}
	return cellText(cell)
}

// cellText copies nothing in the usual case, since a list has a million cells.
func cellText(cell any) (text string) {
	switch value := cell.(type) {
	case string:
		text = value
	case fmt.Stringer:
		text = value.String()
	default:
		text = fmt.Sprint(cell)
	}
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return escape.Line(text)
	}
	return cmp.Or(text, "-")
}

func (l Layout) printRow(out *bufio.Writer, f fit, row []any) {
	start, padding := 0, 0
	for i, width := range f.widths {
		if width == 0 {
			continue
		}
		text := f.text(row[i])
		lines, indent := []string{text}, start
		if l.Columns[i].Wraps && f.tight {
			lines, indent = wrapCell(text, start, f.room)
		}
		for n, line := range lines {
			if n > 0 || indent != start {
				padding = indent
				_ = out.WriteByte('\n') // Flush reports any error.
			}
			if toned, _ := row[i].(Toned); f.colour && toned.tone != Plain {
				line = toned.tone.paint(line)
			}
			_, _ = out.WriteString(strings.Repeat(" ", padding))
			_, _ = out.WriteString(line)
		}
		start, padding = start+width+f.gap, width+f.gap-utf8.RuneCountInString(text)
	}
	_ = out.WriteByte('\n')
}

// wrapCell keeps text in its column if that has room for each word, and otherwise puts it beneath its row.
func wrapCell(text string, start, room int) (lines []string, indent int) {
	const beneath = 4
	lines = Wrap(text, room-start)
	tooLong := func(line string) bool { return utf8.RuneCountInString(line) > room-start }
	if text != "-" && (slices.ContainsFunc(lines, tooLong) || len(lines) > 1 && room-start < roomToWrap/2) {
		return Wrap(text, room-beneath), beneath
	}
	return lines, start
}

// Rows adapts a slice to Layout.Print.
func Rows[T any](all []T, cells func(T) []any) iter.Seq[[]any] {
	return func(yield func([]any) bool) {
		for _, one := range all {
			if !yield(cells(one)) {
				return
			}
		}
	}
}
