package archive

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/gc/archive/internal/segment"
	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// Written gives the keys of a scope's records, the newest first, as far back as those that finished at oldest.
func (a *Archive) Written(ctx context.Context, scope record.Scope, oldest time.Time) iter.Seq2[Key, error] {
	return a.markersIn(ctx, scope, byTimeFolder, store.ListOptions{}, oldest.Unix())
}

// byName gives the keys of one resource's records whose names start in a certain way. They have no outcome.
func (a *Archive) byName(ctx context.Context, scope record.Scope, resource, prefix string) iter.Seq2[Key, error] {
	return newestRevisions(func(yield func(Key, error) bool) {
		for file, err := range a.store.List(ctx, pathIn(scope, runsFolder)+"/"+resource, store.ListOptions{Prefix: prefix}) {
			name, isZIP := strings.CutSuffix(file.Name, ".zip")
			if key, ok := parseBaseName(scope, resource, name); (err != nil || ok && isZIP) && !yield(key, err) {
				return
			}
		}
	})
}

func (a *Archive) markersIn(ctx context.Context, scope record.Scope, folder string, options store.ListOptions,
	oldest int64) iter.Seq2[Key, error] {
	return newestRevisions(func(yield func(Key, error) bool) {
		for marker, err := range a.store.List(ctx, pathIn(scope, folder), options) {
			if err != nil {
				yield(Key{}, err)
				return
			}
			if key, ok := parseMarker(scope, marker.Name); ok && (key.finish < oldest || !yield(key, nil)) {
				return
			}
		}
	})
}

// newestRevisions gives one key for each run. It counts on a run's revisions being next to each other in a list.
func newestRevisions(keys iter.Seq2[Key, error]) iter.Seq2[Key, error] {
	return func(yield func(Key, error) bool) {
		var pending Key
		for key, err := range keys {
			switch {
			case err != nil:
				yield(Key{}, err)
				return
			case key.withOutcome(pending.outcome).sameRun(pending): // The outcome can change within the second of the finish.
				if pending.revision > key.revision {
					key = pending
				}
			case pending != Key{} && !yield(pending, nil):
				return
			}
			pending = key
		}
		if pending != (Key{}) {
			yield(pending, nil)
		}
	}
}

// Namespaces lists the names of the namespaces that have records. Cluster-scoped objects are under the empty name.
func (a *Archive) Namespaces(ctx context.Context) ([]string, error) {
	return a.namespacesIn(ctx, formatFolder)
}

func (a *Archive) namespacesIn(ctx context.Context, folder string) (names []string, err error) {
	folders, err := a.store.Folders(ctx, folder)
	for _, name := range folders {
		if name == clusterFolder {
			names = append(names, "")
		} else if segment.IsValid(name) {
			names = append(names, name)
		}
	}
	return names, err
}

// Scopes lists each Namespace that has had a name, and has left records.
func (a *Archive) Scopes(ctx context.Context, namespace string) (scopes []record.Scope, err error) {
	if namespace == "" {
		return []record.Scope{{}}, nil
	}
	uids, err := a.store.Folders(ctx, formatFolder+"/"+segment.Name(namespace))
	for _, uid := range uids {
		if segment.IsValid(uid) {
			scopes = append(scopes, record.Scope{Namespace: namespace, UID: uid})
		}
	}
	return scopes, err
}
