package archive

import (
	"context"
	"errors"
	"iter"
	"time"
)

// Has reports whether a record counts as written: both it and its marker are there.
func (a *Archive) Has(ctx context.Context, key Key) (bool, error) {
	for _, name := range []string{key.markerPath(), key.recordPath()} {
		if _, err := a.store.stat(ctx, name); errors.Is(err, ErrNotFound) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	return true, nil
}

// Written gives the keys of a scope's records, the newest first, as far back as those that finished at oldest.
func (a *Archive) Written(ctx context.Context, scope Scope, oldest time.Time) iter.Seq2[Key, error] {
	return a.byTime(ctx, scope, listOptions{}, oldest.Unix())
}

func (a *Archive) byTime(ctx context.Context, scope Scope, options listOptions, oldest int64) iter.Seq2[Key, error] {
	return func(yield func(Key, error) bool) {
		for marker, err := range a.store.list(ctx, scope.path(byTimeFolder), options) {
			if err != nil {
				yield(Key{}, err)
				return
			}
			if key, ok := parseMarker(scope, marker.name); ok && (key.finish < oldest || !yield(key, nil)) {
				return
			}
		}
	}
}

// Namespaces lists the names of the namespaces that have records. Cluster-scoped objects are under the empty name.
func (a *Archive) Namespaces(ctx context.Context) (names []string, err error) {
	folders, err := a.store.folders(ctx, formatFolder)
	for _, name := range folders {
		if name == clusterFolder {
			names = append(names, "")
		} else if isSegment(name) {
			names = append(names, name)
		}
	}
	return names, err
}

// Scopes lists each Namespace that has had a name, and has left records.
func (a *Archive) Scopes(ctx context.Context, namespace string) (scopes []Scope, err error) {
	if namespace == "" {
		return []Scope{{}}, nil
	}
	uids, err := a.store.folders(ctx, formatFolder+"/"+segment(namespace, longestName))
	for _, uid := range uids {
		if isSegment(uid) {
			scopes = append(scopes, Scope{namespace, uid})
		}
	}
	return scopes, err
}
