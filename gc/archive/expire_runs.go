package archive

import (
	"cmp"
	"context"
	"iter"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

const (
	// goneExtension is that of an empty note, whose time is when an object that has no note of deletion was found gone.
	goneExtension = ".gone"
	namespaceGone = "namespace" + goneExtension
)

// storedRun is all that a store has of one run, but for its markers.
type storedRun struct {
	key       Key // It is that of the first revision, and has no outcome.
	revisions []int
	notes     []string  // their extensions
	written   time.Time // It is that of the newest file, or zero if that of any is unknown.
}

func (r *storedRun) notePath(extension string) string {
	return strings.TrimSuffix(r.key.deletionPath(), ".json") + extension
}

// storedRuns holds one run in memory at a time. It ends after an error.
func (a *Archive) storedRuns(ctx context.Context, scope record.Scope) iter.Seq2[storedRun, error] {
	return func(yield func(storedRun, error) bool) {
		withRecords, recordsErr := a.store.Folders(ctx, pathIn(scope, runsFolder))
		withNotes, notesErr := a.store.Folders(ctx, pathIn(scope, deletedFolder))
		if err := cmp.Or(recordsErr, notesErr); err != nil {
			yield(storedRun{}, err)
			return
		}
		for _, resource := range slices.Compact(slices.Sorted(slices.Values(append(withRecords, withNotes...)))) {
			for run, err := range a.storedRunsOf(ctx, scope, resource) {
				if !yield(run, err) || err != nil {
					return
				}
			}
		}
	}
}

// storedRunsOf merges the lists of records and of notes, in which the files of one run then follow each other.
func (a *Archive) storedRunsOf(ctx context.Context, scope record.Scope, resource string) iter.Seq2[storedRun, error] {
	list := func(folder string, extensions ...string) iter.Seq2[store.Listed, error] {
		return func(yield func(store.Listed, error) bool) {
			for one, err := range a.store.List(ctx, pathIn(scope, folder)+"/"+resource, store.ListOptions{WithTimes: true}) {
				if (err != nil || slices.Contains(extensions, path.Ext(one.Name))) && !yield(one, err) {
					return
				}
			}
		}
	}
	return func(yield func(storedRun, error) bool) {
		var run storedRun
		for one, err := range mergeByName(list(runsFolder, ".zip"), list(deletedFolder, ".json", goneExtension)) {
			if err != nil {
				yield(storedRun{}, err)
				return
			}
			extension := path.Ext(one.Name)
			key, ours := parseBaseName(scope, resource, strings.TrimSuffix(one.Name, extension))
			if !ours || extension != ".zip" && key.revision != 1 {
				continue
			}
			if key.withRevision(1) != run.key {
				if run.key != (Key{}) && !yield(run, nil) {
					return
				}
				run = storedRun{key: key.withRevision(1), written: one.Written}
			}
			run.add(key.revision, extension, one.Written)
		}
		if run.key != (Key{}) {
			yield(run, nil)
		}
	}
}

func (r *storedRun) add(revision int, extension string, written time.Time) {
	if extension == ".zip" {
		r.revisions = append(r.revisions, revision)
	} else {
		r.notes = append(r.notes, extension)
	}
	if written.IsZero() || !r.written.IsZero() && written.After(r.written) {
		r.written = written
	}
}

// mergeByName makes one sorted list of two. It gives an error at once, since what would follow might lack a file of its run.
func mergeByName(first, second iter.Seq2[store.Listed, error]) iter.Seq2[store.Listed, error] {
	return func(yield func(store.Listed, error) bool) {
		next, stop := iter.Pull2(second)
		defer stop()
		other, otherErr, more := next()
		yieldOthersBefore := func(name string, all bool) bool {
			for ; more && (all || otherErr != nil || other.Name < name); other, otherErr, more = next() {
				if !yield(other, otherErr) {
					return false
				}
			}
			return true
		}
		for one, err := range first {
			if err == nil && !yieldOthersBefore(one.Name, false) || !yield(one, err) {
				return
			}
		}
		yieldOthersBefore("", true)
	}
}
