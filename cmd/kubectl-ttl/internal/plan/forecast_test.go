package plan

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

func predict(f *plugintest.Fixture, objects ...cluster.Fetched) []prediction {
	return (&scenario{f.Eval, f.Subjects(objects...)}).predictions()
}

func TestForecastHorizons(t *testing.T) {
	f := plugintest.New(t, "")
	for metadata, want := range map[string]summaryRow{
		plugintest.TTL("1h"):    {Now: 1, WithinHour: 1, WithinDay: 1, WithinWeek: 1},
		plugintest.TTL("2h"):    {WithinHour: 1, WithinDay: 1, WithinWeek: 1},
		plugintest.TTL("25h"):   {WithinDay: 1, WithinWeek: 1},
		plugintest.TTL("7d1h"):  {WithinWeek: 1},
		plugintest.TTL("7d2h"):  {Later: 1},
		plugintest.TTL("never"): {Kept: 1},
	} {
		want.Namespace, want.Resource = "ci", "jobs.batch"
		rows := forecast(predict(f, f.Job("a", "Complete", metadata), f.Job("running", "", metadata)), plugintest.Now())
		if len(rows) != 1 || *rows[0] != want {
			t.Errorf("%s: got %+v", metadata, rows[0])
		}
	}
}

func TestChangesAgainstTheInstalledConfig(t *testing.T) {
	for _, tc := range []struct{ before, after, want string }{
		{"never", "1d", newlyDeleted},
		{"1d", "never", newlyKept},
		{"1d", "2h", sooner},
		{"2h", "1d", later},
		{"1d", "24h", ""},
		{"10m", "5m", ""}, // due either way
	} {
		var predictions [][]prediction
		for _, ttl := range []string{tc.after, tc.before} {
			f := plugintest.New(t, fmt.Sprintf("rules: [{resources: [jobs], ttl: %s}]", ttl))
			predictions = append(predictions, predict(f, f.Job("a", "Complete", "")))
		}
		got := ""
		for _, one := range compare(predictions[0], predictions[1], plugintest.Now()) {
			got += one.Change
		}
		if got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}

func TestAPlanForeseesThatASuspectRuleWaits(t *testing.T) {
	f := plugintest.New(t, "grace: 2d\nrules: [{resources: [jobs], selector: typo, ttl: 30m}, {resources: [jobs], ttl: 90m}]")
	f.Eval.Judge = verdict.InstalledJudge(f.Eval.Judge.Config, grace.Installation{})
	f.Eval.Now = plugintest.Now().Add(-50 * time.Minute)
	old := f.Job("old", "Complete", "labels: {typo: ''}")
	old.Object.(*unstructured.Unstructured).Object["status"] = map[string]any{"conditions": []any{
		map[string]any{"type": "Complete", "status": "True", "lastTransitionTime": "2029-12-01T00:00:00Z"},
	}}
	subjects := f.Subjects(old, f.Job("new", "Complete", "labels: {typo: ''}"), f.Job("other", "Complete", ""))
	proposed := &scenario{f.Eval, subjects}
	proposed.foreseeWaits()
	want := summaryRow{Namespace: "ci", Resource: "jobs.batch", WithinDay: 1, WithinWeek: 3, InGrace: 1}
	if got := *forecast(proposed.predictions(), f.Eval.Now)[0]; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
