package archive

import (
	"context"
	"path"
	"strings"
	"time"
)

// Expire removes what was written before a time, as a bucket's lifecycle rule would, and returns how many records that was.
// It touches only files with names of the format. It stops when proceed returns false.
func (a *Archive) Expire(ctx context.Context, before time.Time, proceed func() bool) (records int, _ error) {
	namespaces, err := a.Namespaces(ctx)
	for _, namespace := range namespaces {
		var scopes []Scope
		if err == nil {
			scopes, err = a.Scopes(ctx, namespace)
		}
		for _, scope := range scopes {
			if err == nil {
				err = (&expiry{a.store, scope, before, proceed, &records}).run(ctx)
			}
		}
	}
	return records, err
}

// expiry is that of one scope.
type expiry struct {
	store   store
	scope   Scope
	before  time.Time
	proceed func() bool
	records *int
}

// run takes the markers first, so that a record never counts as written once it is gone.
func (e *expiry) run(ctx context.Context) error {
	err := e.clear(ctx, e.scope.path(byTimeFolder), func(name string) bool {
		_, ours := parseMarker(e.scope, name)
		return ours
	})
	for folder, extension := range map[string]string{runsFolder: ".zip", deletedFolder: ".json"} {
		var resources []string
		if err == nil {
			resources, err = e.store.folders(ctx, e.scope.path(folder))
		}
		for _, resource := range resources {
			if err == nil && isSegment(resource) {
				err = e.clear(ctx, e.scope.path(folder)+"/"+resource, func(name string) bool {
					_, ours := parseBaseName(e.scope, resource, strings.TrimSuffix(name, extension))
					return ours && path.Ext(name) == extension
				})
			}
		}
	}
	return err
}

func (e *expiry) clear(ctx context.Context, folder string, ours func(name string) bool) error {
	for one, err := range e.store.list(ctx, folder, listOptions{withTimes: true}) {
		if err != nil {
			return err
		}
		if one.written.IsZero() || !one.written.Before(e.before) || !ours(one.name) {
			continue
		}
		if !e.proceed() {
			return nil
		}
		if err := e.store.remove(ctx, folder+"/"+one.name); err != nil {
			return err
		}
		if path.Ext(one.name) == ".zip" {
			*e.records++
		}
	}
	return nil
}
