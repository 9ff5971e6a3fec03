package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

func TestForecastHorizons(t *testing.T) {
	j := testJudge(t, "")
	for metadata, want := range map[string]planRow{
		ttlOf("1h"):    {Now: 1, WithinHour: 1, WithinDay: 1, WithinWeek: 1},
		ttlOf("2h"):    {WithinHour: 1, WithinDay: 1, WithinWeek: 1},
		ttlOf("25h"):   {WithinDay: 1, WithinWeek: 1},
		ttlOf("7d1h"):  {WithinWeek: 1},
		ttlOf("7d2h"):  {Later: 1},
		ttlOf("never"): {Kept: 1},
	} {
		want.Namespace, want.Resource = "ci", "jobs.batch"
		rows := forecast(j.fates(subjectsIn(j, testJob(t, j, "a", "Complete", metadata), testJob(t, j, "running", "", metadata))), testNow)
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
		var fates [][]fate
		for _, ttl := range []string{tc.after, tc.before} {
			j := testJudge(t, fmt.Sprintf("rules: [{resources: [jobs], ttl: %s}]", ttl))
			fates = append(fates, j.fates(subjectsIn(j, testJob(t, j, "a", "Complete", ""))))
		}
		got := ""
		for _, one := range compare(fates[0], fates[1], testNow) {
			got += one.Change
		}
		if got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}

func TestAPlanForeseesThatASuspectRuleWaits(t *testing.T) {
	j := testJudge(t, "grace: 2d\nrules: [{resources: [jobs], selector: typo, ttl: 30m}, {resources: [jobs], ttl: 90m}]")
	j.config = verdict.InstalledJudge(j.config.Config, grace.Installation{})
	j.now = testNow.Add(-50 * time.Minute)
	old := testJob(t, j, "old", "Complete", "labels: {typo: ''}")
	old.obj.(*unstructured.Unstructured).Object["status"] = map[string]any{"conditions": []any{
		map[string]any{"type": "Complete", "status": "True", "lastTransitionTime": "2029-12-01T00:00:00Z"},
	}}
	subjects := subjectsIn(j, old, testJob(t, j, "new", "Complete", "labels: {typo: ''}"), testJob(t, j, "other", "Complete", ""))
	j.foreseeWaits(subjects)
	want := planRow{Namespace: "ci", Resource: "jobs.batch", WithinDay: 1, WithinWeek: 3, InGrace: 1}
	if got := *forecast(j.fates(subjects), j.now)[0]; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestOtherCleanersExceptions(t *testing.T) {
	j := testJudge(t, "rules: [{resources: [jobs], ttl: 1d}]")
	for metadata, want := range map[string]int{
		"annotations: {janitor/ttl: forever}":                       1,
		"annotations: {janitor/ttl: 2w}":                            1,
		"annotations: {janitor/ttl: 2h}":                            0,
		"annotations: {janitor/expires: '2031-01-01'}":              1,
		"annotations: {janitor/expires: '2030-01-01T00:00:00Z'}":    0,
		"labels: {cleanup.kyverno.io/ttl: 30d}":                     1,
		"annotations: {operator.tekton.dev/prune.skip: 'true'}":     1,
		"annotations: {operator.tekton.dev/prune.skip: 'false'}":    0,
		"annotations: {helm.sh/resource-policy: keep}":              1,
		"annotations: {janitor/ttl: forever, ttlgc.dev/ttl: never}": 0,
	} {
		job := testJob(t, j, "a", "Complete", "creationTimestamp: '2030-01-01T10:00:00Z', "+metadata)
		found := findExceptions(j.fates(subjectsIn(j, job)), map[types.UID][]otherSetting{"a": otherSettings(job.obj)}, nil)
		if len(found) != want {
			t.Errorf("%s: found %v", metadata, found)
		}
	}
}

func TestListFiltersAndSorts(t *testing.T) {
	j := testJudge(t, "")
	for _, tc := range []struct{ within, column, want string }{
		{"", "name", "a b c d"},
		{"", ".expiresAt", "c d a b"},
		{"", "TTL", "c d a b"},
		{"24h", "expires", "c d"},
		{"1s", "name", "c"},
	} {
		filter := listFilter{within: tc.within}
		if err := filter.check(); err != nil {
			t.Fatal(err)
		}
		subjects := subjectsIn(j, testJob(t, j, "a", "Complete", ttlOf("7d")), testJob(t, j, "b", "Complete", ""),
			testJob(t, j, "c", "Complete", ttlOf("0")), testJob(t, j, "d", "Complete", ttlOf("25h")))
		j.sortBy(sortColumn(tc.column), subjects)
		var names []string
		for _, one := range subjects {
			if filter.passes(j.verdict(one), testNow) {
				names = append(names, one.record.Name)
			}
		}
		if got := strings.Join(names, " "); got != tc.want {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}

func TestTheTotalSizeOfClaims(t *testing.T) {
	for sizes, want := range map[string]string{"1Gi 2Gi": "3Gi", "500Gi 500G": "965.7Gi", "512Gi 1Ti unknown": "1.5Ti"} {
		var claims []volumeClaim
		for size := range strings.FieldsSeq(sizes) {
			claims = append(claims, volumeClaim{Size: size})
		}
		if got := totalSize(claims); got != want {
			t.Errorf("%s: got %s, want %s", sizes, got, want)
		}
	}
}
