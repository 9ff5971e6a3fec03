package verdict

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/feedback"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/words"
)

// These tests cover the ways of asking to keep an object, the clumsy ones included.

func TestMisspeltKeysKeep(t *testing.T) {
	rule, five := rules("ttl: 1h"), new(int32(5))
	const kept, due = "misspelt-key MisspeltKey", "due 1h r1"
	scenarios := map[string]scenario{
		"a TTL as a label":             {config: rule, job: "labels: {ttlgc.dev/ttl: 90d}", want: kept},
		"a hold as a label":            {config: rule, job: "labels: {ttlgc.dev/hold: x}", want: "misspelt-key 1h r1 MisspeltKey"},
		"with no other TTL":            {job: annotated("TTL", "1h"), want: kept},
		"the right TTL beside it":      {job: annotated("TTL", "never", "ttl", "1h"), want: "due 1h object"},
		"the right end beside it":      {config: rule, job: annotated("holdUntil", "2999-01-01", "hold-until", "2020-01-01"), want: due},
		"another right key beside it":  {job: annotated("Hold", "x", "ttl", "1h"), want: "misspelt-key 1h object MisspeltKey"},
		"a Namespace's TTL":            {config: rule, namespace: "labels: {ttlgc.dev/ttl: 90d}", want: "misspelt-key"},
		"which the object's own beats": {job: annotated("ttl", "1h"), namespace: "labels: {ttlgc.dev/ttl: 90d}", want: "due 1h object"},
		"a Namespace's hold": {job: annotated("ttl", "1h"), namespace: annotated("ttlgc.io/hold", "x"),
			want: "misspelt-key 1h object"},
		"a misspelt TTL parks":          {job: annotated("tll", "7d"), native: five, want: "misspelt-key park MisspeltKey"},
		"so does a Namespace's hold":    {namespace: "labels: {ttlgc.dev/hold: x}", native: five, want: "misspelt-key 5s spec park"},
		"and it is told while it runs":  {job: annotated("hodl", "x"), condition: batchv1.JobSuspended, want: "unfinished MisspeltKey"},
		"maxTTL does not cap the doubt": {config: "maxTTL: 5m\n" + rule, job: annotated("TTL", "never"), want: kept},
	}
	for key := range strings.FieldsSeq("ttlgc.io/ttl ttlgc/ttl TTLGC.dev/ttl ttlgc-dev/ttl ttlgc.dev/Ttl " +
		"ttlgc.dev/tl ttlgc.dev/ttls ttlgc.dev/tlt ttlgc.dev/ttk") {
		scenarios[key] = scenario{config: rule, job: annotated(key, "90d"), want: kept}
	}
	for name := range strings.FieldsSeq("HOLD held hodl holdUntil hold_until Hold.Until hold-untiil hold_unitl") {
		scenarios[name] = scenario{config: rule, job: annotated(name, "2020-01-01"), want: "misspelt-key 1h r1 MisspeltKey"}
	}
	for key := range strings.FieldsSeq("ttlgc.dev/tier ttlgc.dev/team ttlgc.dev/holder ttlgc.dev/until " +
		"example.com/ttl ttlgcx.dev/ttl my.ttlgc.dev/ttl") {
		scenarios[key] = scenario{config: rule, job: annotated(key, "90d") + fmt.Sprintf("labels: {%s: x}", key), want: due}
	}
	run(t, scenarios)
}

func TestAMisspeltKeyComesWithItsMend(t *testing.T) {
	config := defaultJudge()
	for fields, want := range map[string]string{
		"labels: {ttlgc.dev/ttl: " +
			"90d}": "`kubectl annotate -n ci jobs.batch/x ttlgc.dev/ttl=90d && kubectl label -n ci jobs.batch/x ttlgc.dev/ttl-`",
		annotated("Hold", "Ann's $(review)"): "`kubectl annotate -n ci jobs.batch/x 'ttlgc.dev/hold=Ann'\\''s $(review)' ttlgc.dev/Hold-`",
	} {
		v := verdictOn(config, slimJob(config, finishedJob(metadata(t, fields), batchv1.JobComplete, noon)), &team.Namespace{}, one)
		if len(v.Warnings) != 1 || !strings.Contains(v.Warnings[0].Message, want) {
			t.Errorf("%s: %q, want %s", fields, v.Warnings, want)
		}
	}
	warnings := feedback.NamespaceWarnings(config.Config, "ci", team.SlimNamespace(new(metadata(t, annotated("holdUntil", "2031-01-01")))))
	if want := "`kubectl annotate namespace/ci ttlgc.dev/hold-until=2031-01-01 " +
		"ttlgc.dev/holdUntil-`"; !strings.Contains(fmt.Sprint(warnings), want) {
		t.Errorf("%q, want %s", warnings, want)
	}
}

func TestAmbiguousNumbers(t *testing.T) {
	for text, meanings := range map[string][]string{
		"failed=1,5d":     {"1.5d", "failed=1s,5d"},
		"1,5d":            {"1.5d"},
		"failed=86,400":   {"86400", "failed=86s,400"},
		"2h, failed= 0,5": {"0.5", "failed=0s,5"},
		"604.800":         {"604800", "604.800s"},
		"1h,failed=1.000": {"1000", "1.000s"},
	} {
		for _, meaning := range append(meanings, "ambiguous") {
			if err := ttl.Check(text); err == nil || !strings.Contains(err.Error(), meaning) {
				t.Errorf("CheckTTL(%q) = %v, want an error that candidates %s", text, err, meaning)
			}
		}
	}
	for _, text := range []string{"failed=1s,5d", "failed=1, 5d", "failed=3600,5d", "5,failed=7d", "604.800s", "1.5", "0.0001"} {
		if err := ttl.Check(text); err != nil {
			t.Errorf("CheckTTL(%q) = %v", text, err)
		}
	}
	run(t, map[string]scenario{
		"a rule keeps its objects": {config: rules("ttl: 'failed=1,5d'", "ttl: 1h"),
			condition: batchv1.JobFailed, want: "invalid-ttl"},
		"maxTTL takes the longer sense": {config: "maxTTL: 604.800", job: annotated("ttl", "1d"), want: "scheduled 1d object"},
		"and so does minTTL":            {config: "minTTL: 86.400\nmaxTTL: 1h\n" + rules("ttl: 0"), want: "scheduled 1d r1"},
		"an annotation is invalid":      {job: annotated("ttl", "604.800"), want: "invalid-ttl InvalidTTL"},
		"maxTTL does not cut below that": {config: "maxTTL: 5m\n" + rules("ttl: 604.800"), job: annotated("ttl", "1d"),
			want: "scheduled 1d object"},
	})
}

func TestMaxTTL(t *testing.T) {
	never, cap30m := annotated("ttl", "never"), "maxTTL: 30m\n"
	run(t, map[string]scenario{
		"caps a long value":        {config: cap30m, job: annotated("ttl", "1d"), want: "due 30m object TTLCapped"},
		"caps the spec":            {config: "maxTTL: 2h", native: new(int32(86400)), want: "scheduled 2h spec TTLCapped"},
		"caps a Namespace":         {config: cap30m, namespace: annotated("ttl", "1d"), want: "due 30m namespace"},
		"caps never over a rule":   {config: cap30m + rules("ttl: 5m"), job: never, want: "due 30m object TTLCapped"},
		"caps never over the spec": {config: cap30m, job: never, native: new(int32(7200)), want: "due 30m object TTLCapped"},
		"never makes no deadline":  {config: cap30m, job: never, want: "never never object"},
		"nor does a Namespace's":   {config: cap30m, namespace: never, want: "never never namespace"},
		"nor both":                 {config: cap30m, job: never, namespace: never, want: "never never object"},
		"nor over a bad value": {config: cap30m + rules("ttl: 5m"), job: never,
			namespace: annotated("ttl", "x"), want: "never never object"},
		"nor over what Helm's guard kept": {config: cap30m + rules("ttl: 5m"), job: annotated("ttl", "never", helmRelease, "shop"),
			want: "never never object"},
		"not below minTTL":         {config: "maxTTL: 90\n" + rules("ttl: 0"), job: never, want: "due 2m object TTLCapped"},
		"not below the rule":       {config: cap30m + rules("ttl: 4h"), job: never, want: "scheduled 4h object TTLCapped"},
		"not below a rule's never": {config: cap30m + rules("ttl: never"), job: annotated("ttl", "1d"), want: "scheduled 1d object"},
		"keepLast still protects": {config: cap30m + rules("ttl: 5m, keepLast: 1"), job: never,
			newest: true, want: "keep-last 30m object TTLCapped"},
		"if it otherwise would": {
			config: cap30m + rules("ttl: 5m, keepLast: 1"), job: never, namespace: annotated("ttl", "10m"),
			newest: true, want: "due 30m object TTLCapped",
		},
	})
	config := loadJudge(t, cap30m)
	ns := team.SlimNamespace(new(metadata(t, annotated("ttl", "1d"))))
	summary := config.Decide(
		Case{Object: slimJob(config, finishedJob(metadata(t, ""), batchv1.JobComplete, noon)), Namespace: ns, Now: one},
	).Explainer().Summary()
	for _, said := range []string{summary, fmt.Sprint(feedback.NamespaceWarnings(config.Config, "ci", ns))} {
		if !strings.Contains(said, "maxTTL") {
			t.Errorf("the cut goes unsaid in %q", said)
		}
	}
}

// deadlines ranks the Jobs and says when each will be deleted. One that never will gets a time far off.
func deadlines(config *Judge, jobs []*batchv1.Job, namespace map[string]string) []time.Time {
	ns := team.SlimNamespace(&metav1.ObjectMeta{Annotations: namespace})
	var all []time.Time
	for _, judged := range judgeTogether(config, jobs, ns, one) {
		v := judged.Verdict()
		if v.ExpiresAt.IsZero() {
			v.ExpiresAt = noon.AddDate(1000, 0, 0)
		}
		all = append(all, v.ExpiresAt)
	}
	return all
}

func TestAskingToKeepNeverBringsADeadlineNearer(t *testing.T) {
	random := rand.New(rand.NewPCG(11, 12))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	settings := func() map[string]string {
		chosen := map[string]string{marks.TTLAnnotation: pick("", "", "", "", "1m", "2h", "400d", "never", "x"),
			helmRelease: pick("", "", "", "shop")}
		maps.DeleteFunc(chosen, func(_, value string) bool { return value == "" })
		return chosen
	}
	requests := [][2]string{
		{marks.TTLAnnotation, "never"}, {marks.TTLAnnotation, "never"}, {marks.TTLAnnotation, "failed=never"},
		{marks.HoldAnnotation, "x"}, {marks.HoldUntilAnnotation, "2030-01-01"}, {"ttlgc.io/ttl", "never"},
	}
	postponed := 0
	for range 240 {
		text := pick("", "minTTL: 0\n", "minTTL: 1m\n") + pick("", "maxTTL: 90\n", "maxTTL: 1h\n", "maxTTL: 90d\n") + pick("",
			rules("ttl: 5m"), rules("ttl: never"), rules("ttl: 5m, keepLast: 2"),
			rules("keepAtMost: 2"), rules("ttl: 300d, keepLast: 1, keepLastFor: 350d, keepAtMost: 2"),
			rules("keepAtMost: 1, minTTL: 100d", "ttl: 200d, keepLast: 2, maxTTL: 10d"),
			rules("ttl: failed=200d, keepLast: 1", "ttl: 0, keepLast: 3"))
		config := loadJudge(t, text)
		for range 40 {
			namespace, jobs := settings(), make([]*batchv1.Job, 5)
			for i := range jobs {
				meta := metav1.ObjectMeta{Namespace: "ci", Name: fmt.Sprint(i), Annotations: settings()}
				jobs[i] = finishedJob(meta, batchv1.JobConditionType(pick("Complete", "Failed")), noon.AddDate(0, 0, -random.IntN(400)))
				if random.IntN(5) == 0 {
					jobs[i].Spec.TTLSecondsAfterFinished = new(int32(random.IntN(3) * 1e7))
				}
			}
			before := deadlines(config, jobs, namespace)
			edited, request := []map[string]string{namespace, jobs[0].Annotations}[random.IntN(2)], requests[random.IntN(len(requests))]
			if _, found := edited[request[0]]; found {
				continue
			}
			edited[request[0]] = request[1]
			for i, after := range deadlines(config, jobs, namespace) {
				if after.Before(before[i]) {
					t.Fatalf("adding %q moved Job %d from %s to %s: config %q, Namespace %v, Job %v",
						request, i, before[i], after, text, namespace, jobs[i].Annotations)
				}
				if after.After(before[i]) {
					postponed++
				}
			}
		}
	}
	if postponed < 1000 {
		t.Errorf("only %d deadlines moved, so the test shows little", postponed)
	}
}

func TestTheLastDayOfTheCalendar(t *testing.T) {
	for _, text := range []string{"9999-12-31", "9999-12-31T23:59:59.5-05:00"} {
		if until, err := marks.ParseHoldUntil(text); err != nil || words.Timestamp(until) != "9999-12-31T23:59:59Z" {
			t.Errorf("%s holds until %s, %v", text, until, err)
		}
	}
}
