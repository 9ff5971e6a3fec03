package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ttlgc/ttlgc/cmd/internal/archiveapi"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// madeUpLogs has three logs for any record, each with the record's ID and its own place, and then some padding.
type madeUpLogs struct {
	Source
	padding  []byte
	revision int
	// piecesOf, if set, says after how many pieces a reply breaks off.
	piecesOf func(request int) int
	requests int
}

func (m *madeUpLogs) readLogs(_ context.Context, query archive.LogQuery, each func(archive.LogPiece) error) error {
	return readResuming(query, each, m.ask)
}

func containerAt(place int) record.Container {
	return record.Container{Log: record.Log{File: fmt.Sprint(place)}}
}

func (m *madeUpLogs) ask(query archive.LogQuery, each func(archive.LogPiece) error) error {
	m.requests++
	var pieces []archive.LogPiece
	for _, id := range query.IDs {
		pieces = append(pieces, archive.LogPiece{Step: archive.RecordBegins, ID: id, Revision: m.revision})
		for place := query.From; place < 3; place++ {
			if query.Places != nil && query.Places.Bit(place) == 0 {
				continue
			}
			pieces = append(pieces, archive.LogPiece{Step: archive.LogBegins, Place: place, Container: new(containerAt(place))})
			for text := range slices.Chunk(fmt.Appendf(nil, "%s/%d ", id, place), 1+m.requests%3) {
				pieces = append(pieces, archive.LogPiece{Step: archive.LogText, Text: text})
			}
			pieces = append(pieces, archive.LogPiece{Step: archive.LogText, Text: m.padding}, archive.LogPiece{Step: archive.LogEnds})
		}
		pieces, query.Places, query.From = append(pieces, archive.LogPiece{Step: archive.RecordEnds, ID: id}), nil, 0
	}
	most := len(pieces)
	if m.piecesOf != nil {
		most = min(most, m.piecesOf(m.requests))
	}
	for _, piece := range pieces[:most] {
		if err := each(piece); err != nil {
			return err
		}
	}
	if most < len(pieces) {
		return archiveapi.ErrCutShort
	}
	return nil
}

func TestEachLogComesOnceAndInTurn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, c := range map[string]struct {
		source                         madeUpLogs
		runs, namespaces, mostRequests int
	}{
		"one namespace":         {runs: 250, namespaces: 1, mostRequests: 3},
		"several":               {runs: 250, namespaces: 5, mostRequests: 5},
		"too large to hold":     {source: madeUpLogs{padding: make([]byte, mostHeld/8)}, runs: 12, namespaces: 3, mostRequests: 12},
		"replies that end soon": {source: madeUpLogs{piecesOf: func(int) int { return 10 + random.IntN(40) }}, runs: 99, namespaces: 3},
	} {
		var runs []record.Run
		var want, got strings.Builder
		for i := range c.runs {
			runs = append(runs, record.Run{ID: fmt.Sprint(i)})
			runs[i].Namespace = fmt.Sprint(random.IntN(c.namespaces))
			fmt.Fprintf(&want, "[%d/0 ;%[1]d/1 ;%[1]d/2 ;]%[1]d", i)
		}
		err := (&Search{Source: &c.source}).EachLog(t.Context(), runs, func(run *record.Run, piece archive.LogPiece) error {
			if len(piece.Text) < len(c.source.padding) || c.source.padding == nil {
				got.Write(piece.Text)
			}
			marks := map[archive.LogStep]string{archive.RecordBegins: "[", archive.LogEnds: ";", archive.RecordEnds: "]" + run.ID}
			got.WriteString(marks[piece.Step])
			return nil
		})
		if err != nil || got.String() != want.String() || c.source.requests > cmp.Or(c.mostRequests, c.source.requests) {
			t.Errorf("%s: %v after %d requests:\n%s", name, err, c.source.requests, &got)
		}
	}
}

func TestSavedLogsComeInOnePass(t *testing.T) {
	run := &record.Run{ID: "a", Record: record.Record{Containers: []record.Container{containerAt(0), containerAt(1), containerAt(2)}}}
	read := func(source *madeUpLogs, places ...int) (string, error) {
		logs := NewSavedLogs(source, run, -1)
		defer logs.Close()
		for _, c := range run.Containers {
			logs.Want(c)
		}
		var text strings.Builder
		for _, place := range places {
			if err := logs.Copy(t.Context(), &text, run.Containers[place]); err != nil {
				return text.String(), err
			}
		}
		return text.String(), nil
	}
	whole := &madeUpLogs{}
	if text, err := read(whole, 0, 2); err != nil || text != "a/0 a/2 " || whole.requests != 1 {
		t.Errorf("got %q, %v, after %d requests", text, err, whole.requests)
	}
	if _, err := read(whole, 1, 0); err == nil {
		t.Error("a log that has passed counts as empty")
	}
	if _, err := read(&madeUpLogs{piecesOf: func(int) int { return 3 }}, 0); !errors.Is(err, archiveapi.ErrCutShort) {
		t.Errorf("replies that get no further: got %v", err)
	}
	if err := CopyLog(t.Context(), &madeUpLogs{revision: 2}, io.Discard, run, containerAt(1)); !errors.Is(err, archiveapi.ErrNewRevision) {
		t.Errorf("a new revision: got %v", err)
	}
	revised := &madeUpLogs{}
	revised.piecesOf = func(request int) int {
		revised.revision = 2
		return 3 * request
	}
	if _, err := read(revised, 0); !errors.Is(err, archiveapi.ErrNewRevision) {
		t.Errorf("a new revision between two replies: got %v", err)
	}
}
