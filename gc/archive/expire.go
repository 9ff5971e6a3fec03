package archive

import (
	"context"
	"errors"
	"path"
	"strings"
	"time"
)

// Expire removes what was written before a time, as a bucket's lifecycle rule would, and returns how many records that was.
// It touches only files whose names are of the format. It calls proceed before each removal, and stops at the first false.
func (a *Archive) Expire(ctx context.Context, before time.Time, proceed func() bool) (records int, _ error) {
	e := &expiry{archive: a, before: before, proceed: proceed}
	if err := e.run(ctx); !errors.Is(err, errExpiryStopped) {
		return e.records, err
	}
	return e.records, nil
}

var errExpiryStopped = errors.New("the caller has stopped the expiry")

// expiry is the state of one call of Expire.
type expiry struct {
	archive *Archive
	before  time.Time
	proceed func() bool
	records int
}

func (e *expiry) run(ctx context.Context) error {
	namespaces, err := e.archive.Namespaces(ctx)
	if err != nil {
		return err
	}
	for _, namespace := range namespaces {
		scopes, err := e.archive.Scopes(ctx, namespace)
		if err != nil {
			return err
		}
		for _, scope := range scopes {
			if err := e.clearScope(ctx, scope); err != nil {
				return err
			}
		}
	}
	return nil
}

// clearScope takes the markers first, so that no marker is left for a record that is gone.
func (e *expiry) clearScope(ctx context.Context, scope Scope) error {
	err := e.clearFolder(ctx, scope.path(byTimeFolder), func(name string) bool {
		_, ours := parseMarker(scope, name)
		return ours
	})
	if err == nil {
		err = e.clearResources(ctx, scope, runsFolder, ".zip")
	}
	if err == nil {
		err = e.clearResources(ctx, scope, deletedFolder, ".json")
	}
	return err
}

// clearResources clears a folder that has one of its own for each resource.
func (e *expiry) clearResources(ctx context.Context, scope Scope, folder, extension string) error {
	resources, err := e.archive.store.folders(ctx, scope.path(folder))
	for _, resource := range resources {
		if err == nil && isSegment(resource) {
			err = e.clearFolder(ctx, scope.path(folder)+"/"+resource, func(name string) bool {
				_, ours := parseBaseName(scope, resource, strings.TrimSuffix(name, extension))
				return ours && path.Ext(name) == extension
			})
		}
	}
	return err
}

func (e *expiry) clearFolder(ctx context.Context, folder string, ours func(name string) bool) error {
	for entry, err := range e.archive.store.list(ctx, folder, listOptions{withTimes: true}) {
		if err != nil {
			return err
		}
		if entry.written.IsZero() || !entry.written.Before(e.before) || !ours(entry.name) {
			continue
		}
		if !e.proceed() {
			return errExpiryStopped
		}
		if err := e.archive.store.remove(ctx, folder+"/"+entry.name); err != nil {
			return err
		}
		if path.Ext(entry.name) == ".zip" {
			e.records++
		}
	}
	return nil
}
