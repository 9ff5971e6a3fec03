package store

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/gc/expect"
)

func TestErasingIsRefusedBeforehandAndHidesNothing(t *testing.T) {
	withKeys(t, true)
	denying := func(ops ...string) func(http.ResponseWriter, *http.Request) bool {
		return func(w http.ResponseWriter, r *http.Request) bool {
			return strings.Contains(strings.Join(ops, " "), operation(r)) && deny(w)
		}
	}
	for name, tc := range map[string]struct {
		quirk func(http.ResponseWriter, *http.Request) bool
		want  error
	}{
		"keys that only read":       {denying("PUT", "DELETE", "ERASE"), errMayNotDelete},
		"no right to list versions": {denying("VERSIONS"), ErrNotErased},
		"no right to erase them":    {denying("ERASE"), ErrNotErased},
		"a legal hold": {func(w http.ResponseWriter, r *http.Request) bool {
			w.Header().Set("X-Amz-Object-Lock-Legal-Hold", "ON")
			return operation(r) == "ERASE" && keyOf(r) == "prod/a/b" && deny(w)
		}, ErrLocked},
		"a retention": {func(w http.ResponseWriter, r *http.Request) bool {
			w.Header().Set("X-Amz-Object-Lock-Retain-Until-Date", time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
			return operation(r) == "ERASE" && keyOf(r) == "prod/a/b" && deny(w)
		}, ErrLocked},
	} {
		t.Run(name, func(t *testing.T) {
			m := &mockS3{versioned: true}
			putText(t, m.bucket(t, onLoopback), "a/b", "text")
			m.quirk = tc.quirk
			s := m.bucket(t, onLoopback)
			err := s.MayErase(t.Context(), []string{"a/b"})
			expect.Is(t, err, tc.want)
			expect.Equal(t, errors.Is(tc.want, errMayNotDelete), IsReadOnly(err))
			expect.Equal(t, false, strings.Contains(Cause(err), mockBucket))
			expect.Is(t, s.Erase(t.Context(), "a/b"), tc.want)
			_, visible := m.current("prod/a/b")
			expect.Equal(t, true, visible)
		})
	}
}

func TestAListWithHiddenFiles(t *testing.T) {
	withKeys(t, true)
	list := func(s Store) (names []string, _ error) {
		for one, err := range s.List(t.Context(), "a", ListOptions{Prefix: "x", WithHidden: true}) {
			if err != nil {
				return nil, err
			}
			names = append(names, one.Name)
		}
		return names, nil
	}
	for _, versioned := range []bool{true, false} {
		m := &mockS3{versioned: versioned}
		s := m.bucket(t, onLoopback)
		for _, key := range []string{"a/x1", "a/x2", "a/x3/deeper", "a/y"} {
			putText(t, s, key, "")
		}
		expect.NoError(t, s.delete(t.Context(), "a/x1", ""))
		names, err := list(m.bucket(t, onLoopback))
		expect.NoError(t, err)
		expect.Equal(t, map[bool][]string{true: {"x1", "x2"}, false: {"x2"}}[versioned], names)

		m.quirk = func(w http.ResponseWriter, r *http.Request) bool { return operation(r) == "VERSIONS" && deny(w) }
		if names, err = list(s); versioned {
			expect.Is(t, err, ErrNotErased)
		} else {
			expect.NoError(t, err)
			expect.Equal(t, []string{"x2"}, names)
		}
	}
}

// readOnlyRoot refuses to create a file, as a volume does that is mounted read-only.
type readOnlyRoot struct{ rootFolder }

func (readOnlyRoot) OpenFile(string, int, fs.FileMode) (*os.File, error) { return nil, syscall.EROFS }

func TestAReadOnlyVolumeIsKnownBeforehand(t *testing.T) {
	root := t.TempDir()
	d := newDirectory(root)
	putText(t, d, "a/b", "text")
	expect.NoError(t, d.MayErase(t.Context(), []string{"a/b"}))
	d.openRoot = func(path string) (rootFolder, error) {
		opened, err := os.OpenRoot(path)
		return readOnlyRoot{opened}, err
	}
	err := d.MayErase(t.Context(), []string{"a/b"})
	expect.Is(t, err, errReadOnly)
	expect.Equal(t, true, IsReadOnly(err))
	filesAre(t, root, []string{"a/b"})
}
