package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func scrape(m *Metrics) string {
	reply := httptest.NewRecorder()
	m.Handler(nil, nil).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return reply.Body.String()
}

func TestARemovedResourceLeavesNoSeries(t *testing.T) {
	m := New("", true)
	r := m.AddResource("widgets", Vocabulary{})
	count := func() {
		r.SetRules([]string{"rule"})
		r.Expired("ci", "failed")
		r.Deleted("ci", "failed", "rule", time.Second)
		r.Averted("gone")
		r.Failed("500")
		r.Saved(1, []string{"complete"})
		r.Retried()
	}
	if count(); !strings.Contains(scrape(m), "widgets") {
		t.Fatal("it has no series to begin with")
	}
	r.Remove()
	count() // A worker may finish late.
	for line := range strings.Lines(scrape(m)) {
		if strings.Contains(line, "widgets") {
			t.Errorf("this is left: %s", line)
		}
	}
}
