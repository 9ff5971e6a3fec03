package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/cmd/internal/archiveapi"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// ErrNoRecord says that a search for one run has found none.
var ErrNoRecord = errors.New("the archive has no record of it")

const firstEagerPage = 10

// Search is what a command line asks of the archive. A copy with another Filter is a search too.
type Search struct {
	Source
	Judge     *verdict.Judge
	Namespace string // It is empty for all.
	// Filter gets a Descendant in place of its name once a search has found that no run has that name.
	Filter archive.Filter
	// OnlyRuns spares the search among descendants, which can take long, for a caller who knows that the name is a run's.
	OnlyRuns bool
	// Eager makes the first pages small, for a caller that works on each as it comes.
	Eager bool

	reader  *Reader
	doubted bool
}

// Doubted reports whether a warning has said that records were left out, for lack of a right or because they cannot be read.
func (s *Search) Doubted() bool { return s.doubted }

// Caveat goes after any words that say that nothing was found.
func (s *Search) Caveat() string {
	if s.doubted {
		return " among those that could be read"
	}
	return ""
}

// NamesOne reports whether the search is for one name, and not for a prefix or a scheduler.
func (s *Search) NamesOne() bool {
	_, isOpen := archive.Named{Name: s.Filter.Name}.Prefix()
	return !isOpen
}

// Pages gives up to limit records to each, or with 0 all, the newest first. It reports whether there are more.
// An error from each ends it.
func (s *Search) Pages(ctx context.Context, limit int, each func([]record.Run) error) (more bool, err error) {
	if limit == 0 {
		return s.runsOrDescendants(ctx, 0, each)
	}
	left := limit
	_, err = s.runsOrDescendants(ctx, limit+1, func(runs []record.Run) error { // That there is another page does not show a match on it.
		more, runs = len(runs) > left, runs[:min(len(runs), left)]
		left -= len(runs)
		return each(runs)
	})
	return more, err
}

func (s *Search) runsOrDescendants(ctx context.Context, limit int, each func([]record.Run) error) (mayBeMore bool, _ error) {
	found, more, err := s.pages(ctx, limit, each)
	if found > 0 || err != nil || s.Filter.Name == "" || s.OnlyRuns {
		return more, err
	}
	byName, f := *s, &s.Filter
	byName.Filter = archive.Filter{Resource: f.Resource, Name: f.Name}
	if found, _, err = byName.pages(ctx, 1, func([]record.Run) error { return nil }); found > 0 || err != nil {
		return false, err // Runs have that name, and the other filters have ruled them out.
	}
	f.Descendant, f.Resource, f.Name = archive.Named{Resource: f.Resource, Name: f.Name}, "", ""
	_, more, err = s.pages(ctx, limit, each)
	return more, err
}

func (s *Search) pages(ctx context.Context, limit int, each func([]record.Run) error) (found int, more bool, _ error) {
	if s.reader.unavailable != nil {
		return 0, false, s.reader.unavailable
	}
	progress, started := s.reader.streams.StartProgress(), time.Now()
	defer progress.Clear()
	for query := (archive.Query{Filter: s.Filter}); ; {
		if query.Limit = archiveapi.LargestPage; limit > 0 {
			query.Limit = min(query.Limit, limit-found)
		}
		if s.Eager {
			query.Limit = min(query.Limit, firstEagerPage+3*found)
		}
		page, err := s.find(ctx, s.Namespace, query)
		progress.Clear()
		for _, warning := range page.Warnings {
			s.reader.streams.Warnf("%s", warning)
			s.doubted = true
		}
		if found += len(page.Runs); err == nil && len(page.Runs) > 0 {
			err = each(page.Runs)
		}
		if query.After = page.Next; err != nil || page.Next == "" || limit > 0 && found >= limit {
			return found, page.Next != "", err
		}
		doing := "Searching the archive"
		if s.Filter.Descendant.Name != "" { // After a typo, the user need not wait for the end.
			doing = "No run has that name; searching their descendants"
		}
		progress.Showf("%s: %s in %s", doing, cli.Count(found, "record"), time.Since(started).Round(time.Second))
	}
}

// List is Pages for a caller that wants all at once.
func (s *Search) List(ctx context.Context, limit int) (runs []record.Run, more bool, err error) {
	more, err = s.Pages(ctx, limit, func(page []record.Run) error {
		runs = append(runs, page...)
		return nil
	})
	return runs, more, err
}

// First returns the summary of the latest run that matches, and whether there may be more.
func (s *Search) First(ctx context.Context) (first *record.Run, more bool, _ error) {
	asked := s.String()
	more, err := s.runsOrDescendants(ctx, 1, func(runs []record.Run) error {
		first = &runs[0]
		return nil
	})
	if err == nil && first == nil {
		err = fmt.Errorf("%s: %w%s", asked, ErrNoRecord, s.Caveat())
	}
	return first, more, err
}

// Newest returns the whole record of the latest run that matches.
func (s *Search) Newest(ctx context.Context) (*record.Run, error) {
	run, more, err := s.First(ctx)
	if err != nil {
		return nil, err
	}
	if f := s.Filter; more && s.NamesOne() && f.Labels == nil && f.Outcome == "" { // Otherwise the next may not match.
		flag := "--uid"
		if f.UID != "" { // A run that is tried again keeps its UID.
			flag = "--before"
		}
		s.reader.streams.Warnf("this is the newest of several records of %s; `kubectl ttl history %s/%[1]s` lists them, "+
			"and %[3]s picks one", f.Name, f.Resource, flag)
	}
	return s.Get(ctx, *run)
}

// IsAbsence reports whether a search's error means no more than that there is no record, or no archive.
func IsAbsence(err error) bool { return errors.Is(err, ErrNoRecord) || errors.Is(err, errNotServed) }

// String says what is looked for, with each time as it was understood.
func (s *Search) String() string {
	f := s.Filter
	named := cmp.Or(f.Scheduler, f.Descendant, archive.Named{Resource: cmp.Or(f.Resource, "runs"), Name: f.Name})
	parts := []string{strings.TrimSuffix(named.Resource+"/"+named.Name, "/") + " in " + cmp.Or(s.Namespace, "the cluster")}
	if f.UID != "" {
		parts = append(parts, "with the UID "+f.UID)
	}
	if f.Labels != nil {
		parts = append(parts, "with the labels "+f.Labels.String())
	}
	if f.Outcome != "" {
		parts = append(parts, "with the outcome "+f.Outcome)
	}
	if !f.Since.IsZero() {
		parts = append(parts, "since "+cli.Date(f.Since))
	}
	if !f.Before.IsZero() {
		parts = append(parts, "before "+cli.Date(f.Before))
	}
	return strings.Join(parts, ", ")
}
