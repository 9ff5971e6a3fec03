package archive

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ttlgc/ttlgc/gc/archive/budget"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

const (
	// readsAtOnce bounds the requests of one search.
	readsAtOnce = 8
	// mostPageBytes ends a page early, since a tenant can give each run a megabyte of labels.
	mostPageBytes = 4 << 20
	// mostWarnings are given with one page.
	mostWarnings = 5
)

// Query is one page of a search.
type Query struct {
	Filter
	Scopes []record.Scope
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
	Runs []record.Run
	// Next is where the next page starts, if there may be one.
	Next string
	// Warnings tell of records that cannot be read, and so may or may not match.
	Warnings []string
}

// Find returns the newest records first, without their lists of objects and containers. A page of large ones may be short.
// A record that cannot be read hides no other. It comes with an Error, or in the warnings if its key does not show that it matches.
func (a *Archive) Find(ctx context.Context, query Query) (Page, error) {
	const mostKeys = 1000 // A round asks for more keys than the one before, since those did not fill the page.
	page := &pageDraft{Page: Page{Next: query.After}, archive: a, query: query, started: time.Now()}
	search := &keySearch{archive: a, query: query, test: query.indexTest()}
	for count := query.Limit + 1; ; count = max(count, min(2*count, mostKeys)) { // One more key shows that there is another page.
		keys, reached, err := search.next(ctx, page.Next, count)
		for len(keys) > 0 && err == nil {
			var used int
			used, err = page.add(ctx, keys)
			if keys = keys[used:]; err == nil && len(keys) > 0 && page.isDone() {
				return page.Page, nil
			}
		}
		if page.Next = reached; err != nil {
			return Page{}, err
		}
		if reached == "" || page.isDone() {
			return page.Page, nil
		}
	}
}

// pageDraft is a page that is being filled.
type pageDraft struct {
	Page
	archive *Archive
	query   Query
	started time.Time
	misses  int          // It counts the records that were opened in vain.
	bytes   atomic.Int64 // It is about the memory of the runs.
}

func (p *pageDraft) isDone() bool {
	isLate := p.query.Patience > 0 && time.Since(p.started) > p.query.Patience
	return isLate || len(p.Runs) == p.query.Limit || p.bytes.Load() > mostPageBytes
}

// add reads the records of the first keys, and adds those that match until the page is full. It counts the keys that it has used.
// It reads no more than the page lacks, until some have not matched.
func (p *pageDraft) add(ctx context.Context, keys []candidate) (used int, _ error) {
	found := make([]*record.Run, min(len(keys), max(p.query.Limit-len(p.Runs), p.misses), 16*readsAtOnce))
	reading, ctx := errgroup.WithContext(ctx)
	reading.SetLimit(readsAtOnce)
	read := 0
	for ; read < len(found) && (read == 0 || p.bytes.Load() <= mostPageBytes); read++ {
		run, key := &found[read], keys[read].Key
		reading.Go(func() (err error) {
			if *run, err = p.archive.summary(ctx, p.query, key); *run != nil {
				p.bytes.Add(int64(summarySize(*run)))
			}
			return err
		})
	}
	if err := reading.Wait(); err != nil {
		return 0, err
	}
	for ; used < read && len(p.Runs) < p.query.Limit; used++ {
		switch run := found[used]; {
		case run == nil:
			p.misses++
		case run.Error == "" || keys[used].isSure:
			p.Runs = append(p.Runs, *run)
		case len(p.Warnings) < mostWarnings:
			p.Warnings = append(p.Warnings, fmt.Sprintf("%s/%s may match too, but %s", run.Resource, run.Name, run.Error))
		}
		p.Next = keys[used].position()
	}
	return used, nil
}

// summary returns nil for a record that has expired, or that turns out not to match.
func (a *Archive) summary(ctx context.Context, query Query, key Key) (run *record.Run, _ error) {
	o, err := a.open(ctx, key)
	if err == nil {
		defer o.Close()
		if err = o.AddOrigin(); err == nil && query.Descendant != (Named{}) {
			err = o.AddUnlisted()
		}
	}
	switch {
	case errors.Is(err, ErrNotFound), err == nil && !query.matches(&o.Record):
		return nil, nil
	case err != nil && ctx.Err() != nil:
		return nil, err
	case err != nil:
		run = &record.Run{ID: key.id(), Error: err.Error()}
		if !errors.Is(err, ErrDamaged) && !errors.Is(err, budget.ErrTooLarge) { // The store's own words may hold its address.
			run.Error = "the record cannot be read now: " + key.recordPath() + ": " + Cause(err)
		}
		run.Identity = record.Identity{
			Resource: key.resource, Namespace: key.scope.Namespace, NamespaceUID: key.scope.UID, Name: key.name, UID: key.uid,
			Outcome: key.outcome, FinishedAt: key.FinishedAt(),
		}
	default:
		run = a.runOf(ctx, o)
	}
	visible := func(resource string) bool { return query.shows(run.Namespace, resource) }
	if !visible(run.Resource) {
		return nil, nil
	}
	run.Restrict(visible)
	run.Objects, run.Containers = nil, nil
	return run, nil
}

// summarySize is about the bytes of memory that a run takes without its lists. Nothing but the API server bounds its labels.
func summarySize(r *record.Run) int {
	const fixed, perString = 1 << 10, 32
	size := fixed + len(r.Reason) + len(r.Message) + len(r.Cause)
	for key, value := range r.Labels {
		size += len(key) + len(value) + 2*perString
	}
	for _, gap := range r.Gaps {
		size += len(gap) + perString
	}
	return size
}

// DescribeCause gives the cause of a run that Find has returned, for a table's cell.
func DescribeCause(r *record.Run) string {
	switch {
	case strings.HasPrefix(r.Error, ErrDamaged.Error()):
		return "(damaged record)"
	case r.Error != "":
		return "(unreadable record)"
	}
	return r.Cause
}
