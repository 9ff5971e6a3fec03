package verdict

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/feedback"
	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
)

// These are the limits that the manual states.
const keyLimit, rulesInOne = 64, 50

// crowded makes policies with that many rules each. The selector takes a rule's number in the namespace.
func crowded(t testing.TB, policies, rules int, selector func(rule int) string) team.Rules {
	t.Helper()
	var all []*config.RetentionPolicy
	for p := range policies {
		var entries []string
		for r := range rules {
			entries = append(entries, fmt.Sprintf("ttl: 0, selector: %q", selector(p*rules+r)))
		}
		all = append(all, policyFrom(t, fmt.Sprint("p", p), strings.Join(entries, ";")))
	}
	return team.Rules{}.WithPolicies(all)
}

func joined(n int, each func(i int) string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = each(i)
	}
	return strings.Join(parts, ",")
}

func longKey(i int) string { return fmt.Sprintf("%s.com/k%d", strings.Repeat("example.", 30)+"a", i) }

func lackingKeys(n int) func(int) string {
	return func(rule int) string { return fmt.Sprintf("!k%d", rule%n) }
}

func TestLimitsOfANamespace(t *testing.T) {
	cfg, job := loadJudge(t, rules("ttl: 0")), finishedJob(metadata(t, ""), batchv1.JobComplete, noon)
	manyKeys := func(rule int) string {
		return joined(250, func(i int) string { return fmt.Sprintf("!k%d-%d", rule, i) })
	}
	for _, test := range []struct {
		settings team.Rules
		limit    string
	}{
		{crowded(t, 100, 10, lackingKeys(64)), ""},
		{crowded(t, 101, 1, lackingKeys(1)), "limit of 100"},
		{crowded(t, 77, 13, lackingKeys(1)), "limit of 1000 rules"},
		{crowded(t, 5, 13, lackingKeys(65)), "limit of 64 distinct label keys"},
		{crowded(t, 1, 50, manyKeys), "limit of 64 distinct label keys"},
	} {
		settings := test.settings
		record := slim.KeepLabels(cfg.Config, slimJob(cfg, job), job, settings)
		judged := cfg.Decide(Case{Object: record, Namespace: new(team.Namespace).With(settings), Now: one})
		status := string(feedback.StatusPatch(cfg.Config, "ci", settings, settings.Policy("p0"), grace.Waiting{}, noon))
		if test.limit == "" {
			if judged.Verdict().State != Due || !strings.Contains(status, "Accepted") {
				t.Errorf("at the limits: %s: %s", judged.Explainer().Summary(), status)
			}
			continue
		}
		if judged.Verdict().Reason != ReasonError || !strings.Contains(judged.Explainer().Summary(), test.limit) ||
			record.Labels != (slim.KeptLabels{}) {
			t.Errorf("past the %s: %s", test.limit, judged.Explainer().Summary())
		}
		if !strings.Contains(status, test.limit) || !strings.Contains(status, `"status":"False"`) {
			t.Errorf("past the %s: %s", test.limit, status)
		}
		held := settings.WithPolicy("held", policyFrom(t, "held", annotated("hold", "x")))
		if j := cfg.Decide(
			Case{Object: record, Namespace: new(team.Namespace).With(held), Now: one},
		); !j.held() ||
			held.SamePolicies(settings) {
			t.Errorf("past the %s, a hold is lost", test.limit)
		}
	}
}

func TestCheckingKnowsTheLimits(t *testing.T) {
	var text strings.Builder
	for i := range 101 {
		fmt.Fprintf(&text, "---\n{apiVersion: ttlgc.dev/v1, kind: RetentionPolicy, metadata: {name: p%d}}\n", i)
	}
	checked, err := defaultJudge().CheckPolicies([]byte(text.String()))
	if err != nil || checked[99].Err != nil || !strings.Contains(fmt.Sprint(checked[100].Err), "limit of 100") {
		t.Errorf("%v, %v, %v", err, checked[99].Err, checked[100].Err)
	}
}

func TestLabelTestsAgreeWithSelectors(t *testing.T) {
	cfg, random := defaultJudge(), rand.New(rand.NewPCG(25, 26))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	requirement := func(int) string {
		key := pick("a", "ab", "b")
		return pick(key, "!"+key, key+pick("=", "==", "!=")+pick("1", "x", ""), key+pick(" in ", " notin ")+pick("(1,2)", "(2,x)", "(,3)"),
			key+pick(">", "<")+pick("1", "3"))
	}
	matches := 0
	for range 40 {
		var selectors []string
		settings := crowded(t, 1, rulesInOne, func(int) string {
			selectors = append(selectors, joined(1+random.IntN(3), requirement))
			return selectors[len(selectors)-1]
		})
		for range 20 {
			set := labels.Set{}
			for range 3 {
				set[pick("a", "ab", "b", "c")] = pick("", "1", "2", "3", "4", "x")
			}
			job := finishedJob(metav1.ObjectMeta{Namespace: "ci", Labels: set}, batchv1.JobComplete, noon)
			j := cfg.Decide(
				Case{
					Object:    slim.KeepLabels(cfg.Config, slimJob(cfg, job), job, settings),
					Namespace: new(team.Namespace).With(settings),
					Now:       one,
				},
			)
			for i, text := range selectors {
				selector, err := labels.Parse(text)
				if err != nil {
					t.Fatal(err)
				}
				if got := j.matched.policies.matching[0]&(1<<i) != 0; got != selector.Matches(set) {
					t.Fatalf("%q on %v: got %t", text, set, got)
				} else if got {
					matches++
				}
			}
		}
	}
	if matches < 4000 {
		t.Errorf("only %d matched, so the test shows little", matches)
	}
}

func TestAVerdictTestsEachLabelOnceForEachPolicy(t *testing.T) {
	settings := crowded(t, 2, 50, func(int) string { return joined(150, func(i int) string { return fmt.Sprintf("%c!=%d", 'a'+i%3, i) }) })
	for _, p := range team.ReachOf(defaultJudge().Config, &settings, kinds.JobResource).Policies {
		if len(p.Tests) != 3 {
			t.Errorf("%s makes %d tests of 3 labels", p.Name, len(p.Tests))
		}
	}
}

// bytesPerRecord is for Jobs that share no record of their labels.
func bytesPerRecord(settings team.Rules) int {
	const jobs = 2000
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	cfg, records := defaultJudge(), make([]*slim.Object, jobs)
	team.ReachOf(cfg.Config, &settings, kinds.JobResource)
	before := heap()
	for i := range records {
		job := finishedJob(metav1.ObjectMeta{Namespace: "ci", Labels: labels.Set{longKey(0): fmt.Sprint(i)}}, batchv1.JobComplete, noon)
		records[i] = slim.KeepLabels(cfg.Config, slimJob(cfg, job), job, settings)
	}
	defer runtime.KeepAlive([]any{records, settings})
	return (heap() - before) / jobs
}

func longKeys(rule int) string { return longKey(rule % keyLimit) }

func TestARecordDoesNotGrowWithTheKeys(t *testing.T) {
	if size := bytesPerRecord(crowded(t, 10, 50, longKeys)); size > 1000 {
		t.Errorf("a record takes %d bytes", size)
	}
}

func BenchmarkRecordUnderLongKeys(b *testing.B) {
	settings, size := crowded(b, 10, 50, longKeys), 0
	for b.Loop() {
		size = bytesPerRecord(settings)
	}
	b.ReportMetric(float64(size), "B/record")
}

// Each rule reads every key, and each Job has them all and matches every rule, which is the most that a verdict can be asked.
func BenchmarkVerdictUnderPolicies(b *testing.B) {
	cfg := defaultJudge()
	for _, shape := range []struct{ policies, rules, keys int }{{1, 3, 1}, {1, 10, 64}, {10, 10, 64}, {100, 10, 64}, {1, 50, 250}} {
		b.Run(fmt.Sprintf("%d policies of %d rules with %d keys", shape.policies, shape.rules, shape.keys), func(b *testing.B) {
			set := labels.Set{}
			settings := crowded(b, shape.policies, shape.rules, func(rule int) string {
				return joined(shape.keys, func(i int) string {
					set[fmt.Sprint("k", i)] = "x"
					return fmt.Sprintf("k%d!=%d", i, rule)
				})
			})
			job := finishedJob(metav1.ObjectMeta{Namespace: "ci", Labels: set}, batchv1.JobComplete, noon)
			record, ns := slim.KeepLabels(cfg.Config, slimJob(cfg, job), job, settings), new(team.Namespace).With(settings)
			for b.Loop() {
				verdictOn(cfg, record, ns, one)
			}
		})
	}
}
