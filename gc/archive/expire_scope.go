package archive

import (
	"context"
	"errors"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// scopeExpiry is one round's work in one Namespace.
type scopeExpiry struct {
	*expiry
	scope         record.Scope
	namespaceGone bool // So are all its objects, then.

	batch      []storedRun // These runs are to be removed.
	incomplete bool        // The store has refused to remove a file.
}

func (s *scopeExpiry) run(ctx context.Context) error {
	for run, err := range s.archive.storedRuns(ctx, s.scope) {
		if err == nil {
			err = s.consider(ctx, run)
		}
		if err == nil && len(s.batch) == s.batchSize {
			err = s.removeBatch(ctx, false)
		}
		if err != nil {
			return err
		}
	}
	return s.removeBatch(ctx, true)
}

// consider puts a run in the batch if its time has come, or else notes that its object has gone.
func (s *scopeExpiry) consider(ctx context.Context, run storedRun) error {
	for _, revision := range run.revisions {
		s.seen.add(s.scope, run.key.withRevision(revision).indexKey())
	}
	noted := len(run.notes) > 0
	if (noted || s.namespaceGone) && !s.isOld(run.written) {
		return nil
	}
	if s.namespaceGone || len(run.revisions) == 0 {
		s.batch = append(s.batch, run)
		return nil
	}
	subject, err := s.subjectOf(ctx, run)
	if err != nil {
		s.doubt(err)
		return nil
	}
	switch exists, err := s.cluster.HasObject(ctx, subject); {
	case err != nil:
		s.doubt(err)
	case exists && slices.Contains(run.notes, goneExtension): // It has come back, as with a restore of etcd.
		_, err := s.remove(ctx, s.scope, run.notePath(goneExtension))
		return err
	case exists:
	case noted:
		s.batch = append(s.batch, run)
	default:
		return s.noteGone(ctx, s.scope, run.notePath(goneExtension))
	}
	return nil
}

// subjectOf reads the record only if its key has been shortened.
func (s *scopeExpiry) subjectOf(ctx context.Context, run storedRun) (Subject, error) {
	key := run.key
	subject := Subject{Resource: key.resource, Namespace: s.scope.Namespace, Name: key.name, UID: key.uid, Noted: len(run.notes) > 0}
	if !strings.Contains(key.resource+key.name+key.uid, "~") {
		return subject, nil
	}
	switch o, err := s.archive.open(ctx, key.withRevision(slices.Max(run.revisions))); {
	case errors.Is(err, ErrDamaged), errors.Is(err, ErrFrozen), errors.Is(err, ErrNotFound):
		subject.Name = ""
	case err != nil:
		return Subject{}, err
	default:
		defer o.Close()
		subject.Resource, subject.Name, subject.UID = o.Record.Resource, o.Record.Name, o.Record.UID
	}
	return subject, nil
}

// removeBatch takes the markers and the index first, so that none is left for a record that is gone. It takes the notes last,
// so that the next round finishes what this one leaves half done. The last batch also takes old markers that have no record.
func (s *scopeExpiry) removeBatch(ctx context.Context, last bool) error {
	doomed := make(map[Key]bool, len(s.batch))
	for _, run := range s.batch {
		doomed[run.key] = true
	}
	for marker, err := range s.archive.store.List(ctx, pathIn(s.scope, byTimeFolder), store.ListOptions{WithTimes: last}) {
		if err != nil {
			return err
		}
		key, ours := parseMarker(s.scope, marker.Name)
		run := key.withRevision(1)
		switch run.outcome = ""; {
		case ours && doomed[run]:
			doomed[run], err = s.removeFile(ctx, key.markerPath())
		case ours && last && s.isOld(marker.Written) && !s.seen.mayHave(s.scope, key.indexKey()):
			err = s.removeIfOrphan(ctx, key)
		}
		if err != nil {
			return err
		}
	}
	if err := s.removeFromIndex(ctx, doomed, last); err != nil {
		return err
	}
	for _, run := range s.batch {
		if doomed[run.key] {
			if err := s.removeRun(ctx, run); err != nil {
				return err
			}
		}
	}
	s.batch = s.batch[:0]
	return nil
}

func (s *scopeExpiry) removeIfOrphan(ctx context.Context, marker Key) error {
	_, err := s.archive.store.Stat(ctx, marker.recordPath())
	if errors.Is(err, ErrNotFound) {
		_, err = s.removeFile(ctx, marker.markerPath())
	}
	return err
}

func (s *scopeExpiry) removeRun(ctx context.Context, run storedRun) error {
	var files []string
	for _, revision := range run.revisions {
		files = append(files, run.key.withRevision(revision).recordPath())
	}
	for _, extension := range run.notes {
		files = append(files, run.notePath(extension))
	}
	for i, key := range files {
		if removed, err := s.removeFile(ctx, key); !removed {
			return err
		}
		if i+1 == len(run.revisions) {
			s.result.Records++
		}
	}
	return nil
}

func (s *scopeExpiry) removeFile(ctx context.Context, key string) (removed bool, err error) {
	removed, err = s.remove(ctx, s.scope, key)
	s.incomplete = s.incomplete || !removed
	return removed, err
}

// seenRecords is a set of fixed size, which spares a request for each old marker. It may claim a record that it was never given,
// but each round has another seed, so a marker without a record does not stay for long.
type seenRecords struct {
	seed maphash.Seed
	bits [1 << 20]byte
}

func (s *seenRecords) place(scope record.Scope, key indexKey) (*byte, byte) {
	hash := maphash.Comparable(s.seed, scope) ^ maphash.Comparable(s.seed, key)
	return &s.bits[hash/8%uint64(len(s.bits))], 1 << (hash % 8)
}

func (s *seenRecords) add(scope record.Scope, key indexKey) {
	at, bit := s.place(scope, key)
	*at |= bit
}

func (s *seenRecords) mayHave(scope record.Scope, key indexKey) bool {
	at, bit := s.place(scope, key)
	return *at&bit != 0
}
