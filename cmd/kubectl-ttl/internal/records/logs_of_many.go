package records

import (
	"bytes"
	"context"
	"errors"

	"github.com/ttlgc/ttlgc/cmd/internal/archiveapi"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

const (
	// mostHeld bounds the bytes of the logs that have come before their turn. A piece counts as pieceBytes more than its text.
	mostHeld   = 16 << 20
	pieceBytes = 256
	// longestIDs keeps a request's URL within the 8 KiB that proxies commonly allow.
	longestIDs = 6 << 10
)

// EachLog gives the pieces of all logs of some runs to each, in the order of the runs. An error from each ends it.
// A request is for the records of one namespace, so those that come between another's are held until their turn.
func (s *Search) EachLog(ctx context.Context, runs []record.Run, each func(*record.Run, archive.LogPiece) error) error {
	turns := &logTurns{runs: runs, each: each, early: map[int][]archive.LogPiece{}}
	for turns.now < len(runs) {
		if err := s.readLogs(ctx, turns.nextQuery(), turns.take); err != nil && !errors.Is(err, errHoldsTooMuch) {
			return err
		}
	}
	return nil
}

var errHoldsTooMuch = errors.New("too many logs wait for their turn")

// logTurns puts the logs of runs in order.
type logTurns struct {
	runs []record.Run
	each func(*record.Run, archive.LogPiece) error

	now   int                        // It is this run's turn.
	early map[int][]archive.LogPiece // It has all pieces of some later runs.
	held  int

	asked  []int // The present reply has yet to end these runs.
	coming []archive.LogPiece
}

func (t *logTurns) nextQuery() archive.LogQuery {
	t.release(t.coming) // That run is asked for again.
	t.asked, t.coming = nil, nil
	query, length := archive.LogQuery{Scope: t.runs[t.now].Scope(), UIDs: map[string]string{}}, 0
	for i := t.now; i < len(t.runs) && len(t.asked) < archiveapi.MostLogRecords && length < longestIDs; i++ {
		switch run := &t.runs[i]; {
		case t.early[i] != nil:
		case run.Scope() == query.Scope:
			t.asked, query.IDs, query.UIDs[run.ID] = append(t.asked, i), append(query.IDs, run.ID), run.UID
			length += len("&also=&uid=") + len(run.ID) + len(run.UID)
		case t.held > mostHeld/2:
			return query
		}
	}
	return query
}

func (t *logTurns) take(piece archive.LogPiece) error {
	i, ends := t.asked[0], piece.Step == archive.RecordEnds
	if ends {
		t.asked = t.asked[1:]
	}
	if i != t.now {
		piece.Text = bytes.Clone(piece.Text)
		if t.coming, t.held = append(t.coming, piece), t.held+pieceBytes+len(piece.Text); ends {
			t.early[i], t.coming = t.coming, nil
		}
		if t.held > mostHeld {
			return errHoldsTooMuch
		}
		return nil
	}
	if err := t.each(&t.runs[i], piece); err != nil || !ends {
		return err
	}
	for t.now++; t.early[t.now] != nil; t.now++ {
		for _, piece := range t.early[t.now] {
			if err := t.each(&t.runs[t.now], piece); err != nil {
				return err
			}
		}
		t.release(t.early[t.now])
		delete(t.early, t.now)
	}
	return nil
}

func (t *logTurns) release(pieces []archive.LogPiece) {
	for _, piece := range pieces {
		t.held -= pieceBytes + len(piece.Text)
	}
}
