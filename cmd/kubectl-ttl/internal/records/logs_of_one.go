package records

import (
	"context"
	"errors"
	"io"
	"iter"
	"math/big"

	"github.com/ttlgc/ttlgc/cmd/internal/archiveapi"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

var errStopped = errors.New("the reader has stopped")

// SavedLogs reads logs of one record in a single pass, which starts when the first is needed. It must be closed.
type SavedLogs struct {
	source logSource
	run    *record.Run
	query  archive.LogQuery
	places map[string]int // It has each container's place in the record, by its log's file.

	next func() (archive.LogPiece, bool)
	stop func()
	err  error
}

// NewSavedLogs takes a whole record. Unless tail is negative, a log may come without what lies before so many last lines.
func NewSavedLogs(source logSource, run *record.Run, tail int) *SavedLogs {
	s := &SavedLogs{source: source, run: run, places: map[string]int{}}
	s.query = archive.LogQuery{Scope: run.Scope(), IDs: []string{run.ID}, UIDs: map[string]string{run.ID: run.UID}, Places: new(big.Int)}
	if tail >= 0 {
		s.query.Tail = max(1, tail)
	}
	for place, c := range run.Containers {
		s.places[c.Log.File] = place
	}
	return s
}

// Want must be called for each log before the first is copied. They can only be copied in the order of the places that it returns.
func (s *SavedLogs) Want(c record.Container) (place int) {
	place = s.places[c.Log.File]
	s.query.Places.SetBit(s.query.Places, place, 1)
	return place
}

// Copy writes one log, and passes over the wanted ones before it.
func (s *SavedLogs) Copy(ctx context.Context, out io.Writer, c record.Container) error {
	place, reached := s.places[c.Log.File], false
	if s.next == nil {
		s.query.From = place
		s.next, s.stop = iter.Pull(func(yield func(archive.LogPiece) bool) {
			if err := s.source.readLogs(ctx, s.query, func(piece archive.LogPiece) error {
				if !yield(piece) {
					return errStopped
				}
				return nil
			}); s.err == nil {
				s.err = err
			}
		})
	}
	for s.err == nil {
		switch piece, more := s.next(); {
		case s.err != nil:
		case piece.Step == archive.RecordEnds && piece.Err != nil:
			s.err = piece.Err
		case !more:
			s.err = errors.New("its log has not come with the others of its record")
		case piece.Step == archive.RecordBegins && piece.Revision != s.run.Revision: // The same place may now hold another attempt.
			s.err = archiveapi.ErrNewRevision
		case piece.Step == archive.LogBegins:
			if reached = piece.Place == place; reached && piece.Container.Log != c.Log { // It was forgotten and saved anew.
				s.err = archiveapi.ErrNewRevision
			}
		case reached && piece.Step == archive.LogText:
			_, s.err = out.Write(piece.Text)
		case reached && piece.Step == archive.LogEnds:
			return piece.Err
		}
	}
	return s.err
}

// IsBroken reports whether an error of Copy has ended the pass, and was not just that of one log.
func (s *SavedLogs) IsBroken() bool { return s.err != nil }

// Close ends the pass.
func (s *SavedLogs) Close() {
	if s.stop != nil {
		s.stop()
	}
}
