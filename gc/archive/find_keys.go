package archive

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ttlgc/ttlgc/gc/archive/internal/segment"
	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

const (
	// mostByName is how many records of one name or prefix are listed, which gives the oldest first. More are sooner found by time.
	mostByName = 2000
	// mostPassedOver bounds one round in one folder, so that a page can end in time.
	mostPassedOver = 10_000
	// mostPassedOverOnceFull is that bound for a round that has keys for a whole page, and so only looks for the next page's first.
	mostPassedOverOnceFull = 500
)

// position orders records, the newest first.
func (k Key) position() string {
	return strings.Join([]string{countdown(k.finish), k.resource, k.name, k.uid, k.scope.Namespace, k.scope.UID}, "_")
}

// candidate is a record that is worth opening. It is sure if the lists alone show that it matches.
type candidate struct {
	Key
	isSure bool
}

// keyList is one place where a search lists keys.
type keyList struct {
	scope  record.Scope
	folder string // It has markers. It is empty until the first round has chosen it, and for as long as the keys are listed by name.
	// isDone says that no key is left beyond where the search has got to.
	isDone bool
}

// keySearch finds the candidates of one page, in rounds. It keeps no keys between them, since there may be thousands of scopes.
type keySearch struct {
	archive *Archive
	query   Query
	test    indexTest
	lists   []*keyList // It is nil before the first round.
}

// next gives all candidates from a position up to the one that it has reached, which is empty at the end. They are at most count.
func (s *keySearch) next(ctx context.Context, after string, count int) (keys []candidate, reached string, _ error) {
	if s.lists == nil {
		if err := s.chooseLists(ctx); err != nil {
			return nil, "", err
		}
	}
	reach := func(position string) {
		if position != "" && (reached == "" || position < reached) {
			reached = position
		}
	}
	var mu sync.Mutex
	searching, ctx := errgroup.WithContext(ctx)
	searching.SetLimit(readsAtOnce)
	for _, list := range s.lists {
		searching.Go(func() error {
			some, end, err := s.keysIn(ctx, list, after, count)
			list.isDone = len(some) == 0 && end == ""
			mu.Lock()
			defer mu.Unlock()
			reach(end)
			keys = append(keys, some...)
			slices.SortFunc(keys, newestFirst)
			if keys = slices.CompactFunc(keys, isSameRun); len(keys) > count {
				keys = keys[:count]
				reach(keys[count-1].position())
			}
			return err
		})
	}
	err := searching.Wait()
	s.lists = slices.DeleteFunc(s.lists, func(list *keyList) bool { return list.isDone })
	return slices.DeleteFunc(keys, func(key candidate) bool { return reached != "" && key.position() > reached }), reached, err
}

func newestFirst(a, b candidate) int {
	if a.finish != b.finish { // This spares making their positions.
		return cmp.Compare(b.finish, a.finish)
	}
	return cmp.Or(cmp.Compare(a.position(), b.position()), cmp.Compare(b.revision, a.revision))
}

// isSameRun is true of two revisions that are in the folders of different schedulers.
func isSameRun(a, b candidate) bool { return a.withOutcome(b.outcome).sameRun(b.Key) }

func (s *keySearch) chooseLists(ctx context.Context) error {
	s.lists = []*keyList{}
	var mu sync.Mutex
	choosing, ctx := errgroup.WithContext(ctx)
	choosing.SetLimit(readsAtOnce)
	for _, scope := range s.query.Scopes {
		choosing.Go(func() error {
			folders, err := s.foldersOf(ctx, scope)
			mu.Lock()
			defer mu.Unlock()
			for _, folder := range folders {
				s.lists = append(s.lists, &keyList{scope: scope, folder: folder})
			}
			return err
		})
	}
	return choosing.Wait()
}

func (s *keySearch) foldersOf(ctx context.Context, scope record.Scope) ([]string, error) {
	if resource, _ := s.namePrefix(); resource != "" {
		return []string{""}, nil
	}
	if s.query.Scheduler != (Named{}) {
		if indexed, err := s.archive.isIndexed(ctx, scope); err != nil {
			return nil, err
		} else if indexed {
			return s.archive.schedulerFolders(ctx, scope, s.query.Scheduler)
		}
	}
	return []string{byTimeFolder}, nil
}

// namePrefix says where the records' own files show the matches. It gives no resource if they do not.
func (s *keySearch) namePrefix() (resource, prefix string) {
	if resource, valid := ResourceOf(s.query.ID); valid {
		return resource, strings.TrimPrefix(s.query.ID, resource+"_")
	}
	if prefix = s.query.own().keyPrefix(); prefix == "" || s.query.Resource == "" {
		return "", ""
	}
	return segment.Resource(s.query.Resource), prefix
}

// keysIn gives the candidates of one list, and the position at which it has stopped, unless that is the end.
func (s *keySearch) keysIn(ctx context.Context, list *keyList, after string, count int) (keys []candidate, reached string, _ error) {
	if list.folder == "" {
		if keys, isWhole, err := s.keysByName(ctx, list.scope, after); err != nil || isWhole {
			return keys, "", err
		}
		list.folder = byTimeFolder
	}
	options, passedOver := s.listOptions(list, after, count), 0
	markers := s.archive.markersIn(ctx, list.scope, list.folder, options, s.query.Since.Unix())
	entries := s.archive.withEntries(ctx, list.scope, markers, options)
	if list.folder != byTimeFolder || s.test.isEmpty() {
		entries = func(yield func(indexedKey, error) bool) {
			markers(func(key Key, err error) bool { return yield(indexedKey{Key: key}, err) })
		}
	}
	for key, err := range entries {
		if err != nil {
			return nil, "", err
		}
		if (len(key.entries) == 0 || slices.ContainsFunc(key.entries, s.test.passes)) && s.wants(key.Key, after) {
			keys = append(keys, candidate{key.Key, s.isSure(list.folder)})
		} else {
			passedOver++
		}
		if len(keys) == count {
			return keys, key.position(), nil
		}
		// The position is the start of a second, since it goes to a reader who may have no right to see this key.
		isLong := passedOver >= mostPassedOver || passedOver >= mostPassedOverOnceFull && len(keys) >= s.query.Limit
		if isLong && countdown(key.finish) > after {
			return keys, countdown(key.finish), nil
		}
	}
	return keys, "", nil
}

func (s *keySearch) listOptions(list *keyList, after string, count int) (options store.ListOptions) {
	parts := strings.Split(after, "_")
	options.After = strings.Join(parts[:min(len(parts), 4)], "_") // A position and a marker's name have this much in common.
	q := s.query
	if !q.Before.IsZero() {
		options.After = max(options.After, countdown(min(max(q.Before.Unix()-1, 0), lastSecond)))
	}
	if q.Outcome == "" && q.UID == "" && (list.folder != byTimeFolder || q.Resource == "" && s.test.isEmpty()) {
		options.PageSize = count + 2 // Nearly each key will do. One more shows that the last has no later revision.
	}
	return options
}

// keysByName gives up if there are too many.
func (s *keySearch) keysByName(ctx context.Context, scope record.Scope, after string) (keys []candidate, isWhole bool, _ error) {
	resource, prefix := s.namePrefix()
	listed := 0
	for key, err := range s.archive.byName(ctx, scope, resource, prefix) {
		if listed++; err != nil || listed > mostByName {
			return nil, false, err
		}
		if s.wants(key, after) {
			keys = append(keys, candidate{key, s.isSure("")})
		}
	}
	return keys, true, nil
}

func (s *keySearch) wants(key Key, after string) bool {
	q, isShortened := s.query, strings.Contains(key.resource, "~")
	return q.mayMatch(key) && key.position() > after && (isShortened || q.shows(key.scope.Namespace, key.resource)) &&
		(q.Descendant == Named{} || q.shows(key.scope.Namespace, q.Descendant.Resource))
}

func (s *keySearch) isSure(folder string) bool {
	rest := s.query.Filter
	if strings.HasPrefix(folder, bySchedulerFolder) {
		rest.Scheduler = Named{}
	}
	return !rest.looksInside()
}
