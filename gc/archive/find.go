package archive

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
)

// readsAtOnce bounds the requests of one search.
const readsAtOnce = 8

// Filter selects records. Empty fields select all, and Name needs a Resource.
type Filter struct {
	Resource, Name, Outcome string
	UID                     string    // Its start is enough.
	Since                   time.Time // It bounds the time of the finish.
}

// Query is one page of a search.
type Query struct {
	Filter
	Scopes []Scope
	Limit  int    // It must be above 0.
	After  string // The last page returned it.
	// Visible, if set, says whether the reader may see a resource in a namespace. It is called concurrently.
	Visible func(namespace, resource string) bool
}

// position orders records, the newest first.
func (k Key) position() string {
	return strings.Join([]string{countdown(k.finish), k.resource, k.name, k.uid, k.scope.Namespace, k.scope.UID}, "_")
}

// Find returns the newest records first, without their lists of objects and containers, and where the next page starts,
// if there may be one. A record that cannot be read comes with an Error, and hides no other.
func (a *Archive) Find(ctx context.Context, query Query) (runs []Run, next string, err error) {
	for next = query.After; len(runs) < query.Limit; {
		wanted := query.Limit - len(runs)
		keys, err := a.newestKeys(ctx, query, next, wanted+1) // One more key shows that there is another page.
		if err != nil {
			return nil, "", err
		}
		page, err := a.summaries(ctx, query, keys[:min(wanted, len(keys))])
		if runs = append(runs, page...); err != nil || len(keys) <= wanted {
			return runs, "", err
		}
		next = keys[wanted-1].position()
	}
	return runs, next, nil
}

func (a *Archive) newestKeys(ctx context.Context, query Query, after string, count int) (newest []Key, _ error) {
	var mu sync.Mutex
	searching, ctx := errgroup.WithContext(ctx)
	searching.SetLimit(readsAtOnce)
	for _, scope := range query.Scopes {
		searching.Go(func() error {
			keys, err := a.keysIn(ctx, query, scope, after, count)
			mu.Lock()
			defer mu.Unlock()
			newest = firstKeys(append(newest, keys...), count)
			return err
		})
	}
	err := searching.Wait()
	return newest, err
}

func firstKeys(keys []Key, count int) []Key {
	slices.SortFunc(keys, func(a, b Key) int {
		if a.finish != b.finish { // This spares making their positions.
			return cmp.Compare(b.finish, a.finish)
		}
		return cmp.Compare(a.position(), b.position())
	})
	return keys[:min(count, len(keys))]
}

func (a *Archive) keysIn(ctx context.Context, query Query, scope Scope, after string, count int) (keys []Key, _ error) {
	options := store.ListOptions{}
	if parts := strings.Split(after, "_"); len(parts) > 4 {
		options.After = strings.Join(parts[:4], "_") // A position and a marker's name have this much in common.
	}
	if query.Resource == "" && query.Outcome == "" {
		options.PageSize = count + 2 // One more shows that the last has no later revision.
	}
	all := a.byTime(ctx, scope, options, query.Since.Unix())
	if query.Name != "" {
		all = a.byName(ctx, scope, segment(query.Resource, longestResource), segment(query.Name, longestName)+"_")
	}
	for key, err := range all {
		if err != nil {
			return nil, err
		}
		if query.mayMatch(key) && key.position() > after {
			keys = append(keys, key)
		}
		switch {
		case query.Name == "" && len(keys) == count:
			return keys, nil
		case len(keys) > 2*count+100: // The runs of one name come oldest first.
			keys = firstKeys(keys, count)
		}
	}
	return keys, nil
}

// mayMatch judges by the key alone.
func (q Query) mayMatch(key Key) bool {
	shortened := strings.Contains(key.resource, "~")
	return (q.Resource == "" || key.resource == segment(q.Resource, longestResource)) && key.finish >= q.Since.Unix() &&
		(q.Outcome == "" || key.outcome == "" || key.outcome == q.Outcome) && strings.HasPrefix(key.uid, q.UID) &&
		(q.Visible == nil || shortened || q.Visible(key.scope.Namespace, key.resource))
}

// byName gives the keys of one resource's records whose names start in a certain way. They have no outcome.
func (a *Archive) byName(ctx context.Context, scope Scope, resource, prefix string) iter.Seq2[Key, error] {
	return newestRevisions(func(yield func(Key, error) bool) {
		for record, err := range a.store.List(ctx, scope.path(runsFolder)+"/"+resource, store.ListOptions{Prefix: prefix}) {
			name, isZIP := strings.CutSuffix(record.Name, ".zip")
			if key, ok := parseBaseName(scope, resource, name); (err != nil || ok && isZIP) && !yield(key, err) {
				return
			}
		}
	})
}

func (a *Archive) summaries(ctx context.Context, query Query, keys []Key) (runs []Run, _ error) {
	found := make([]*Run, len(keys))
	reading, ctx := errgroup.WithContext(ctx)
	reading.SetLimit(readsAtOnce)
	for i, key := range keys {
		reading.Go(func() (err error) {
			found[i], err = a.summary(ctx, query, key)
			return err
		})
	}
	if err := reading.Wait(); err != nil {
		return nil, err
	}
	for _, run := range found {
		if run != nil {
			runs = append(runs, *run)
		}
	}
	return runs, nil
}

// summary returns nil for a record that has expired, or that turns out not to match.
func (a *Archive) summary(ctx context.Context, query Query, key Key) (run *Run, _ error) {
	switch o, err := a.open(ctx, key); {
	case errors.Is(err, ErrNotFound):
		return nil, nil
	case err != nil && ctx.Err() != nil:
		return nil, err
	case err != nil:
		run = &Run{ID: key.id(), Error: err.Error()}
		if !errors.Is(err, ErrDamaged) { // The store's own words may hold its address.
			run.Error = "the record cannot be read now: " + key.recordPath() + ": " + Cause(err)
		}
		run.Identity = Identity{key.resource, key.scope.Namespace, key.scope.UID, key.name, key.uid, key.outcome, key.FinishedAt()}
	default:
		defer o.Close()
		run = a.runOf(ctx, o)
	}
	visible := func(resource string) bool { return query.Visible == nil || query.Visible(run.Namespace, resource) }
	if !visible(run.Resource) || query.Outcome != "" && run.Outcome != "" && run.Outcome != query.Outcome {
		return nil, nil
	}
	run.Restrict(visible)
	run.Objects, run.Containers = nil, nil
	return run, nil
}
