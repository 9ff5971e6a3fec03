package archiveapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// storeOf has so many Jobs in ci. Each takes about a tenth of what a list holds back.
func storeOf(t *testing.T, count int) (records *archive.Archive, folder string) {
	folder = t.TempDir()
	records, err := archive.Open("file://" + folder)
	for i := 0; i < count && err == nil; i++ {
		id := record.Identity{
			Resource: "jobs.batch", Namespace: "ci", NamespaceUID: "u", Name: fmt.Sprint("job-", i), UID: fmt.Sprint("u", i),
			Outcome: "failed", FinishedAt: time.Unix(int64(1000+i), 0),
		}
		obj, d := &unstructured.Unstructured{}, draft.New(id, draft.Contents{}, id.FinishedAt)
		obj.SetUID(types.UID(id.UID))
		obj.SetLabels(map[string]string{"team": "a"})
		d.AddObject(id.Resource, obj, true)
		d.AddGap("%s", strings.Repeat("gap ", heldBack/40))
		_, err = records.Save(t.Context(), d)
		d.Discard()
	}
	if err != nil {
		t.Fatal(err)
	}
	return records, folder
}

// listInShortPages has so little patience that each page ends early.
func listInShortPages(t *testing.T, records *archive.Archive, parameters, accept string) (*httptest.ResponseRecorder, error) {
	asked, recorder := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/?"+parameters, nil), httptest.NewRecorder()
	asked.Header.Set("Accept", accept)
	query, err := parseQuery(asked.URL.Query())
	if err != nil {
		t.Fatal(err)
	}
	query.Scopes, query.Limit, query.Patience = []record.Scope{{Namespace: "ci", UID: "u"}}, 3, time.Nanosecond
	r := &request{Server: &Server{records: records}, http: asked, rights: rightsOfAnn(t, allowing("ann list pods. in "))}
	return recorder, r.writePages(t.Context(), &reply{ResponseWriter: recorder}, query)
}

func TestAListWithoutALimitIsWholeInEachForm(t *testing.T) {
	const count, meta = 16, ";g=meta.k8s.io;v=v1"
	const protobuf = "application/vnd.kubernetes.protobuf;as=Table" + meta
	records, _ := storeOf(t, count)
	for accept, kind := range map[string]string{
		"":                                 "RecordList",
		"application/json;as=Table" + meta: "Table",
		"application/json;as=Other" + meta + ", application/json":          "RecordList",
		protobuf + ",application/json;as=PartialObjectMetadataList" + meta: metadataKind + "List",
	} {
		for parameters, want := range map[string]int{"": count, "labelSelector=team": count, "labelSelector=other": 0, "limit=3": 3} {
			recorder, err := listInShortPages(t, records, parameters, accept)
			var got struct {
				Kind        string
				Metadata    struct{ Continue string }
				Items, Rows []json.RawMessage
			}
			err = errors.Join(err, json.Unmarshal(recorder.Body.Bytes(), &got))
			if found := len(got.Items) + len(got.Rows); err != nil || got.Kind != kind || found != want ||
				(got.Metadata.Continue != "") != (parameters == "limit=3") {
				t.Errorf("%q as %q: %d in a %s that goes on at %q: %v", parameters, accept, found, got.Kind, got.Metadata.Continue, err)
			}
		}
	}
}

func TestAWholeListWarnsOfARecordThatItMayLackOrFails(t *testing.T) {
	records, folder := storeOf(t, 20)
	damage := func(name string) {
		files, _ := filepath.Glob(filepath.Join(folder, "v1/ci/u/runs/jobs.batch", name+"_*"))
		if err := os.WriteFile(files[0], nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	damage("job-15")
	recorder, err := listInShortPages(t, records, "labelSelector=team", "")
	if warning := recorder.Header().Get("Warning"); err != nil || !strings.Contains(warning, "job-15 may match too") {
		t.Errorf("got %v, and the warning %q", err, warning)
	}
	damage("job-0")
	if recorder, err = listInShortPages(t, records, "labelSelector=team", ""); err == nil || json.Valid(recorder.Body.Bytes()) {
		t.Errorf("the list passes for whole: %v", err)
	}
}

// The server has no archive, no client and no slots here, and could ask nobody.
func TestAPruningToolIsAnsweredAtOnce(t *testing.T) {
	authority := issue(t, "ca", nil, asAuthority)
	s := &Server{log: zap.NewNop()}
	s.proxy.Update(trusting(authority, nil))
	for _, label := range []string{"kapp.k14s.io/app", "tanka.dev/environment", "applyset.kubernetes.io/part-of"} {
		request, recorder := requestWith(issue(t, proxyName, authority)), httptest.NewRecorder()
		request.URL.RawQuery = "labelSelector=" + label + "%3D1"
		s.ServeHTTP(recorder, request)
		if recorder.Code != http.StatusOK || !strings.Contains(recorder.Body.String(), `"items":[]}`) ||
			recorder.Header().Get("Warning") != "" {
			t.Errorf("%s: %d %v %s", label, recorder.Code, recorder.Header(), recorder.Body)
		}
	}
}
