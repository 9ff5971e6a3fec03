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
// columns. It never cuts a cell. A few very long names stick out in their own rows, and cost the others no column.
type Layout struct {
	Columns []Column
	// Whole shows every column and cell in full, however wide that is.
	Whole     bool
	NoHeaders bool
}

const (
	// roomToWrap is what a column that wraps asks for before any spare column is shown.
	roomToWrap = 24
	// longestOrdinary is the width beyond which a cell may stick out of its column.
	longestOrdinary = 40
)

// fit is how a Layout is printed. A column of width 0 is left out.
type fit struct {
	widths  []int
	gap     int
	tight   bool
	leftOut []string // These are the headings of spare columns.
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
	err := buffer.Flush()
	// Someone who pipes the table into grep sees no headings, and needs this most.
	if _, isFile := out.(*os.File); isFile && len(f.leftOut) > 0 && isTerminal(os.Stderr) {
		fmt.Fprintf(os.Stderr, "No room for %s; -o wide shows all.\n", strings.Join(f.leftOut, ", "))
	}
	return err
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
			f.widths[i], f.leftOut = 0, append(f.leftOut, l.Columns[i].Heading)
		}
	}
	return f
}

// measure sets the widths. It gives up, and reports false, as soon as it is clear that the table must be tightened.
func (l Layout) measure(f *fit, rows iter.Seq[[]any]) bool {
	f.widths = make([]int, len(l.Columns))
	ordinaryWidths, longCells := make([]int, len(l.Columns)), make([]int, len(l.Columns))
	lines, total := 0, 0
	for row := range l.withHeadings(rows) {
		lines, total = lines+1, -f.gap
		for i, c := range l.Columns {
			if c.Omitted {
				continue
			}
			width := utf8.RuneCountInString(f.text(row[i]))
			if width > longestOrdinary {
				longCells[i]++
			} else {
				ordinaryWidths[i] = max(ordinaryWidths[i], width)
			}
			f.widths[i] = max(f.widths[i], width)
			total += f.widths[i] + f.gap
		}
		if total > f.room && !f.tight && !l.Whole {
			return false
		}
	}
	for i, c := range l.Columns {
		if few := longCells[i] <= lines/4; few && f.tight && total > f.room && !c.Wraps {
			f.widths[i] = ordinaryWidths[i]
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
	aligned, start, padding := 0, 0, 0 // A cell starts where its column is aligned, unless an earlier one sticks out.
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
		end := start + utf8.RuneCountInString(text)
		aligned += width + f.gap
		start = max(aligned, end+f.gap)
		padding = start - end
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
