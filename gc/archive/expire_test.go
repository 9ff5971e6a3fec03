package archive

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// writtenAt saves a record and its note of deletion, dates their files, and returns the files' keys.
func writtenAt(t *testing.T, a *Archive, id Identity, written time.Time) []string {
	t.Helper()
	save(t, a, id, nil)
	check(t, a.NoteDeletion(t.Context(), id.Key(), Deletion{At: written}))
	keys := []string{id.Key().markerPath(), id.Key().deletionPath(), id.Key().recordPath()}
	for _, key := range keys {
		check(t, os.Chtimes(filepath.Join(string(a.store.(directory)), key), written, written))
	}
	return keys
}

func filesAre(t *testing.T, root string, want []string) {
	t.Helper()
	var got []string
	check(t, fs.WalkDir(os.DirFS(root), formatFolder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			got = append(got, path)
		}
		return err
	}))
	equal(t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)))
}

func preparedArchive(t *testing.T) (_ *Archive, root string) {
	t.Helper()
	root = t.TempDir()
	a := inDirectory(t, root)
	check(t, a.Prepare())
	return a, root
}

func always() bool { return true }

func TestExpiryGoesByTheTimeOfWriting(t *testing.T) {
	a, root := preparedArchive(t)
	earlierTenant, clusterScoped := identity("old", 0), identity("old", 0)
	earlierTenant.NamespaceUID = "earlier"
	clusterScoped.Namespace, clusterScoped.NamespaceUID = "", ""
	for _, id := range []Identity{identity("old", 0), earlierTenant, clusterScoped} {
		writtenAt(t, a, id, noon.Add(-time.Second))
	}
	kept := slices.Concat(writtenAt(t, a, identity("just-in-time", 0), noon),
		writtenAt(t, a, identity("saved-late", -9999), noon.Add(time.Hour)))

	removed, err := a.Expire(t.Context(), noon, always)
	check(t, err)
	equal(t, 3, removed)
	filesAre(t, root, kept)
}

func TestExpiryLeavesOtherPeoplesFiles(t *testing.T) {
	a, root := preparedArchive(t)
	id, longAgo := identity("old", 0), noon.Add(-time.Hour)
	writtenAt(t, a, id, longAgo)
	foreign := []string{
		formatFolder + "/README", id.Scope().path(byTimeFolder) + "/notes", id.Scope().path(runsFolder) + "/jobs.batch/backup.zip",
		id.Key().recordPath() + ".bak", id.Scope().path(runsFolder) + "/jobs.batch/" + id.Key().baseName(),
	}
	for _, key := range foreign {
		check(t, errors.Join(os.WriteFile(filepath.Join(root, key), nil, 0o600), os.Chtimes(filepath.Join(root, key), longAgo, longAgo)))
	}
	_, err := a.Expire(t.Context(), noon, always)
	check(t, err)
	filesAre(t, root, foreign)
}

func TestExpiryStopsAtTheFirstNo(t *testing.T) {
	a, root := preparedArchive(t)
	keys := writtenAt(t, a, identity("old", 0), noon.Add(-time.Hour))
	for allowed, left := range [][]string{keys, keys[1:]} { // The marker is the first to go.
		asked := 0
		removed, err := a.Expire(t.Context(), noon, func() bool {
			asked++
			return asked != allowed+1
		})
		check(t, err)
		equal(t, 0, removed)
		filesAre(t, root, left)
	}
}

// stuckMarkers is a store that cannot remove markers.
type stuckMarkers struct{ store }

func (s stuckMarkers) remove(ctx context.Context, key string) error {
	if filepath.Base(filepath.Dir(key)) == byTimeFolder {
		return fs.ErrPermission
	}
	return s.store.remove(ctx, key)
}

func TestARecordStaysWhileItsMarkerDoes(t *testing.T) {
	a, root := preparedArchive(t)
	keys := writtenAt(t, a, identity("old", 0), noon.Add(-time.Hour))
	a.store = stuckMarkers{a.store}
	if _, err := a.Expire(t.Context(), noon, always); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v", err)
	}
	filesAre(t, root, keys)
}
