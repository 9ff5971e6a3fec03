package history

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

const (
	shownLines = 15
	// longestLine is in characters, and keptBytes is how much of a log's end is looked at.
	longestLine = 300
	keptBytes   = 256 << 10
)

// tellLog falls back on another attempt if that of the failure has no log, as when the kubelet had removed it already.
// It returns the log's end.
func (t *teller) tellLog(ctx context.Context, c record.Container) []byte {
	whose := "Its log"
	if c.Log.State == record.Unavailable || c.Log.Bytes == 0 {
		if c.Log.State == record.Unavailable {
			t.say("Its log is %s.", describeLog(c.Log))
		} else {
			t.say("The record has an empty log for it.")
		}
		other, found := t.otherAttempt(c)
		if !found {
			return nil
		}
		c, whose = other, fmt.Sprintf("The log of its next try, Pod %s,", other.Pod)
		if t.told[podOf(other)] {
			whose = "The log of an earlier attempt"
		}
	}
	var end logEnd
	if err := records.CopyLog(ctx, t.source, &end, t.run, c); err != nil {
		t.say("%s cannot be read: %v", whose, err)
		return nil
	}
	lines, isAll := end.lines()
	switch {
	case c.Log.Open:
		t.say("%s may have gone on after these lines:", whose)
	case isAll && c.Log.State == record.Complete:
		t.say("%s is:", whose)
	default:
		t.say("%s ends with:", whose)
	}
	for _, line := range lines {
		t.say("  | %s", line)
	}
	if command := logsCommand(t.run, c); !isAll && command != "" {
		t.say("`%s` has the rest.", command)
	}
	return end.text
}

// otherAttempt finds a failure of the same container that has a log: the last before this one in its Pod, or else the next Pod's.
func (t *teller) otherAttempt(c record.Container) (record.Container, bool) {
	fits := func(other record.Container) bool {
		return other.Name == c.Name && other.Log.Bytes > 0 && other.ExitCode != nil && *other.ExitCode != 0
	}
	for _, other := range slices.Backward(t.run.Containers) {
		if podOf(other) == podOf(c) && other.Previous && other.Attempt <= c.Attempt && fits(other) {
			return other, true
		}
	}
	if pod := t.tree.ByUID(c.PodUID); pod != nil && pod.Pod != nil {
		for _, f := range t.failures {
			if f.Kind == record.Exited && f.Pod.Pod.Slot == pod.Pod.Slot && f.Pod.CreatedAt.After(pod.CreatedAt) && fits(*f.Container) {
				return *f.Container, true
			}
		}
	}
	return c, false
}

var plainWord = regexp.MustCompile(`^[a-z0-9][a-z0-9./-]*$`)

// logsCommand is empty if a name from the record could mean anything to a shell.
func logsCommand(run *record.Run, c record.Container) string {
	uid := fmt.Sprintf("%.*s", records.ShortUID, run.UID)
	command := fmt.Sprintf("kubectl ttl logs %s --uid %s --pod %s -c %s", records.Name(run), uid, c.Pod, c.Name)
	words := []string{records.Name(run), uid, c.Pod, c.Name}
	if run.Namespace != "" {
		command, words = command+" -n "+run.Namespace, append(words, run.Namespace)
	}
	if c.Previous && c.Attempt > 0 {
		command += fmt.Sprint(" --attempt ", c.Attempt)
	} else if c.Previous {
		command += " --previous"
	}
	if slices.ContainsFunc(words, func(word string) bool { return !plainWord.MatchString(word) }) {
		return ""
	}
	return command
}

// logEnd keeps at least the last keptBytes of what is written to it.
type logEnd struct {
	text   []byte
	wasCut bool
}

func (e *logEnd) Write(data []byte) (int, error) {
	if e.text = append(e.text, data...); len(e.text) > 2*keptBytes {
		e.text, e.wasCut = e.text[:copy(e.text, e.text[len(e.text)-keptBytes:])], true
	}
	return len(data), nil
}

var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

// lines gives the last ones as a terminal would have shown them: without colours, and of a progress bar only its last state.
func (e *logEnd) lines() (lines []string, isAll bool) {
	all := bytes.Split(bytes.TrimRight(e.text, "\r\n"), []byte("\n"))
	isAll = !e.wasCut && len(all) <= shownLines
	for i := max(0, len(all)-shownLines); i < len(all); i++ {
		whole := strings.TrimRight(colour.ReplaceAllString(string(all[i]), ""), "\r")
		line := shorten(whole[strings.LastIndexByte(whole, '\r')+1:], longestLine)
		if isAll = isAll && line == whole; i == 0 && e.wasCut {
			line = "[...] " + line
		}
		lines = append(lines, strings.ReplaceAll(line, "\t", "    "))
	}
	return lines, isAll
}

// shorten keeps both ends of a text, since an error can be at either.
func shorten(text string, longest int) string {
	if len(text) <= longest {
		return text
	}
	characters := []rune(text)
	if len(characters) <= longest {
		return text
	}
	return string(characters[:longest/2]) + " [...] " + string(characters[len(characters)-longest/2:])
}
