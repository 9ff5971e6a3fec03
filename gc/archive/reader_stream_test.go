package archive

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/expect"
)

// streamed writes the pieces of a query's logs as one text.
func streamed(t *testing.T, a *Archive, query LogQuery) string {
	t.Helper()
	var text strings.Builder
	expect.NoError(t, a.ReadLogs(t.Context(), query, func(piece LogPiece) error {
		switch {
		case piece.Step == LogBegins:
			fmt.Fprintf(&text, "%d=", piece.Place)
		case errors.Is(piece.Err, ErrDamaged):
			text.WriteString("(damaged)")
		case piece.Err != nil:
			fmt.Fprintf(&text, "(%v)", piece.Err)
		}
		text.WriteString(string(piece.Text) + map[LogStep]string{RecordBegins: "[", LogEnds: ";", RecordEnds: "]"}[piece.Step])
		return nil
	}))
	return text.String()
}

func TestTheLogsOfManyRecordsComeInOrder(t *testing.T) {
	root := t.TempDir()
	a, query, want := inDirectory(t, root), LogQuery{Scope: identity("").Scope()}, ""
	for i := range 2*readsAtOnce + 1 {
		id := identity(fmt.Sprint(i))
		save(t, a, id, func(d *draft.Draft) {
			for _, name := range []string{"a", "b", "c"} {
				addLog(d, record.Container{Pod: "p", PodUID: "p", Name: name, Attempt: 1}, "first\n"+id.Name+name)
			}
		})
		query.IDs, want = append(query.IDs, IDOf(id)), want+fmt.Sprintf("[0=%da;1=%[1]db;2=%[1]dc;]", i)
	}
	query.Tail = 1
	expect.Equal(t, want, streamed(t, a, query))

	query.IDs, query.Places, query.From = query.IDs[:2], big.NewInt(0b101), 1
	expect.Equal(t, "[2=0c;][0=1a;1=1b;2=1c;]", streamed(t, a, query))

	path := filepath.Join(root, KeyOf(identity("0")).recordPath())
	content, err := os.ReadFile(path)
	expect.NoError(t, err)
	const name, timeField = "logs/p/b.log", 9
	content[bytes.Index(content, []byte(name))+len(name)+timeField+2] ^= 0xff
	expect.NoError(t, os.WriteFile(path, content, 0o600))
	expect.NoError(t, os.WriteFile(filepath.Join(root, KeyOf(identity("1")).recordPath()), []byte("no ZIP"), 0o600))
	refused := IDOf(identity("2"))
	query.IDs, query.Places, query.From = append(query.IDs, IDOf(identity("gone")), refused, IDOf(identity("3"))), nil, 0
	query.Admit = func(id, _ string) error { return map[string]error{refused: errors.New("refused")}[id] }
	expect.Equal(t, "[0=0a;1=(damaged);2=0c;](damaged)](it is not in the archive)](refused)][0=3a;1=3b;2=3c;]", streamed(t, a, query))

	pieces, stop := 0, errors.New("stop")
	expect.Is(t, a.ReadLogs(t.Context(), query, func(LogPiece) error { pieces++; return stop }), stop)
	expect.Equal(t, 1, pieces)
}

func TestAWholeUIDSparesTheList(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("a")
	for revision := range 3 {
		save(t, a, id, func(d *draft.Draft) {
			expect.NoError(t, d.Revise(revision, nil, false))
			addLog(d, record.Container{Pod: "p", PodUID: "p", Name: "main", Attempt: 1}, fmt.Sprint(revision+1))
		})
	}
	counting := &countingStore{Store: a.store}
	a.store = counting
	lists := func(uid string, want int64) {
		t.Helper()
		counting.listed.Store(0)
		query := LogQuery{Scope: id.Scope(), IDs: []string{IDOf(id)}, UIDs: map[string]string{IDOf(id): uid}}
		expect.Equal(t, "[0=3;]", streamed(t, a, query))
		expect.Equal(t, want, counting.listed.Load())
	}
	lists(id.UID, 0)
	lists("another", 1)
	for revision := range 2 {
		expect.NoError(t, a.store.Remove(t.Context(), KeyOf(id).withRevision(revision+1).recordPath()))
	}
	lists(id.UID, 1)
}

func TestALogsEndHasItsLastLines(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 60 {
		var lines []string
		for longest := []int{2, longestTail / 4, longestTail}[random.IntN(3)]; random.IntN(10) > 0; {
			lines = append(lines, strings.Repeat(fmt.Sprint(len(lines)%10), random.IntN(longest))+"\n")
		}
		if random.IntN(2) == 0 {
			lines = append(lines, "no end")
		}
		var out bytes.Buffer
		count := 1 + random.IntN(4)
		end := &logEnd{out: &out, lines: count}
		for chunk := range slices.Chunk([]byte(strings.Join(lines, "")), 32<<10) {
			if _, _ = end.Write(chunk); len(end.held) > 2*longestTail {
				t.Fatalf("it holds %d bytes", len(end.held))
			}
		}
		isExact := end.lines > 0
		expect.NoError(t, end.flush())
		want := strings.Join(lines[max(0, len(lines)-count):], "")
		if got := out.String(); !strings.HasSuffix("\n"+got, "\n"+want) || isExact && got != want {
			t.Fatalf("the last %d of %d lines have %d bytes, but %d came", count, len(lines), len(want), len(got))
		}
	}
}
