package store

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/ttlgc/ttlgc/gc/expect"
)

const mockBucket = "hidden-name"

// mockS3 is a bucket that is its own transport, so that no host is ever resolved or dialled.
type mockS3 struct {
	versioned, ignoresConditions bool
	// quirk sees each request first, and returns true if it has answered.
	quirk func(w http.ResponseWriter, r *http.Request) bool

	mu       sync.Mutex
	files    map[string][]mockVersion // The newest is last.
	versions int
	requests []*http.Request
}

type mockVersion struct {
	id      string
	content []byte
	deleted bool
}

// withKeys leaves no other source of credentials in the environment. Without keys it leaves none at all.
func withKeys(t *testing.T, keys bool) {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "MINIO_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	if keys {
		t.Setenv("AWS_ACCESS_KEY_ID", "static")
		t.Setenv("AWS_SECRET_ACCESS_KEY", "static")
	}
}

func bucketVia(t *testing.T, options string, via network) *bucket {
	t.Helper()
	u, err := url.Parse("s3://" + mockBucket + "/prod?" + options)
	expect.NoError(t, err)
	b, err := newBucket(u, via)
	expect.NoError(t, err)
	return b
}

const onLoopback = "endpoint=http://127.0.0.1:1"

func (m *mockS3) bucket(t *testing.T, options string) *bucket {
	t.Helper()
	return bucketVia(t, options, network{transport: m, patience: storePatience})
}

func (m *mockS3) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body == nil {
		r.Body = http.NoBody
	}
	w := httptest.NewRecorder()
	m.ServeHTTP(w, r)
	if r.Method == http.MethodHead {
		w.Body.Reset()
	}
	return w.Result(), nil
}

func refuse(w http.ResponseWriter, status int, code, message string) bool {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, message)
	return true
}

func deny(w http.ResponseWriter) bool {
	return refuse(w, http.StatusForbidden, "AccessDenied", "no access to arn:aws:s3:::"+mockBucket)
}

// operation is the method, or LIST or VERSIONS, or ERASE for the delete of a version.
func operation(r *http.Request) string {
	switch query := r.URL.Query(); {
	case query.Has("versions"):
		return "VERSIONS"
	case query.Has("list-type"):
		return "LIST"
	case query.Has("versionId") && r.Method == http.MethodDelete:
		return "ERASE"
	}
	return r.Method
}

func keyOf(r *http.Request) string {
	return strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/"+mockBucket), "/")
}

func (m *mockS3) current(key string) (mockVersion, bool) {
	all := m.files[key]
	if len(all) == 0 {
		return mockVersion{}, false
	}
	return all[len(all)-1], !all[len(all)-1].deleted
}

func (m *mockS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if m.quirk != nil && m.quirk(w, r) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = append(m.requests, r)
	key := keyOf(r)
	file, exists := m.current(key)
	switch op := operation(r); {
	case op == "LIST" || op == "VERSIONS":
		m.list(w, r.URL.Query())
	case op == "PUT" && exists && r.Header.Get("If-None-Match") == "*" && !m.ignoresConditions:
		refuse(w, http.StatusPreconditionFailed, "PreconditionFailed", "")
	case op == "PUT":
		content, _ := io.ReadAll(r.Body)
		m.add(w, key, mockVersion{content: content})
		w.Header().Set("ETag", `"tag"`)
		w.Header().Set("Content-Type", "text/html; charset=UTF-8") // Some real stores say so of an empty reply.
	case op == "DELETE" && m.versioned:
		m.add(w, key, mockVersion{deleted: true})
		w.WriteHeader(http.StatusNoContent)
	case op == "DELETE" || op == "ERASE":
		m.files[key] = slices.DeleteFunc(m.files[key], func(v mockVersion) bool { return v.id == r.URL.Query().Get("versionId") })
		maps.DeleteFunc(m.files, func(_ string, all []mockVersion) bool { return len(all) == 0 })
		w.WriteHeader(http.StatusNoContent)
	case !exists:
		refuse(w, http.StatusNotFound, "NoSuchKey", "")
	default:
		http.ServeContent(w, r, "", noon, bytes.NewReader(file.content))
	}
}

func (m *mockS3) add(w http.ResponseWriter, key string, version mockVersion) {
	if m.files == nil {
		m.files = map[string][]mockVersion{}
	}
	if m.versioned {
		m.versions++
		version.id = strconv.Itoa(m.versions)
		w.Header().Set("X-Amz-Version-Id", version.id)
	} else {
		delete(m.files, key)
	}
	m.files[key] = append(m.files[key], version)
}

func (m *mockS3) list(w io.Writer, query url.Values) {
	var entries []string
	for _, key := range slices.Sorted(maps.Keys(m.files)) {
		rest, matches := strings.CutPrefix(key, query.Get("prefix"))
		folder, _, deeper := strings.Cut(rest, "/")
		switch _, exists := m.current(key); {
		case !matches || key < query.Get("start-after"): // It gives that name too, as SeaweedFS can.
		case query.Has("versions"):
			for _, version := range slices.Backward(m.files[key]) {
				entries = append(entries, fmt.Sprintf("<Version><Key>%s</Key><VersionId>%s</VersionId></Version>", key, version.id))
			}
		case exists && deeper:
			entries = append(entries, fmt.Sprintf("<CommonPrefixes><Prefix>%s%s/</Prefix></CommonPrefixes>", query.Get("prefix"), folder))
		case exists:
			entries = append(entries, fmt.Sprintf("<Contents><Key>%s</Key></Contents>", key))
		}
	}
	root := "ListBucketResult"
	if query.Has("versions") {
		root = "ListVersionsResult"
	}
	fmt.Fprintf(w, "<%s>%s</%[1]s>", root, strings.Join(slices.Compact(entries), ""))
}

// storeCalls makes each kind of call on the file a/b, and reads all that it gives.
func storeCalls(t *testing.T, s Store) map[string]func() error {
	ctx := t.Context()
	return map[string]func() error{
		"PUT":    func() error { return s.Put(ctx, "a/new", Bytes([]byte("new"))) },
		"DELETE": func() error { return s.Remove(ctx, "a/b") },
		"HEAD": func() error {
			_, err := s.Stat(ctx, "a/b")
			return err
		},
		"GET": func() error {
			_, err := contentOf(t, s, "a/b")
			return err
		},
		"LIST": func() error {
			for _, err := range s.List(ctx, "a", ListOptions{}) {
				if err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func contentOf(t *testing.T, s Store, key string) (string, error) {
	f, err := s.Open(t.Context(), key)
	if err != nil {
		return "", err
	}
	defer f.Close()
	content, err := io.ReadAll(io.NewSectionReader(f, 0, f.Size()))
	return string(content), err
}

func putText(t *testing.T, s Store, key, text string) {
	t.Helper()
	expect.NoError(t, s.Put(t.Context(), key, Bytes([]byte(text))))
}
