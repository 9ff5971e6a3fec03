package verdict

import (
	"math/rand/v2"
	"testing"
	"unsafe"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
)

// The daemon keeps its records across a reload that leaves the fingerprint alone.
func TestEqualFingerprintsGiveEqualRecords(t *testing.T) {
	var jobs []*batchv1.Job
	for _, namespace := range []string{"namespace: '',", "namespace: ci,", "namespace: kube-system,"} {
		for _, fields := range []string{"", "labels: {a: b, example.com/app: c}",
			ownedBy("example.com/v1", "Runner"), ownedBy("v1", "Pod")} {
			jobs = append(jobs, finishedJob(metadata(t, namespace+fields), batchv1.JobComplete, noon))
		}
	}
	// Each key is mostly left out, so that many configs differ in only one.
	random := rand.New(rand.NewPCG(13, 14))
	some := func(choices ...string) (text string) {
		for _, choice := range choices {
			if random.IntN(6) == 0 {
				text += choice
			}
		}
		return text
	}
	first, repeats := map[config.Fingerprint]*config.Config{}, 0
	texts := map[config.Fingerprint]string{}
	for range 600 {
		text := some("dryRun: true\n", "minTTL: 1m\n", "maxTTL: 1d\n", "propagation: Background\n", "excludeNamespaces: [ci]\n",
			"resources: [jobs]\n", "safeOwners: [Runner.example.com]\n", "gitopsLabels: [example.com/app]\n") + "rules:\n"
		for range 1 + random.IntN(5)/4 {
			text += "- {resources: [jobs], ttl: 1h, keepLast: 1" + some(", namespaces: [ci]",
				", namespaceSelector: '!x'", ", selector: a=b",
				", groupBy: a", ", waitFor: self.metadata.name > 1", ", ignoreGuards: [owned]",
				", propagation: Background", ", name: named") + "}\n"
		}
		cfg, err := config.Load([]byte(header + text))
		if err != nil {
			continue // two rules of one name
		}
		fingerprint := cfg.Fingerprint(cfg.Kinds()[0].Resource)
		if first[fingerprint] == nil {
			first[fingerprint], texts[fingerprint] = cfg, text
			continue
		}
		repeats++
		for _, job := range jobs {
			if *slimJob(NewJudge(cfg), job) != *slimJob(NewJudge(first[fingerprint]), job) {
				t.Fatalf("%+v has another record under\n%s\nthan under\n%s", job.ObjectMeta, text, texts[fingerprint])
			}
		}
	}
	if repeats < 300 {
		t.Errorf("only %d fingerprints came again, so the test shows little", repeats)
	}
}

func TestARecordStaysInItsSizeClass(t *testing.T) {
	if size := unsafe.Sizeof(slim.Object{}); size > 48 {
		t.Errorf("a record is %d bytes, more than the sizing rule assumes", size)
	}
}

// A worker can hold a record across a reload. Its answers to the rules are by position, and mean nothing under other rules.
func TestARecordOfAnotherConfigIsKept(t *testing.T) {
	const all, none = "{resources: [jobs], ttl: 0, archive: true}", "{resources: [jobs], selector: a=b, ttl: 0, keepLast: 1}"
	job := finishedJob(metadata(t, annotated("spec-ttl", "9000")), batchv1.JobComplete, noon)
	record := slimJob(loadJudge(t, "rules: ["+all+"]"), job)
	for _, rules := range []string{none, none + "," + all, ""} {
		cfg := loadJudge(t, "rules: ["+rules+"]")
		judged := cfg.Decide(Case{Object: record, Namespace: &team.Namespace{}, Now: one})
		if v := judged.Verdict(); v.State != Kept || v.Reason != ReasonError || v.Archive || v.Edit != "" {
			t.Errorf("under [%s]: %+v", rules, v)
		}
		if cfg.Sweepable(record, one) || cfg.GroupsOf(record, &team.Namespace{}).Any() || len(judged.MatchedRules()) > 0 {
			t.Errorf("under [%s] it is swept, ranked or matched", rules)
		}
	}
}
