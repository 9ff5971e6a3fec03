package archive

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// readsAtOnce bounds the requests of one search.
	readsAtOnce = 8
	// mostWarnings are given with one page.
	mostWarnings = 5
)

// Query is one page of a search.
type Query struct {
	Filter
	Scopes []Scope
	Limit  int    // It must be above 0.
	After  string // The last page returned it.
	// Patience, if set, ends a page after about that long, though it may be short or empty.
	Patience time.Duration
	// Visible, if set, says whether the reader may see a resource in a namespace. It is called concurrently.
	Visible func(namespace, resource string) bool
}

func (q Query) shows(namespace, resource string) bool {
	return q.Visible == nil || q.Visible(namespace, resource)
}

// Page is what one call of Find has found.
type Page struct {
	Runs []Run
	// Next is where the next page starts, if there may be one.
	Next string
	// Warnings tell of records that cannot be read, and so may or may not match.
	Warnings []string
}

// Find returns the newest records first, without their lists of objects and containers.
// A record that cannot be read hides no other. It comes with an Error, or in the warnings if its key does not show that it matches.
func (a *Archive) Find(ctx context.Context, query Query) (Page, error) {
	const mostKeys = 1000 // A round asks for more keys than the one before, since those did not fill the page.
	page, started := Page{Next: query.After}, time.Now()
	hasEnough := func() bool {
		return len(page.Runs) == query.Limit || query.Patience > 0 && time.Since(started) > query.Patience
	}
	search := &keySearch{archive: a, query: query, test: query.indexTest()}
	for count := query.Limit + 1; ; count = max(count, min(2*count, mostKeys)) { // One more key shows that there is another page.
		keys, reached, err := search.next(ctx, page.Next, count)
		for len(keys) > 0 && err == nil {
			size := query.Limit - len(page.Runs)
			if query.looksInside() && count > query.Limit+1 {
				size = max(size, 4*readsAtOnce)
			}
			var taken int
			taken, err = a.addSummaries(ctx, query, keys[:min(size, len(keys), 16*readsAtOnce)], &page)
			if keys = keys[taken:]; err == nil && len(keys) > 0 && hasEnough() {
				return page, nil
			}
		}
		if page.Next = reached; err != nil {
			return Page{}, err
		}
		if reached == "" || hasEnough() {
			return page, nil
		}
	}
}

// addSummaries reads the records of some keys, and adds those that match until the page is full. It counts the keys that it has used.
func (a *Archive) addSummaries(ctx context.Context, query Query, keys []candidate, page *Page) (taken int, _ error) {
	found := make([]*Run, len(keys))
	reading, ctx := errgroup.WithContext(ctx)
	reading.SetLimit(readsAtOnce)
	for i, key := range keys {
		reading.Go(func() (err error) {
			found[i], err = a.summary(ctx, query, key.Key)
			return err
		})
	}
	if err := reading.Wait(); err != nil {
		return 0, err
	}
	for ; taken < len(keys) && len(page.Runs) < query.Limit; taken++ {
		switch run := found[taken]; {
		case run == nil:
		case run.Error == "" || keys[taken].isSure:
			page.Runs = append(page.Runs, *run)
		case len(page.Warnings) < mostWarnings:
			page.Warnings = append(page.Warnings, fmt.Sprintf("%s/%s may match too, but %s", run.Resource, run.Name, run.Error))
		}
		page.Next = keys[taken].position()
	}
	return taken, nil
}

// summary returns nil for a record that has expired, or that turns out not to match.
func (a *Archive) summary(ctx context.Context, query Query, key Key) (run *Run, _ error) {
	o, err := a.open(ctx, key)
	if err == nil {
		defer o.Close()
		if err = o.addOrigin(); err == nil && query.Descendant != (Named{}) {
			err = o.addUnlisted()
		}
	}
	switch {
	case errors.Is(err, ErrNotFound), err == nil && !query.matches(&o.record):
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
		run = a.runOf(ctx, o)
	}
	visible := func(resource string) bool { return query.shows(run.Namespace, resource) }
	if !visible(run.Resource) || query.Descendant != (Named{}) && !visible(query.Descendant.Resource) {
		return nil, nil
	}
	run.Restrict(visible)
	run.Objects, run.Containers = nil, nil
	return run, nil
}
