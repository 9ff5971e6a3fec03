package saver

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// The workers that delete call the exported methods below. None of them touches the Saver for an object that needs no record,
// and without an archive no object that needs one is claimed for deletion. So the Saver may be nil.

const (
	// A worker that deletes waits only so long for the store. After a miss, none asks it for slowStoreMemory.
	quickLookup     = time.Second
	slowStoreMemory = 5 * time.Second
	pendingNotes    = 2000
	noteWorkers     = 2
)

// AwaitsSlowStore is true if a due object's record would have to be looked for in a store that has just failed to answer.
func (s *Saver) AwaitsSlowStore(claim *tracker.Claim) bool {
	if claim.Save == nil || claim.Save.Found {
		return false
	}
	missed := s.missedLookupAt.Load()
	return missed != nil && time.Since(*missed) < slowStoreMemory
}

// RecordExists is true for an object that needs none. A failure counts as no: the workers that save
// then look again, so that a store in trouble holds up no other deletion.
func (s *Saver) RecordExists(ctx context.Context, claim *tracker.Claim) bool {
	if claim.Save == nil || claim.Save.Found {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, quickLookup)
	defer cancel()
	found, err := s.options.Store.Has(ctx, archive.KeyOf(claim.Save.Identity))
	if err != nil {
		s.missedLookupAt.Store(new(time.Now()))
	}
	return found
}

type deletionNote struct {
	key  archive.Key
	note record.Deletion
}

// NoteDeletion has the verdict stored beside the object's record. It never waits: a note that finds no room, or fails, is dropped.
func (s *Saver) NoteDeletion(claim *tracker.Claim, v *verdict.Verdict) {
	if claim.Save == nil || v.Run != nil { // The run of a Pod that a podTTL takes is still there.
		return
	}
	note := record.Deletion{
		At: s.Clock.Now().UTC().Truncate(time.Second), TTL: v.TTL.String(), Source: string(v.Source),
		Rule: v.Rule, CappedBy: tracker.CappedBy(v),
	}
	select {
	case s.deletions <- &deletionNote{archive.KeyOf(claim.Save.Identity), note}:
	default:
	}
}

func (s *Saver) writeDeletionNotes(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case one := <-s.deletions:
			if err := s.options.Store.NoteDeletion(ctx, one.key, one.note); err != nil && !errors.Is(err, archive.ErrForgotten) {
				s.Logger.Debug("cannot note a deletion in the archive", zap.Error(err))
			}
		}
	}
}
