package verdict

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/ttlgc/ttlgc/gc/feedback"
	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
)

func policies(texts ...string) []string { return texts }

func TestPolicyLevel(t *testing.T) {
	rule, ns, data := rules("ttl: 0"), annotated("ttl", "0"), "labels: {team: data},"
	run(t, map[string]scenario{
		"before the Namespace": {policies: policies("ttl: 2h"), namespace: ns, config: rule, want: "scheduled 2h a/r1"},
		"after the spec":       {policies: policies("ttl: 2h"), native: new(int32(5)), want: "due 5s spec"},
		"the first match": {policies: policies("selector: team=ml, ttl: 1d; selector: team, ttl: 2h; ttl: 3d"),
			job: data, want: "scheduled 2h a/r2"},
		"a missing label": {policies: policies("selector: '!team', ttl: 2h; ttl: 0"), want: "scheduled 2h a/r1"},
		"an empty label": {policies: policies("selector: '!team', ttl: 0; ttl: 2h"), job: "labels: {team: ''}",
			want: "scheduled 2h a/r2"},
		"a longer key": {policies: policies("selector: 'team.x=data', ttl: 0; selector: team, ttl: 2h"),
			job: data, want: "scheduled 2h a/r2"},
		"another outcome":     {policies: policies("ttl: failed=7d"), config: rule, want: "due 2m r1"},
		"the longer":          {policies: policies("ttl: 2h", "ttl: 3h", "ttl: 1h"), want: "scheduled 3h b/r1"},
		"then the name":       {policies: policies("ttl: 120m", "ttl: 2h"), want: "scheduled 2h a/r1"},
		"minTTL raises it":    {policies: policies("ttl: 0"), want: "due 2m a/r1"},
		"maxTTL caps it":      {policies: policies("ttl: 7d"), config: "maxTTL: 30m", want: "due 30m a/r1"},
		"never alone":         {policies: policies("ttl: never"), config: "maxTTL: 30m", want: "never never a/r1"},
		"never over a rule":   {policies: policies("ttl: never"), config: "maxTTL: 30m\n" + rule, want: "due 30m a/r1"},
		"guards stay":         {policies: policies("ttl: 0"), job: annotated("meta.helm.sh/release-name", "x"), want: "helm 2m a/r1"},
		"out of reach":        {policies: policies("ttl: 0"), config: "policyResources: [pods]", want: "no-ttl"},
		"reaching nothing":    {policies: policies("resources: ['*'], ttl: 0"), config: "policyResources: []", want: "no-ttl"},
		"partly out of reach": {policies: policies("resources: [wf, Job], ttl: 0"), want: "due 2m a/r1"},
		"a hold on one":       {policies: policies(annotated("hold", "x")), job: annotated("ttl", "0"), want: "hold 0s object"},
		"a misspelt hold":     {policies: policies(annotated("hodl", "x")), config: rule, want: "misspelt-key 2m r1"},
		"a hold parks":        {policies: policies(annotated("hold", "x")), native: new(int32(9)), want: "hold 9s spec park"},
	})
}

func TestPoliciesInDoubt(t *testing.T) {
	scenarios := map[string]scenario{
		"no restoring":    {policies: policies("unread"), job: annotated("spec-ttl", "7200"), want: "error 2h spec"},
		"unread":          {policies: policies("unread"), config: rules("ttl: 0"), want: "error"},
		"unread, own TTL": {policies: policies("unread"), job: annotated("ttl", "0"), want: "error 0s object"},
	}
	for _, faulty := range []string{
		"ttl: 1M", "ttl: 'failed=1,5d'", "ttl: 0, selector: 'a b'", "ttl: 0, selector: null", "resources: [jbos], ttl: 0",
		"ttl: 0, ignoreGuards: [gitops]", "ttl: 0, propagation: Background", "ttl: 0, waitFor: 'true'", "keepLast: 1", "selector: a",
		"ttl: 0, keepLast: 3, keepAtMost: 2",
	} {
		both := policies("ttl: 0", faulty)
		scenarios[faulty] = scenario{policies: both, namespace: annotated("ttl", "0"), config: rules("ttl: 0"),
			surplus: true, want: "error"}
		scenarios[faulty+", own TTL"] = scenario{policies: both, job: annotated("ttl", "0"), want: "due 0s object"}
		scenarios[faulty+", no cap"] = scenario{policies: both, job: annotated("ttl", "2h"), config: "maxTTL: 5m",
			want: "scheduled 2h object"}
	}
	run(t, scenarios)
}

func TestPolicyCounts(t *testing.T) {
	run(t, map[string]scenario{
		"keepLast":       {policies: policies("ttl: 0, keepLast: 1"), newest: true, want: "keep-last 2m a/r1"},
		"keepLastFor":    {policies: policies("ttl: 0, keepLast: 1, keepLastFor: 30m"), newest: true, want: "due 2m a/r1"},
		"maxTTL ends it": {policies: policies("ttl: 0, keepLast: 1"), config: "maxTTL: 30m", newest: true, want: "due 2m a/r1"},
		"but not under a rule": {policies: policies("ttl: 0, keepLast: 1"), config: "maxTTL: 30m\n" + rules("ttl: 2h"),
			newest: true, want: "keep-last 2m a/r1"},
		"keepAtMost": {policies: policies("ttl: 7d, keepAtMost: 1"), surplus: true, want: "due 2m a/r1"},
		"over a lower level": {policies: policies("keepAtMost: 1"), namespace: annotated("ttl", "7d"),
			surplus: true, want: "due 2m a/r1"},
		"beside another":   {policies: policies("keepAtMost: 1", "ttl: 7d"), surplus: true, want: "due 2m a/r1"},
		"not a loser's":    {policies: policies("ttl: 1d, keepAtMost: 1", "ttl: 7d"), surplus: true, want: "scheduled 7d b/r1"},
		"not after a TTL":  {policies: policies("ttl: 7d; keepAtMost: 1"), surplus: true, want: "scheduled 7d a/r1"},
		"not the config's": {policies: policies("ttl: 7d"), config: rules("keepAtMost: 1"), surplus: true, want: "scheduled 7d a/r1"},
		"not an annotation": {policies: policies("keepAtMost: 1"), job: annotated("ttl", "7d"),
			surplus: true, want: "scheduled 7d object"},
		"no label to group by": {policies: policies("keepAtMost: 1, groupBy: app"), surplus: true, want: "no-ttl"},
		"an empty one": {policies: policies("keepAtMost: 1, groupBy: app"), job: "labels: {app: ''}",
			surplus: true, want: "no-ttl"},
		"nor for one of two": {policies: policies("keepAtMost: 5", "keepAtMost: 1, groupBy: app"), surplus: true, want: "no-ttl"},
		"nor for a rule": {config: rules("keepAtMost: 1, groupBy: app", "ttl: 7d, keepAtMost: 1"),
			surplus: true, want: "scheduled 7d r2"},
		"a rule's keepLast wins": {policies: policies("keepAtMost: 1"), config: rules("ttl: 7d, keepLast: 2"),
			newest: true, surplus: true, want: "keep-last 2m a/r1"},
	})
}

func TestPoliciesThatCanOnlyLengthen(t *testing.T) {
	const only = "policyResources: [pods]\n"
	rule, long := only+rules("ttl: 30m"), policies("resources: ['*'], ttl: 400d")
	run(t, map[string]scenario{
		"over a rule":       {policies: long, config: rule, want: "scheduled 400d a/r1"},
		"over a Namespace":  {policies: long, config: only, namespace: annotated("ttl", "0"), want: "scheduled 400d a/r1"},
		"never shorter":     {policies: policies("ttl: 0"), config: only + rules("ttl: 2h"), want: "scheduled 2h r1"},
		"no TTL stays so":   {policies: long, config: only, want: "no-ttl"},
		"a bad value keeps": {policies: long, config: only, namespace: annotated("ttl", "1M"), want: "invalid-ttl"},
		"within maxTTL":     {policies: policies("ttl: never"), config: "maxTTL: 2h\n" + rule, want: "scheduled 2h a/r1"},
		"after the object":  {policies: long, config: rule, job: annotated("ttl", "0"), want: "due 0s object"},
		"the rule's keepLast": {policies: policies("ttl: 40m"), config: only + rules("ttl: 0, keepLast: 1"), newest: true,
			want: "keep-last 40m a/r1"},
		"not its keepAtMost": {policies: policies("keepAtMost: 1"), config: only + rules("ttl: 2h"),
			surplus: true, want: "scheduled 2h r1"},
		"the rule's keepAtMost waits for it": {policies: policies("ttl: 2h"), config: only + rules("ttl: 7d, keepAtMost: 1"), surplus: true,
			want: "scheduled 2h r1"},
		"or is outlasted": {policies: long, config: only + rules("ttl: 7d, keepAtMost: 1"), surplus: true, want: "scheduled 400d a/r1"},
	})
	status := feedback.StatusPatch(defaultJudge().Config, "ci", team.Rules{}, policyFrom(t, "a", long[0]), grace.Waiting{}, noon)
	for _, want := range []string{`"status":"True"`, "can only lengthen the life of ", kinds.JobSetResource} {
		if !strings.Contains(string(status), want) || strings.Contains(string(status), "pods") {
			t.Errorf("want %s, and no pods, in %s", want, status)
		}
	}
}

// With real groups, such a policy keeps just what it would keep by itself, and what would be kept without it.
func TestLengtheningKeepsWhatEitherKeeps(t *testing.T) {
	random := rand.New(rand.NewPCG(23, 24))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var jobs []*batchv1.Job
	for i := range 12 {
		meta := metadata(t, fmt.Sprintf("name: j%d, labels: {a: x%d, b: x%d}", i, i%2, i%3))
		jobs = append(jobs, finishedJob(meta, batchv1.JobComplete, one.Add(-time.Duration(5+10*i)*time.Minute)))
	}
	due := func(body string, settings team.Rules) (due []bool) {
		config, ns, rankings := loadJudge(t, body), new(team.Namespace).With(settings), ranking.Rankings{}
		records, places := make([]*slim.Object, len(jobs)), make([]*ranking.Slot, len(jobs))
		for i, job := range jobs {
			records[i] = slim.KeepLabels(config.Config, slimJob(config, job), job, settings)
			places[i], _ = rankings.Add(records[i], config.GroupsOf(records[i], ns))
		}
		for i, r := range records {
			due = append(due, config.Decide(Case{Object: r, Namespace: ns, Rank: places[i].Rank(r), Now: one}).Verdict().State == Due)
		}
		return due
	}
	for range 50 {
		keeping := func() string {
			return pick("ttl: 0", "ttl: 30m", "ttl: 80m") +
				pick("", ", keepLast: 1", ", keepLast: 2, groupBy: a", ", keepLast: 2, groupBy: b")
		}
		ofRule, ofPolicy := keeping()+pick("", ", keepAtMost: 3"), keeping()
		settings := settingsFrom(t, "", ofPolicy)
		byRule, byPolicy := due(rules(ofRule), team.Rules{}), due("", settings)
		for i, got := range due("policyResources: []\n"+rules(ofRule), settings) {
			if got != (byRule[i] && byPolicy[i]) {
				t.Fatalf("rule %q, policy %q, Job %d: due is %t", ofRule, ofPolicy, i, got)
			}
		}
	}
}

// A record may be older than the policies that it is judged by.
func TestAnOlderRecordIsKeptOrJudgedAlike(t *testing.T) {
	config, random := loadJudge(t, rules("ttl: 10m")), rand.New(rand.NewPCG(21, 22))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	someSettings := func() team.Rules {
		rule := func() string {
			return pick("", "selector: a=1, ", "selector: '!ab', ", "selector: 'b in (1,2),a', ") + pick("ttl: 5m",
				"ttl: 2h", "ttl: never") +
				pick("", "", ", keepLast: 1, groupBy: b", ", keepAtMost: 2, groupBy: ab")
		}
		return settingsFrom(t, "", rule()+";"+rule())
	}
	fitted := 0
	for range 1000 {
		job := finishedJob(metadata(t, "labels: {"+pick("", "a: '1',", "a: '2',")+pick("", "ab: '1',")+pick("", "b: '1'", "b: ''")+"}"),
			batchv1.JobComplete, noon)
		before, after := someSettings(), someSettings()
		ns, old := new(team.Namespace).With(after), slim.KeepLabels(config.Config, slimJob(config, job), job, before)
		fresh := slim.KeepLabels(config.Config, old, job, after)
		got, want := verdictOn(config, old, ns, one), verdictOn(config, fresh, ns, one)
		switch {
		case want.Reason == ReasonError:
			t.Fatalf("%v: the fresh record does not fit", job.Labels)
		case !slim.HasLabelsFor(config.Config, old, after) && (got.Reason != ReasonError || config.GroupsOf(old, ns).Any()):
			t.Fatalf("%v lacks a label, but is %+v", job.Labels, got)
		case slim.HasLabelsFor(config.Config, old, after):
			if fitted++; fmt.Sprint(got) != fmt.Sprint(want) || config.GroupsOf(old, ns) != config.GroupsOf(fresh, ns) {
				t.Fatalf("%v: got %+v, want %+v", job.Labels, got, want)
			}
		}
	}
	if fitted < 200 || fitted > 800 {
		t.Errorf("%d of 1000 fitted, so the test shows little", fitted)
	}
}

func TestCheckingPolicies(t *testing.T) {
	const head = "apiVersion: ttlgc.dev/v1\nkind: RetentionPolicy\nmetadata: {name: a}\nspec:\n  rules:\n  - resources: [jobs]\n"
	for text, want := range map[string]string{
		head + "    ttl: 1d":                  "",
		head + "    ttl: 1d\n    selecter: a": "line 8: spec.rules[0].selecter: unknown key: did you mean selector?",
		head + "    ttl: 1d\n    selector: ! keep": "line 8: spec.rules[0].selector: " +
			"a value that starts with ! needs quotes",
		head + "    ttl: 1 month":                                   "line 7: spec.rules[0].ttl: \"1 month\" is invalid: months vary",
		head + "    ttl: 7":                                         "line 7: spec.rules[0].ttl: 7 has no unit",
		head + "    ttl: 1d\n  - {resources: [jbos], ttl: 1d}":      "did you mean jobs.batch?",
		head + "    ttl: 1d\n  - {resources: [wf], ttl: 1d}":        "only lengthen the life of workflows.argoproj.io",
		head + "    ttl: 1d\n  - {resources: [job], ttl: 2d}":       "never applies",
		head + "    ttl: 1d\nrules: []":                             "line 8: rules: unknown key",
		"kind: Job\n---\n" + strings.Replace(head, "/v1", "/v2", 1): "line 3: apiVersion: must be ttlgc.dev/v1",
	} {
		checked, err := defaultJudge().CheckPolicies([]byte(text))
		if err != nil || len(checked) != 1 {
			t.Fatalf("%s: %v, %v", text, checked, err)
		}
		if got := fmt.Sprint(checked[0].Err, checked[0].Warnings); !strings.Contains(got, want) || want == "" && got != "<nil> []" {
			t.Errorf("%s\ngot %s, want %s", text, got, want)
		}
	}
	if loadJudge(t, "policyResources: []").Hash() == loadJudge(t, "").Hash() {
		t.Error("taking all kinds from the teams is no change, so grace would not cover it")
	}
}
