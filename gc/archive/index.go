package archive

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/selection"

	"github.com/ttlgc/ttlgc/gc/archive/internal/segment"
	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// The index lets a list show which records are not worth opening. All its files are empty, and are written before the record's marker.
// A record that is not in it is opened, so a search gives the same with or without it.
const (
	indexFolder       = "index"
	bySchedulerFolder = "by-scheduler"
	// indexedNote says that each record of the scope had its entries when it was written.
	indexedNote = "complete"
	// newestChecked is how many records must have entries for a search to believe that note.
	newestChecked = 100
)

// indexEntry is the name of a file that says what one revision of a record may have.
type indexEntry struct {
	indexKey
	origin      bloom // its labels and its scheduler
	descendants bloom
}

// indexKey is as much of a Key as an entry has room for.
type indexKey struct {
	finish   int64
	uid      string
	revision int
}

func (k Key) indexKey() indexKey { return indexKey{k.finish, k.uid, k.revision} }

func (e indexEntry) name() string {
	return strings.Join([]string{countdown(e.finish), e.uid, strconv.Itoa(e.revision), e.origin.String(), e.descendants.String()}, "_")
}

func parseIndexEntry(name string) (e indexEntry, valid bool) {
	parts := strings.Split(name, "_")
	if len(parts) != 5 {
		return e, false
	}
	left, _ := strconv.ParseInt(parts[0], 10, 64) // A name that does not come out the same again is refused.
	revision, _ := strconv.Atoi(parts[2])
	origin, hasOrigin := parseBloom(parts[3])
	descendants, hasDescendants := parseBloom(parts[4])
	e = indexEntry{indexKey{lastSecond - left, parts[1], revision}, origin, descendants}
	return e, hasOrigin && hasDescendants && e.name() == name
}

// schedulerMark is in no label's key, so it keeps a scheduler's words apart from theirs.
const schedulerMark = "@"

func indexEntryOf(key Key, r *record.Record) indexEntry {
	var origin, descendants []string
	for label, value := range r.Labels {
		origin = append(origin, label, label+"="+value)
	}
	if s := r.Scheduler; s != nil {
		origin = append(origin, schedulerMark+s.Resource, schedulerMark+s.Resource+"/"+s.Name)
	}
	for _, one := range descendantsOf(r) {
		descendants = append(descendants, one.Resource, one.Resource+"/"+one.Name)
	}
	return indexEntry{key.indexKey(), bloomOf(origin), bloomOf(descendants)}
}

// indexTest is what a filter asks of an entry: one word of each list.
type indexTest struct{ origin, descendants [][]word }

func (f Filter) indexTest() (test indexTest) {
	wordFor := func(mark string, n Named) []word {
		if _, isOpen := n.Prefix(); isOpen {
			return []word{wordOf(mark + n.Resource)}
		}
		return []word{wordOf(mark + n.Resource + "/" + n.Name)}
	}
	if f.Scheduler != (Named{}) {
		test.origin = append(test.origin, wordFor(schedulerMark, f.Scheduler))
	}
	if f.Descendant != (Named{}) {
		test.descendants = append(test.descendants, wordFor("", f.Descendant))
	}
	if !f.selectsLabels() {
		return test
	}
	requirements, _ := f.Labels.Requirements()
	for _, r := range requirements {
		switch r.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
			var either []word
			for _, value := range r.ValuesUnsorted() {
				either = append(either, wordOf(r.Key()+"="+value))
			}
			test.origin = append(test.origin, either)
		case selection.Exists, selection.GreaterThan, selection.LessThan:
			test.origin = append(test.origin, []word{wordOf(r.Key())})
		default: // An entry cannot show that a record lacks a label.
		}
	}
	return test
}

func (t indexTest) isEmpty() bool { return len(t.origin)+len(t.descendants) == 0 }

func (t indexTest) passes(e indexEntry) bool {
	hasAll := func(b bloom, lists [][]word) bool {
		return !slices.ContainsFunc(lists, func(either []word) bool { return !slices.ContainsFunc(either, b.mayHave) })
	}
	return hasAll(e.origin, t.origin) && hasAll(e.descendants, t.descendants)
}

// schedulerFolder has a copy of the marker of each of a scheduler's runs.
func schedulerFolder(resource, name string) string {
	return bySchedulerFolder + "/" + segment.Resource(resource) + "_" + segment.Name(name)
}

// schedulerFolders lists those that may be of the schedulers which are meant. The zero value means all.
func (a *Archive) schedulerFolders(ctx context.Context, scope record.Scope, meant Named) (folders []string, _ error) {
	if _, isOpen := meant.Prefix(); !isOpen {
		return []string{schedulerFolder(meant.Resource, meant.Name)}, nil
	}
	names, err := a.store.Folders(ctx, pathIn(scope, bySchedulerFolder))
	for _, name := range names {
		if meant.Resource == "" || strings.HasPrefix(name, segment.Resource(meant.Resource)+"_"+meant.keyPrefix()) {
			folders = append(folders, bySchedulerFolder+"/"+name)
		}
	}
	return folders, err
}

// writeIndex writes the entry last, so that it vouches for the scheduler's copy of the marker.
func (a *Archive) writeIndex(ctx context.Context, key Key, r *record.Record) error {
	if s := r.Scheduler; s != nil {
		folder := pathIn(key.scope, schedulerFolder(s.Resource, s.Name))
		if err := a.store.Put(ctx, folder+"/"+key.markerName(), store.Bytes(nil)); err != nil {
			return err
		}
	}
	return a.store.Put(ctx, pathIn(key.scope, indexFolder)+"/"+indexEntryOf(key, r).name(), store.Bytes(nil))
}

// indexedKey is a record's key with its entries. It has none if it is not in the index, and several only if two writers met.
type indexedKey struct {
	Key
	entries []indexEntry
}

// withEntries lists the index beside keys that come newest first, from the same place on.
func (a *Archive) withEntries(ctx context.Context, scope record.Scope, keys iter.Seq2[Key, error],
	options store.ListOptions) iter.Seq2[indexedKey, error] {
	options.After, _, _ = strings.Cut(options.After, "_")
	return func(yield func(indexedKey, error) bool) {
		next, stop := iter.Pull2(a.store.List(ctx, pathIn(scope, indexFolder), options))
		defer stop()
		var ahead store.Listed // It is the first file beyond the second.
		second, entries := "", map[indexKey][]indexEntry{}
		for key, err := range keys {
			if err == nil && countdown(key.finish) != second { // Within one second, the two lists are in different orders.
				clear(entries)
				second = countdown(key.finish)
				for more := true; more && err == nil && ahead.Name < second+"~"; ahead, err, more = next() {
					if e, valid := parseIndexEntry(ahead.Name); valid && e.finish == key.finish {
						entries[e.indexKey] = append(entries[e.indexKey], e)
					}
				}
			}
			if !yield(indexedKey{key, entries[key.indexKey()]}, err) || err != nil {
				return
			}
		}
	}
}

// isIndexed reports whether a scheduler's folder has all its runs. The newest records show if an older ttlgc has written since the note.
func (a *Archive) isIndexed(ctx context.Context, scope record.Scope) (bool, error) {
	if _, err := a.store.Stat(ctx, pathIn(scope, indexFolder)+"/"+indexedNote); errors.Is(err, ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	left, options := newestChecked, store.ListOptions{PageSize: 2 * newestChecked}
	for key, err := range a.withEntries(ctx, scope, a.markersIn(ctx, scope, byTimeFolder, options, 0), options) {
		if left--; err != nil || len(key.entries) == 0 || left == 0 {
			return len(key.entries) > 0, err
		}
	}
	return true, nil
}

// entriesOf gives the paths of the entries of all of a run's revisions.
func (a *Archive) entriesOf(ctx context.Context, key Key) (paths []string, _ error) {
	folder := pathIn(key.scope, indexFolder)
	for file, err := range a.store.List(ctx, folder, store.ListOptions{Prefix: countdown(key.finish) + "_" + key.uid + "_"}) {
		if err != nil {
			return nil, err
		}
		paths = append(paths, folder+"/"+file.Name)
	}
	return paths, nil
}

// indexFilesOf gives the paths of all that the index has of a run. It does not read the record, which may be damaged or gone.
func (a *Archive) indexFilesOf(ctx context.Context, key Key) ([]string, error) {
	folders, err := a.schedulerFolders(ctx, key.scope, Named{})
	if err != nil {
		return nil, err
	}
	var paths []string
	markers := store.ListOptions{Prefix: key.withOutcome("").withRevision(1).markerName()}
	for _, folder := range folders {
		for file, err := range a.store.List(ctx, pathIn(key.scope, folder), markers) {
			if err != nil {
				return nil, err
			}
			paths = append(paths, pathIn(key.scope, folder)+"/"+file.Name)
		}
	}
	entries, err := a.entriesOf(ctx, key)
	return append(paths, entries...), err
}

// Index adds to the index each record of a scope that it lacks, and counts them. It asks proceed before each, and ends at a false.
// A record that is frozen cannot be added, and searches there go on opening what the index lacks.
func (a *Archive) Index(ctx context.Context, scope record.Scope, proceed func() bool) (added int, _ error) {
	whole, used := true, false
	markers := a.markersIn(ctx, scope, byTimeFolder, store.ListOptions{}, 0)
	// The newest that is missing comes last, so that it shows searches until then that the index is not whole.
	missing := func(yield func(Key, error) bool) {
		var newest Key
		for key, err := range a.withEntries(ctx, scope, markers, store.ListOptions{}) {
			switch used = true; {
			case err == nil && len(key.entries) > 0:
			case err == nil && newest == Key{}:
				newest = key.Key
			case !yield(key.Key, err):
				return
			}
		}
		if newest != (Key{}) {
			yield(newest, nil)
		}
	}
	for key, err := range missing {
		if err != nil || !proceed() {
			return added, err
		}
		switch err := a.addToIndex(ctx, key); {
		case err == nil:
			added++
		case errors.Is(err, ErrFrozen):
			whole = false
		case !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrForgotten):
			return added, err
		}
	}
	if !whole || !used || !proceed() {
		return added, nil
	}
	return added, a.store.Put(ctx, pathIn(scope, indexFolder)+"/"+indexedNote, store.Bytes(nil))
}

func (a *Archive) addToIndex(ctx context.Context, key Key) error {
	o, err := a.open(ctx, key)
	if err != nil {
		return err
	}
	defer o.Close()
	if err := cmp.Or(o.AddUnlisted(), o.AddOrigin()); err != nil {
		return err
	}
	return a.unlessForgotten(ctx, key, func() error { return a.writeIndex(ctx, key, &o.Record) })
}
