package install

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
)

// Each case is three days and an hour of two replicas' metrics, written into a Prometheus that loaded the rules.
func TestAlerts(t *testing.T) {
	e := harness.Offline(t)
	rulesFile, err := json.Marshal(harness.Chart("files", "alerts.yaml"))
	e.Must(err)
	p := harness.StartPrometheus(e, fmt.Sprintf("{global: {evaluation_interval: 1d}, rule_files: [%s]}", rulesFile))
	var loaded struct{ Groups []struct{ Rules []alertRule } }
	e.Eventually("the rules are loaded", func() bool {
		p.API("rules", nil, &loaded)
		return len(loaded.Groups) == 1
	})
	rules := loaded.Groups[0].Rules

	const minutes = 73 * 60
	type values = func(minute int) float64
	// lastFor is normal, and then value for the last so many minutes.
	lastFor := func(n int, normal, value float64) values {
		return func(minute int) float64 { return map[bool]float64{false: normal, true: value}[minute >= minutes-n] }
	}
	always := func(value float64) values { return lastFor(0, value, 0) }
	const (
		leading     = "ttlgc_leader pod=a"
		paused      = "ttlgc_paused pod=a"
		dryRun      = "ttlgc_dry_run pod=a"
		valid       = "ttlgc_config_valid pod=a"
		watching    = "ttlgc_resource_ready pod=a resource=pods"
		due         = "ttlgc_oldest_due_seconds pod=a resource=pods"
		terminating = "ttlgc_oldest_terminating_seconds pod=a resource=pods"
		errors      = "ttlgc_deletion_errors_total pod=a resource=pods code=403"
		waiting     = "ttlgc_namespace_objects_in_grace pod=a object_namespace=team"
		deleted     = "ttlgc_deletions_total pod=a resource=pods"
		unsavedFor  = "ttlgc_archive_oldest_unsaved_seconds pod=a resource=pods"
		toSave      = "ttlgc_archive_unsaved_objects pod=a resource=pods"
		lost        = "ttlgc_archive_lost_total pod=a resource=pods"
		lostPods    = "ttlgc_archive_lost_pods_total pod=a resource=pods"
		unbounded   = "ttlgc_objects pod=a resource=pods state=kept reason=no-ttl"
	)
	// growing is a count that rises by so much each minute, and by a burst five minutes before the end.
	growing := func(perMinute, burst float64) values {
		return func(minute int) float64 { return perMinute*float64(minute) + lastFor(5, 0, burst)(minute) }
	}
	healthy := map[string]values{
		leading: always(1), "ttlgc_leader pod=b": always(0), paused: always(0), dryRun: always(0), valid: always(1),
		watching: always(1), due: always(30), terminating: always(5), errors: always(7),
		waiting: always(0), deleted: growing(50, 0), unbounded: always(20_000),
	}
	fired := map[string]bool{}
	start := time.Now().Add(-100 * 24 * time.Hour).Truncate(time.Hour)
	for _, tc := range []struct {
		name    string
		changed map[string]values // nil drops a series
		want    string
	}{
		{"healthy", nil, ""},
		{"no leader", map[string]values{leading: lastFor(10, 1, 0)}, "TtlgcNoLeader"},
		{"no replica", map[string]values{leading: nil, "ttlgc_leader pod=b": nil}, "TtlgcNoLeader"},
		{"a change of leader", map[string]values{leading: lastFor(2, 1, 0)}, ""},
		{"an old backlog", map[string]values{due: always(7200)}, "TtlgcBacklogAging"},
		{"a backlog in a dry run", map[string]values{due: always(7200), waiting: always(9), dryRun: lastFor(48*60, 0, 1)}, ""},
		{"a forgotten dry run", map[string]values{dryRun: always(1)}, "TtlgcDryRunForLong"},
		{"objects in grace", map[string]values{waiting: lastFor(5, 0, 283)}, "TtlgcObjectsInGrace"},
		{"a spike", map[string]values{deleted: growing(0.5, 283)}, "TtlgcDeletionSpike"},
		{"a busy cluster's bump", map[string]values{deleted: growing(50, 283)}, ""},
		{"unbounded growth", map[string]values{unbounded: growing(10, 0)}, "TtlgcUnboundedGrowth"},
		{"a few more that are kept", map[string]values{unbounded: growing(1, 0)}, ""},
		{"a store that is down", map[string]values{unsavedFor: always(900), toSave: growing(1, 0)}, "TtlgcArchiveStalled"},
		{"one log that cannot be had", map[string]values{unsavedFor: always(900), toSave: always(1)}, "TtlgcArchiveStalled"},
		{"a first backlog being saved", map[string]values{unsavedFor: always(900), toSave: growing(-100, 0)}, ""},
		{"another cleaner comes first", map[string]values{lost: growing(1, 0)}, "TtlgcArchiveLosses"},
		{"a few deleted by hand", map[string]values{lost: growing(0, 3)}, ""},
		{"Pods go before they are read", map[string]values{lostPods: growing(1, 0)}, "TtlgcArchiveLostPods"},
		{"a Node went with a few Pods", map[string]values{lostPods: growing(0, 3)}, ""},
		{"the API is down", map[string]values{"aggregator_unavailable_apiservice name=v1.archive.ttlgc.dev": always(1)},
			"TtlgcArchiveAPIUnavailable"},
		{"another API is down", map[string]values{"aggregator_unavailable_apiservice name=v1beta1.metrics.k8s.io": always(1)}, ""},
		{"stuck", map[string]values{terminating: always(3600)}, "TtlgcStuckTerminating"},
		{"slow to go", map[string]values{terminating: always(600)}, ""},
		{"not ready", map[string]values{watching: lastFor(20, 1, 0)}, "TtlgcResourceNotReady"},
		{"listing again", map[string]values{watching: lastFor(3, 1, 0)}, ""},
		{"a bad config", map[string]values{valid: lastFor(10, 1, 0)}, "TtlgcConfigInvalid"},
		{"a config being corrected", map[string]values{valid: lastFor(2, 1, 0)}, ""},
		{"paused all day", map[string]values{paused: always(1), due: always(7200)}, "TtlgcPausedForLong"},
		{"paused for an hour", map[string]values{paused: lastFor(60, 0, 1)}, ""},
		{"one object refused again and again", map[string]values{errors: func(minute int) float64 { return float64(minute / 3) }},
			"TtlgcDeleteErrors"},
		{"a burst of errors", map[string]values{errors: lastFor(25, 7, 500)}, ""},
	} {
		scenario := maps.Clone(healthy)
		maps.Copy(scenario, tc.changed)
		var all []harness.Series
		for identity, value := range scenario {
			if value != nil {
				all = append(all, harness.Series{Identity: identity + " namespace=ttlgc-system", Value: value})
			}
		}
		p.Write(start, minutes, all)
		if got := strings.Join(firing(p, rules, start.Add((minutes-1)*time.Minute)), " "); got != tc.want {
			t.Errorf("%s: fired %q, want %q", tc.name, got, tc.want)
		}
		fired[tc.want], start = true, start.Add(4*24*time.Hour+2*time.Hour)
	}
	for _, rule := range rules {
		page, anchor, _ := strings.Cut(rule.Annotations.Runbook, "#")
		if !fired[rule.Name] || anchor != strings.ToLower(rule.Name) ||
			!strings.Contains(string(e.Read(cluster.Tool("E2E_ROOT", page))), "### "+rule.Name+"\n") {
			t.Errorf("%s needs a case that fires it and a section in %s", rule.Name, page)
		}
	}
}

type alertRule struct {
	Name, Query string
	Duration    float64 // its `for`, in seconds
	Annotations struct{ Runbook string }
}

// firing names the alerts whose condition held for their whole `for`, up to end.
func firing(p harness.Prometheus, rules []alertRule, end time.Time) (names []string) {
	for _, rule := range rules {
		var data struct{ Result model.Matrix }
		p.API("query_range", url.Values{
			"query": {rule.Query}, "step": {"60"}, "start": {fmt.Sprint(end.Unix() - int64(rule.Duration))},
			"end": {fmt.Sprint(end.Unix())},
		}, &data)
		if slices.ContainsFunc(data.Result, func(s *model.SampleStream) bool { return len(s.Values) > int(rule.Duration/60) }) {
			names = append(names, rule.Name)
		}
	}
	return names
}
