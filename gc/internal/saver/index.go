package saver

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/timers"
)

const (
	// indexAgainAfter is for a lifecycle rule, which in the end removes the note that a Namespace's index is complete.
	indexAgainAfter = 24 * time.Hour
	indexRetryAfter = time.Minute
)

// indexing says which Namespaces' indexes are to be compared with their records. Each record that is saved here is indexed at once,
// so that is for the records of older releases, and for the note that lets a search rely on the index.
type indexing struct {
	mu      sync.Mutex
	waiting []record.Scope
	askedAt map[record.Scope]time.Time
}

func (x *indexing) ask(scope record.Scope) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if time.Since(x.askedAt[scope]) < indexAgainAfter {
		return
	}
	if x.askedAt == nil {
		x.askedAt = map[record.Scope]time.Time{}
	}
	for known, at := range x.askedAt { // Namespaces come and go.
		if time.Since(at) >= indexAgainAfter {
			delete(x.askedAt, known)
		}
	}
	x.askedAt[scope], x.waiting = time.Now(), append(x.waiting, scope)
}

func (x *indexing) take() (waiting []record.Scope) {
	x.mu.Lock()
	defer x.mu.Unlock()
	waiting, x.waiting = x.waiting, nil
	return waiting
}

// runIndexing goes over all Namespaces in each term, since an older release may have led meanwhile, and then over those that are asked for.
func (s *Saver) runIndexing(ctx context.Context) {
	var failure apierr.Lasting
	for wait, indexedIn := time.Second, 0; timers.Sleep(ctx, wait); {
		term := s.Tracker.Runs.Term()
		if wait = time.Second; term == 0 || !s.checked.Load() || !s.Tracker.Saves.StoreFailingSince().IsZero() {
			continue
		}
		var err error
		scopes := s.indexing.take()
		if term != indexedIn {
			scopes, err = s.coveredScopes(ctx)
		}
		if err == nil {
			err = s.index(ctx, scopes, term)
		}
		if indexedIn = term; err != nil && ctx.Err() == nil {
			wait, indexedIn = indexRetryAfter, 0
		}
		if ctx.Err() == nil {
			failure.Log(s.Logger, "cannot complete the archive's index, so some searches stay slow", err)
		}
	}
}

func (s *Saver) coveredScopes(ctx context.Context) (all []record.Scope, _ error) {
	namespaces, err := s.options.Store.Namespaces(ctx)
	for _, namespace := range namespaces {
		if err == nil && s.Tracker.WorksIn(namespace) {
			var scopes []record.Scope
			scopes, err = s.options.Store.Scopes(ctx, namespace)
			all = append(all, scopes...)
		}
	}
	return all, err
}

// index goes on past a Namespace that fails, and returns the last failure.
func (s *Saver) index(ctx context.Context, scopes []record.Scope, term int) (failure error) {
	leads := func() bool { return ctx.Err() == nil && s.Tracker.Runs.Term() == term }
	for _, scope := range scopes {
		if !leads() {
			break
		}
		added, err := s.options.Store.Index(ctx, scope, leads)
		if err != nil {
			failure = err
		}
		if added > 0 {
			s.Logger.Info("added older records to the archive's index", zap.String("namespace", scope.Namespace), zap.Int("records", added))
		}
	}
	return failure
}
