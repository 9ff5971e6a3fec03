package verdict

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/feedback"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
)

// judgeTogether ranks the Jobs among each other, and judges each.
func judgeTogether(config *Judge, jobs []*batchv1.Job, ns *team.Namespace, now time.Time) (all []*Judgement) {
	rankings, records, places := ranking.Rankings{}, make([]*slim.Object, len(jobs)), make([]*ranking.Slot, len(jobs))
	for i, job := range jobs {
		records[i] = slimJob(config, job)
		places[i], _ = rankings.Add(records[i], config.GroupsOf(records[i], ns))
	}
	for i, record := range records {
		all = append(all, config.Decide(Case{Object: record, Namespace: ns, Rank: places[i].Rank(record), Now: now}))
	}
	return all
}

// runs makes a Job of each metadata. The first finished a minute before one o'clock, and each later one an hour earlier.
func runs(t *testing.T, condition batchv1.JobConditionType, fields ...string) (jobs []*batchv1.Job) {
	for i, own := range fields {
		jobs = append(jobs, finishedJob(metadata(t, own), condition, one.Add(-time.Minute-time.Duration(i)*time.Hour)))
	}
	return jobs
}

func states(all []*Judgement) string {
	var words []string
	for _, judged := range all {
		v := judged.Verdict()
		words = append(words, cmp.Or(map[bool]string{true: "grace"}[v.Grace], string(v.Reason), string(v.State)))
	}
	return strings.Join(words, " ")
}

func TestCounts(t *testing.T) {
	const appA, appB = "labels: {app: a}", "labels: {app: b}"
	plain := []string{"", "", ""}
	for name, tc := range map[string]struct {
		config, namespace string
		failed            bool
		jobs              []string
		want              string
	}{
		"whatever the TTL":        {config: rules("ttl: never, keepAtMost: 2"), jobs: plain, want: "never never due"},
		"with no TTL at all":      {config: rules("keepAtMost: 2"), jobs: plain, want: "no-ttl no-ttl due"},
		"the TTL falls through":   {config: rules("keepAtMost: 2", "ttl: 1h"), jobs: plain, want: "scheduled due due"},
		"an earlier TTL hides it": {config: rules("ttl: 9h", "keepAtMost: 1"), jobs: plain, want: "scheduled scheduled scheduled"},
		"a bad TTL keeps": {config: rules("keepAtMost: 1", "ttl: 604.800"),
			jobs: plain, want: "invalid-ttl invalid-ttl invalid-ttl"},
		"minTTL comes first": {config: rules("keepAtMost: 1, minTTL: 2h"), jobs: plain, want: "no-ttl scheduled due"},
		"by outcome":         {config: rules("keepAtMost: '1,failed=2'"), failed: true, jobs: plain, want: "no-ttl no-ttl due"},
		"another outcome":    {config: rules("keepAtMost: failed=1"), jobs: plain, want: "no-ttl no-ttl no-ttl"},
		"by label": {config: rules("keepAtMost: 1, groupBy: app"),
			jobs: []string{appA, appB, appA}, want: "no-ttl no-ttl due"},
		"without the label": {config: rules("keepAtMost: 1, groupBy: app"), jobs: plain, want: "no-ttl no-ttl no-ttl"},
		"a Namespace's default is above it": {config: rules("keepAtMost: 1"), namespace: annotated("ttl", "9h"),
			jobs: plain, want: "scheduled scheduled scheduled"},
		"an annotation is neither counted nor taken": {config: rules("keepAtMost: 1"),
			jobs: []string{annotated("ttl", "9h"), "", annotated("ttl", "failed=9h"), annotated("ttlgc.io/ttl", "9h"), ""},
			want: "scheduled no-ttl no-ttl misspelt-key due"},
		"a child pushes nothing out": {config: rules("keepAtMost: 1, groupBy: app"),
			jobs: []string{ownedBy("jobset.x-k8s.io/v1alpha2", "JobSet") + appA, appA}, want: "child no-ttl"},
		"holds and guards win": {config: rules("keepAtMost: 1, groupBy: app"),
			jobs: []string{appA, annotated("hold", "x") + appA, annotated(helmRelease, "shop") + appA,
				ownedBy("example.com/v1", "Operator") + appA},
			want: "no-ttl hold helm owned"},
		"another rule's keepLast wins": {config: rules("keepAtMost: 1", "ttl: 9h, keepLast: 2"),
			jobs: plain, want: "keep-last keep-last due"},
		"keepLastFor": {config: rules("ttl: 0, keepLast: 3, keepLastFor: 2h"),
			jobs: plain, want: "keep-last keep-last due"},
		"keepLastFor cuts no TTL": {config: rules("ttl: 2h, keepLast: 3, keepLastFor: 1h"),
			jobs: plain, want: "keep-last scheduled due"},
	} {
		jobs := runs(t, map[bool]batchv1.JobConditionType{true: batchv1.JobFailed, false: batchv1.JobComplete}[tc.failed], tc.jobs...)
		if got := states(
			judgeTogether(loadJudge(t, tc.config), jobs, team.SlimNamespace(new(metadata(t, tc.namespace))), one),
		); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestBoundsByRule(t *testing.T) {
	const bounds = "minTTL: 2h\nmaxTTL: 3h\n"
	run(t, map[string]scenario{
		"minTTL is replaced": {config: bounds + rules("ttl: 1m, minTTL: 0"), want: "due 1m r1"},
		"by the first that sets one": {config: bounds + rules("minTTL: 0, selector: a", "ttl: 1m", "minTTL: 5h", "minTTL: 0"),
			want: "scheduled 5h r2"},
		"it raises a Namespace's default": {config: rules("minTTL: 5h"), namespace: annotated("ttl", "1m"), want: "scheduled 5h namespace"},
		"but no annotation":               {config: rules("minTTL: 5h"), job: annotated("ttl", "1m"), want: "due 1m object"},
		"maxTTL is lifted": {config: bounds + rules("maxTTL: never"),
			job: annotated("ttl", "9h"), want: "scheduled 9h object"},
		"maxTTL is lowered": {config: rules("maxTTL: 10m"), job: annotated("ttl", "9h"), want: "due 10m object TTLCapped"},
		"but not under minTTL": {config: bounds + rules("maxTTL: 10m"),
			job: annotated("ttl", "9h"), want: "scheduled 2h object TTLCapped"},
	})
	ns := team.SlimNamespace(new(metadata(t, annotated("ttl", "9h"))))
	for config, want := range map[string]string{
		rules("maxTTL: 1h"):                                   "cut it to 1h",
		rules("maxTTL: 1h, namespaces: [prod]"):               "[]",
		bounds + `rules: [{resources: ["*"], maxTTL: never}]`: "[]",
	} {
		if got := fmt.Sprint(feedback.NamespaceWarnings(loadJudge(t, config).Config, "ci", ns)); !strings.Contains(got, want) {
			t.Errorf("%q: the Namespace gets %s", config, got)
		}
	}
}

func TestCountsExplainThemselves(t *testing.T) {
	config := loadJudge(t, rules("ttl: 9h, keepLast: 1, keepLastFor: 30s, keepAtMost: 2, minTTL: 5m"))
	all := judgeTogether(config, runs(t, batchv1.JobComplete, "", "", ""), &team.Namespace{}, one)
	for i, want := range []string{
		`which rule "r1" keeps for up to 30s after their finish, and that ended at 2030-01-01T12:59:30Z.`,
		`It is among the newest 2 of its group, and goes sooner if it drops out of those, by the keepAtMost of rule "r1".`,
		`Its TTL is 5m, which is the minTTL of rule "r1", since it is beyond the newest 2 of its group that rule "r1" keeps at most. ` +
			`That overrides 9h from rule "r1".`,
	} {
		if got := strings.Join(all[i].Explainer().Explanation(config.Kinds()[0]), " "); !strings.Contains(got, want) {
			t.Errorf("run %d: %s", i, got)
		}
	}
}

// The model works in minutes, on Jobs that are made newest first.
func TestCountsAgreeWithTheModel(t *testing.T) {
	random := rand.New(rand.NewPCG(13, 14))
	const never = 1 << 20
	byCount := 0
	for range 400 {
		lowest, ttl, keepLast := random.IntN(20), []int{never, random.IntN(90)}[random.IntN(2)], 1+random.IntN(3)
		keepLastFor, atMost := []int{never, random.IntN(90)}[random.IntN(2)], keepLast+random.IntN(3)
		text := rules(fmt.Sprintf("minTTL: %dm, ttl: %dm, keepLast: %d, keepLastFor: %dm, keepAtMost: %d",
			lowest, ttl, keepLast, keepLastFor, atMost))
		config := loadJudge(t, strings.ReplaceAll(text, fmt.Sprint(never, "m"), "never"))
		var jobs []*batchv1.Job
		var want []bool
		for age, place := 0, 0; len(jobs) < 10; {
			age += 1 + random.IntN(12)
			meta := metav1.ObjectMeta{Namespace: "ci", Annotations: map[string]string{}}
			spared := place < keepLast && age < keepLastFor
			due := age >= lowest && (age >= ttl || place >= atMost) && !spared
			switch random.IntN(6) {
			case 0:
				meta.Annotations[marks.TTLAnnotation], due = "never", false
			case 1:
				meta.Annotations[marks.HoldAnnotation], due = "x", false
				place++
			default:
				place++
			}
			if due && age < ttl {
				byCount++
			}
			jobs, want = append(jobs, finishedJob(meta, batchv1.JobComplete, one.Add(-time.Duration(age)*time.Minute))), append(want, due)
		}
		for i, judged := range judgeTogether(config, jobs, &team.Namespace{}, one) {
			v := judged.Verdict()
			if (v.State == Due) != want[i] {
				t.Fatalf("%s: Job %d is %+v", text, i, v)
			}
			// The daemon sleeps until Recheck, so nothing may change before then.
			quietUntil := cmp.Or(v.Recheck, one.AddDate(1, 0, 0)).Add(-time.Nanosecond)
			if then := judgeTogether(config, jobs, &team.Namespace{}, quietUntil)[i].Verdict(); then.State != v.State {
				t.Fatalf("%s: Job %d went from %+v to %+v before its recheck", text, i, v, then)
			}
		}
	}
	if byCount < 500 {
		t.Errorf("only %d cases were due by keepAtMost, so the test shows little", byCount)
	}
}
