package gc

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/gc/internal/fixtures"
	"github.com/ttlgc/ttlgc/gc/internal/fresh"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

func TestLastCheck(t *testing.T) {
	judge := fixtures.Judge(t, "rules: [{resources: [jobs], ttl: 1h, keepLast: 1, groupBy: app}]")
	job := func(metadata string) *slim.Object { return fixtures.Reduce(t, judge, fixtures.FinishedJob, metadata) }
	namespace := func(key, value string) *team.Namespace {
		obj := &unstructured.Unstructured{}
		obj.SetAnnotations(map[string]string{key: value})
		return team.SlimNamespace(obj)
	}
	claimed := job("")
	type inputs struct {
		fresh   fresh.Reading
		tracked tracker.Tracked
		now     time.Time
	}
	for name, tc := range map[string]struct {
		change func(*inputs)
		want   string
	}{
		"due on the second":      {func(*inputs) {}, ""},
		"gone":                   {func(in *inputs) { in.fresh.Object = nil }, "gone"},
		"another of the name":    {func(in *inputs) { in.fresh.Object = job("uid: other") }, "replaced"},
		"running again":          {func(in *inputs) { in.fresh.Object = fixtures.Reduce(t, judge, fixtures.RunningJob, "") }, "unfinished"},
		"being deleted":          {func(in *inputs) { in.fresh.Object = job("deletionTimestamp: '2030-01-01T12:59:00Z'") }, "terminating"},
		"extended":               {func(in *inputs) { in.fresh.Object = job("annotations: {ttlgc.dev/ttl: 2h}") }, "extended"},
		"held":                   {func(in *inputs) { in.fresh.Object = job("annotations: {ttlgc.dev/hold: x}") }, "hold"},
		"its Namespace held":     {func(in *inputs) { in.fresh.Namespace = namespace(marks.HoldAnnotation, "x") }, "hold"},
		"its Namespace extended": {func(in *inputs) { in.fresh.Namespace = namespace(marks.TTLAnnotation, "2h") }, "extended"},
		"its Namespace unread":   {func(in *inputs) { in.fresh.Namespace = nil }, "error"},
		"moved up in its group":  {func(in *inputs) { in.tracked.Rank.Newest = true }, "keep-last"},
		"a longer TTL in the config": {func(in *inputs) {
			in.tracked.Judge = fixtures.Judge(t, "rules: [{resources: [jobs], ttl: 2h, keepLast: 1, groupBy: app}]")
		}, "extended"},
		"other rules": {func(in *inputs) {
			in.tracked.Judge = fixtures.Judge(t, "rules: [{resources: [jobs], ttl: 0}]")
		}, "error"},
		"the server's clock lags": {func(in *inputs) { in.fresh.ServerNow = fixtures.OneOClock().Add(-time.Second) }, "clock"},
		"our clock lags":          {func(in *inputs) { in.now = fixtures.OneOClock().Add(-time.Second) }, "extended"},
		"no longer tracked":       {func(in *inputs) { in.tracked.Object = nil }, "conflict"},
		"another version ranked":  {func(in *inputs) { in.tracked.Object = job("resourceVersion: '2'") }, "conflict"},
		"ranked in another group": {func(in *inputs) { in.fresh.Object = job("labels: {app: b}") }, "conflict"},
	} {
		in := inputs{
			fresh:   fresh.Reading{Object: job(""), Namespace: &team.Namespace{}, ServerNow: fixtures.OneOClock()},
			tracked: tracker.Tracked{Judge: judge, Object: claimed, Groups: judge.GroupsOf(claimed, &team.Namespace{})},
			now:     fixtures.OneOClock(),
		}
		tc.change(&in)
		if v, got := lastCheck(claimed, in.fresh, in.tracked, in.now); got != tc.want || got == "" && v.State != verdict.Due {
			t.Errorf("%s: averted as %q, want %q: %+v", name, got, tc.want, v)
		}
	}
}
