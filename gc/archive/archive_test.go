package archive

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive/archivetest"
	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/internal/store"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/expect"
)

const jobResource = "jobs.batch"

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func inDirectory(t *testing.T, path string) *Archive {
	t.Helper()
	path, err := filepath.Abs(path)
	expect.NoError(t, err)
	a, err := Open((&url.URL{Scheme: "file", Path: path}).String())
	expect.NoError(t, err)
	return a
}

func identity(name string) record.Identity {
	return record.Identity{
		Resource: jobResource, Namespace: "ci", NamespaceUID: "ns-uid", Name: name, UID: "uid-" + name,
		Outcome: "succeeded", FinishedAt: noon,
	}
}

var withLogs = draft.Contents{Logs: true, LogBytes: 1000}

func draftOf(t *testing.T, id record.Identity, contents draft.Contents) *draft.Draft {
	t.Helper()
	obj, d := &unstructured.Unstructured{}, draft.New(id, contents, noon)
	t.Cleanup(d.Discard)
	obj.SetName(id.Name)
	obj.SetUID(types.UID(id.UID))
	d.AddObject(id.Resource, obj, true)
	return d
}

func save(t *testing.T, a *Archive, id record.Identity, fill func(*draft.Draft)) {
	t.Helper()
	d := draftOf(t, id, withLogs)
	if fill != nil {
		fill(d)
	}
	_, err := a.Save(t.Context(), d)
	expect.NoError(t, err)
}

func addLog(d *draft.Draft, c record.Container, text string) { archivetest.AddLog(d, c, []byte(text)) }

func logOf(t *testing.T, a *Archive, run *record.Run, index int) (string, error) {
	t.Helper()
	logs, err := a.OpenLogs(t.Context(), run.Scope(), run.ID)
	expect.NoError(t, err)
	defer logs.Close()
	var text strings.Builder
	err = logs.Copy(&text, run.Containers[index])
	return text.String(), err
}

func membersOf(t *testing.T, a *Archive, key Key) []*zip.File {
	t.Helper()
	file, err := a.store.Open(t.Context(), key.recordPath())
	expect.NoError(t, err)
	defer file.Close()
	directory, err := zip.NewReader(file, file.Size())
	expect.NoError(t, err)
	return directory.File
}

// The files are in version 1 of the format, as users have it stored. They must never be changed or made again.
func TestVersionOneStillOpens(t *testing.T) {
	a := inDirectory(t, "testdata/version1")
	scopes, err := a.Scopes(t.Context(), "default")
	expect.NoError(t, err)
	page, err := a.Find(t.Context(), Query{Scopes: scopes, Limit: 10})
	runs := page.Runs
	expect.NoError(t, err)
	if len(runs) != 1 {
		t.Fatalf("found %+v", runs)
	}
	run, err := a.Get(t.Context(), scopes[0], runs[0].ID)
	expect.NoError(t, err)
	var want record.Run
	text, err := os.ReadFile("testdata/version1.json")
	expect.NoError(t, errors.Join(err, json.Unmarshal(text, &want)))
	for _, manifest := range []*json.RawMessage{&want.Manifest, &run.Manifest} {
		*manifest, err = json.Marshal(manifest) // This drops the layout.
		expect.NoError(t, err)
	}
	const uid = "d5043bdd-468d-4d9b-951b-6b4111ce9914"
	want.Labels = map[string]string{ // They come from the manifest.
		"batch.kubernetes.io/controller-uid": uid, "controller-uid": uid, "batch.kubernetes.io/job-name": "nightly", "job-name": "nightly",
	}
	expect.Equal(t, &want, run)
	log, err := logOf(t, a, run, 2)
	expect.NoError(t, err)
	expect.Equal(t, "first line\noutput of nightly-pod/main, previous: false\n", log)
	if found, err := a.Has(t.Context(), KeyOf(run.Identity)); !found || err != nil {
		t.Errorf("its key is no longer the same: %v", err)
	}
}

func TestNoNameLeadsOutside(t *testing.T) {
	outer := t.TempDir()
	a := inDirectory(t, filepath.Join(outer, "a", "b", "store"))
	_, err := a.Check(t.Context(), CheckOptions{})
	expect.NoError(t, err)
	names := []string{"..", ".", "../../x", "/etc/passwd", "a/b", `a\b`, "a_b", "a_b_c", "%2e%2e", "A", "a\x00", "\xff", "x-", "-", "",
		strings.Repeat("n", 253), strings.Repeat("n", 252) + "m", strings.Repeat("../", 99)}
	for _, name := range names {
		id := record.Identity{
			Resource: name, Namespace: "ns" + name, NamespaceUID: name, Name: name, UID: name, Outcome: "failed", FinishedAt: noon,
		}
		save(t, a, id, func(d *draft.Draft) { addLog(d, record.Container{Pod: name, Name: name}, name) })
		o, err := a.open(t.Context(), KeyOf(id))
		if name == "\xff" { // No API server allows it, and JSON cannot hold it.
			continue
		}
		expect.NoError(t, err)
		for _, member := range membersOf(t, a, KeyOf(id)) {
			if !fs.ValidPath(member.Name) || strings.ContainsAny(member.Name, `\`) || len(filepath.Base(member.Name)) > 255 {
				t.Errorf("%q gives the member %q", name, member.Name)
			}
		}
		expect.NoError(t, o.Close())
		page, err := a.Find(t.Context(), Query{Scopes: []record.Scope{id.Scope()}, Limit: 9})
		runs := page.Runs
		if expect.NoError(t, err); len(runs) != 1 || runs[0].Name != name {
			t.Errorf("%q: found %+v", name, runs)
		}
		if _, err := a.Get(t.Context(), id.Scope(), name); !errors.Is(err, ErrNotFound) {
			t.Errorf("the ID %q: %v", name, err)
		}
	}
	var files []string
	expect.NoError(t, fs.WalkDir(os.DirFS(outer), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasPrefix(path, "a/b/store/v1/") {
			files = append(files, path)
		} else if err == nil && !entry.IsDir() {
			t.Errorf("%s lies outside", path)
		}
		return err
	}))
	expect.Equal(t, 3*len(names), len(files))
}

func TestALinkOrAForgedMemberIsNotFollowed(t *testing.T) {
	root, elsewhere := t.TempDir(), t.TempDir()
	a, id := inDirectory(t, root), identity("x")
	save(t, a, id, nil)
	run, err := a.Get(t.Context(), id.Scope(), IDOf(id))
	expect.NoError(t, err)
	for i, file := range []string{"logs/../../../etc/passwd", "/etc/passwd", "record.json"} {
		run.Containers = append(run.Containers, record.Container{Log: record.Log{State: record.Complete, File: file}})
		if text, err := logOf(t, a, run, i); text != "" || !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: %q, %v", run.Containers[i].Log.File, text, err)
		}
	}
	path := filepath.Join(root, KeyOf(id).recordPath())
	expect.NoError(t, errors.Join(os.Rename(path, filepath.Join(elsewhere, "x.zip")), os.Symlink(filepath.Join(elsewhere, "x.zip"), path)))
	if _, err := a.Get(t.Context(), id.Scope(), run.ID); !errors.Is(err, ErrDamaged) {
		t.Errorf("a link out of the store: %v", err)
	}
}

func TestAWriteNeverReplacesARecord(t *testing.T) {
	a, id := inDirectory(t, t.TempDir()), identity("x")
	save(t, a, id, func(d *draft.Draft) { d.AddGap("first") })
	if _, err := a.Save(t.Context(), draftOf(t, id, withLogs)); !errors.Is(err, ErrOvertaken) {
		t.Errorf("the second writer got %v", err)
	}
	run, err := a.Get(t.Context(), id.Scope(), IDOf(id))
	expect.NoError(t, err)
	expect.Equal(t, []string{"first"}, run.Gaps)
}

func TestTheCheckWarnsOfRefusalsThatMatter(t *testing.T) {
	for _, tc := range []struct {
		locked  string
		expires bool
		want    []string
	}{
		{"v1/_check", false, nil},
		{"v1/_check", true, []string{"--archive-keep cannot erase records: " + store.ErrLocked.Error()}},
		{"v1/_parts", false, []string{"the parts of records stay in the store after their use: " + store.ErrLocked.Error()}},
	} {
		a := inDirectory(t, t.TempDir())
		a.store = failingStore{a.store, tc.locked + "/", store.ErrLocked}
		warnings, err := a.Check(t.Context(), CheckOptions{Expires: tc.expires})
		expect.NoError(t, err)
		expect.Equal(t, tc.want, warnings)
	}
}
