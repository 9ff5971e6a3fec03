package logs

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
)

const (
	// longestLine bounds the memory for one line, in bytes.
	longestLine = 64 << 20
	// longestShown is how many bytes of a line a terminal gets.
	longestShown = 1000
)

var errLongLine = fmt.Errorf("it has a line of over %d MiB, which was not searched", longestLine>>20)

// matcher searches one log after another, line by line, and collects what to print until it is flushed.
type matcher struct {
	pattern    *regexp.Regexp
	context    int
	out        io.Writer
	onTerminal bool

	matched bool
	output  bytes.Buffer
	logState
}

// logState is how far the present log has got.
type logState struct {
	origin   string
	open     []byte // It is the start of a line whose end has yet to come.
	overlong bool   // The open line is being passed over.
	err      error

	before  [][]byte // These lines are printed if the next matches.
	after   int      // So many more lines are printed after the last match.
	adjoins bool     // Nothing has been left out since the last line that was printed.
}

func newMatcher(pattern *regexp.Regexp, context int, out io.Writer) *matcher {
	m := &matcher{pattern: pattern, context: context, out: cli.EscapeOnTerminal(out)}
	_, m.onTerminal = m.out.(*escape.Writer) // It needs no Close, since each write ends a line.
	return m
}

func (m *matcher) begin(origin string) { m.logState = logState{origin: origin} }

func (m *matcher) add(text []byte) {
	for part := range bytes.Lines(text) {
		ends := part[len(part)-1] == '\n'
		switch {
		case m.overlong || len(m.open)+len(part) > longestLine:
			m.logState = logState{origin: m.origin, overlong: !ends, err: errLongLine}
		case !ends:
			m.open = append(m.open, part...)
		case len(m.open) == 0:
			m.take(part)
		default:
			m.take(append(m.open, part...))
			m.open = m.open[:0]
		}
	}
}

// end fails if some of the log was not searched.
func (m *matcher) end() error {
	if len(m.open) > 0 {
		m.take(m.open)
	}
	return m.err
}

// take tries a line that ends in a CRLF without its CR too, so that $ matches there.
func (m *matcher) take(whole []byte) {
	whole = bytes.TrimSuffix(whole, []byte("\n"))
	switch line, hasCR := bytes.CutSuffix(whole, []byte("\r")); {
	case m.pattern.Match(line) || hasCR && m.pattern.Match(whole):
		if m.context > 0 && m.matched && !m.adjoins {
			m.output.WriteString("--\n")
		}
		for _, earlier := range m.before {
			m.print("- ", earlier)
		}
		m.print(": ", line)
		m.matched, m.adjoins, m.before, m.after = true, true, nil, m.context
	case m.after > 0:
		m.after--
		m.print("- ", line)
	case m.context > 0:
		if m.before = append(m.before, bytes.Clone(line)); len(m.before) > m.context {
			m.before, m.adjoins = m.before[1:], false
		}
	}
}

func (m *matcher) print(separator string, line []byte) {
	if m.onTerminal && len(line) > longestShown {
		line = m.excerpt(line)
	}
	m.output.WriteString(m.origin)
	m.output.WriteString(separator)
	m.output.Write(line)
	m.output.WriteByte('\n')
}

// excerpt gives the stretch of a long line in which its first match starts, and says what it leaves out.
func (m *matcher) excerpt(line []byte) (text []byte) {
	from := 0
	if match := m.pattern.FindIndex(line); match != nil {
		from = max(0, min(match[0]-longestShown/4, len(line)-longestShown))
	}
	aligned := func(at int) int {
		for most := at + utf8.UTFMax - 1; at < min(most, len(line)) && !utf8.RuneStart(line[at]); {
			at++
		}
		return at
	}
	to := aligned(from + longestShown)
	if from > 0 {
		from = aligned(from)
		text = fmt.Appendf(text, "[%s]", cli.Count(from, "byte"))
	}
	if text = append(text, line[from:to]...); to < len(line) {
		text = fmt.Appendf(text, "[%s]", cli.Count(len(line)-to, "byte"))
	}
	return text
}

func (m *matcher) hasOutput() bool { return m.output.Len() > 0 }

func (m *matcher) flush() error {
	_, err := m.output.WriteTo(m.out)
	return err
}
