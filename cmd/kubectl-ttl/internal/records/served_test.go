package records

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/informers"
)

// The server answers as the last release does to parameters that it does not know.
func TestAnOlderServerGivesAnErrorAndNoWrongAnswer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"kind": "RecordList", "items": [{"spec": {"name": "nightly"}}]}`)
	}))
	defer server.Close()
	client, err := informers.NewClient(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	find := func(filter archive.Filter) (archive.Page, error) {
		return servedRecords{client: client}.find(t.Context(), "ci", archive.Query{Filter: filter, Limit: 1})
	}
	for _, filter := range []archive.Filter{
		{Before: time.Now()}, {Resource: "pods", Name: "a*"}, {Labels: labels.Set{"a": "b"}.AsSelector()},
	} {
		if _, err := find(filter); err == nil || !strings.Contains(err.Error(), "older than this plugin") {
			t.Errorf("%+v: got %v", filter, err)
		}
	}
	page, err := find(archive.Filter{Resource: "jobs.batch", Name: "nightly", Since: time.Now()})
	if err != nil || len(page.Runs) != 1 || !strings.Contains(fmt.Sprint(page.Warnings), "no labels and no schedulers") {
		t.Errorf("got %+v, %v", page, err)
	}
}
