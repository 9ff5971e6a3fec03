package verdict

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
)

const janitorTTL, pruneSkip = "janitor/ttl", "operator.tekton.dev/prune.skip"

func TestOtherCleanersGuardAgainstDefaultsOnly(t *testing.T) {
	forever, rule := annotated(janitorTTL, "forever"), rules("ttl: 1h")
	run(t, map[string]scenario{
		"a rule":             {config: rule, job: forever, want: "other-cleaner 1h r1"},
		"a Namespace":        {namespace: annotated("ttl", "1h"), job: forever, want: "other-cleaner 1h namespace"},
		"a policy":           {policies: []string{"ttl: 1h"}, job: forever, want: "other-cleaner 1h a/r1"},
		"keepAtMost":         {config: rules("keepAtMost: 1"), surplus: true, job: forever, want: "other-cleaner 2m r1"},
		"its own annotation": {job: annotated(janitorTTL, "forever", "ttl", "1h"), want: "due 1h object"},
		"its own field":      {job: forever, native: new(int32(5)), want: "due 5s spec"},
		"lifted":             {config: rule, job: annotated(janitorTTL, "forever", "ignore-guards", "other-cleaner"), want: "due 1h r1"},
		"lifted by a rule":   {config: rules("ttl: 1h, ignoreGuards: [other-cleaner]"), job: forever, want: "due 1h r1"},
	})
}

func TestWhatOtherCleanersKeep(t *testing.T) {
	const created, kept = "creationTimestamp: '2030-01-01T10:00:00Z', ", "other-cleaner"
	const twin, keepSince = "k8s-ttl-controller.twin.sh/", "operator.tekton.dev/prune.keep-since"
	cases := map[string]cascadeCase{}
	for fields, want := range map[string]string{
		annotated(janitorTTL, "Forever"):                                   kept,
		annotated(janitorTTL, "0s"):                                        kept,
		annotated(janitorTTL, "a while"):                                   kept,
		annotated(janitorTTL, "1d"):                                        kept + " 22h",
		annotated(janitorTTL, "3h"):                                        "due",
		annotated("janitor/expires", "2030-01-02"):                         kept + " 12h",
		annotated("janitor/expires", "2030-01-01T14:30"):                   kept + " 2h30m",
		annotated("janitor/expires", "2029-01-01T00:00:00Z"):               "due",
		"labels: {cleanup.kyverno.io/ttl: 2030-01-01T150000Z}":             kept + " 3h",
		annotated("pruner.tekton.dev/ttlSecondsAfterFinished", "7200"):     kept + " 2h",
		annotated("pruner.tekton.dev/ttlSecondsAfterFinished", "-1"):       kept,
		annotated(pruneSkip, "false"):                                      "due",
		annotated("operator.tekton.dev/prune.keep", "3"):                   "due",
		annotated("pipelinesascode.tekton.dev/max-keep-runs", "2"):         "due",
		annotated("helm.sh/resource-policy", "keep"):                       kept,
		annotated("helm.sh/resource-policy", "keep") + "generateName: a-":  "due",
		annotated(janitorTTL, "forever") + "generateName: a-":              kept,
		annotated(janitorTTL, "1d", "janitor/expires", "2030-01-03T12:00"): kept + " 2d",

		annotated(twin+"ttl", "3h", twin+"refreshed-at", "2030-01-01T12:30:00Z"): kept + " 3h30m",
	} {
		cases[fields] = cascadeCase{objects: "Job a " + created + fields, want: want}
	}
	byPodTTL := rules("ttl: 30d, podTTL: 5m")
	forever, skip := annotated(janitorTTL, "forever"), annotated(pruneSkip, "true")
	for name, tc := range map[string]cascadeCase{
		"a mark that ends before the TTL": {config: rules("ttl: 7d"), objects: "Job a " + created + annotated(janitorTTL, "1d"),
			want: "scheduled 7d"},
		"maxTTL, until its own TTL": {config: "maxTTL: 5m", objects: "Job a " + annotated(janitorTTL, "forever", "ttl", "2d"),
			want: kept + " 2d"},
		"a Namespace's Tekton run":  {objects: "TaskRun a", namespace: skip, want: kept, says: "prune.skip=true on its Namespace"},
		"but not its Jobs":          {objects: "Job a", namespace: skip, want: "due"},
		"a Namespace's keep-since":  {objects: "TaskRun a", namespace: annotated(keepSince, "180"), want: kept + " 3h"},
		"a Namespace's own expiry":  {objects: "TaskRun a", namespace: forever, want: "due"},
		"a descendant":              {objects: "Job a; Job b<a; Pod c<b " + forever, want: kept, says: "on its descendant pods/c"},
		"a descendant's end":        {objects: "Job a; Pod c<a " + created + annotated(janitorTTL, "1d"), want: kept + " 22h"},
		"a Pod, from podTTL":        {config: byPodTTL, objects: "Pod p<a " + forever + "; Job a", want: kept},
		"a run's Pod, from podTTL":  {config: byPodTTL, objects: "Pod p<a; Job a " + annotated(janitorTTL, "2d"), want: kept + " 2d"},
		"but not its sibling":       {config: byPodTTL, objects: "Pod p<a; Job a; Pod q<a " + forever, want: "due"},
		"a Pod that runs":           {objects: "Job a; Pod c<a running " + forever, want: "due"},
		"an owner with its own TTL": {objects: "Job a " + annotated("ttl", "5m") + "; Pod c<a " + forever, want: "due"},
		"lifted on the owner":       {objects: "Job a " + annotated("ignore-guards", kept) + "; Pod c<a " + forever, want: "due"},
		"lifted on the descendant":  {objects: "Job a; Pod c<a " + annotated(janitorTTL, "forever", "ignore-guards", kept), want: "due"},
	} {
		cases[name] = tc
	}
	checkCascades(t, cases)
}

func TestANamespacesMarkIsAChangeForGrace(t *testing.T) {
	digest := func(fields string) string { return team.SlimNamespace(new(metadata(t, fields))).Digest(nil, "") }
	if digest(annotated(pruneSkip, "true")) == digest("") || digest(annotated(janitorTTL, "forever", pruneSkip, "false")) != digest("") {
		t.Error("the digest must cover the marks that keep runs, and no others")
	}
}

// markedJob ran for up to an hour, at some time within a month, in one of a hundred namespaces.
func markedJob(random *rand.Rand, annotations map[string]string) *batchv1.Job {
	created := noon.Add(-time.Duration(random.IntN(30*86400)) * time.Second)
	meta := metav1.ObjectMeta{
		Namespace: fmt.Sprint("n", random.IntN(100)), CreationTimestamp: metav1.NewTime(created), Annotations: annotations,
	}
	return finishedJob(meta, batchv1.JobComplete, created.Add(time.Duration(random.IntN(3600))*time.Second))
}

func TestMarkedObjectsShareTheirFactsAndTellTheirOwners(t *testing.T) {
	judge, random := defaultJudge(), rand.New(rand.NewPCG(1, 2))
	distinct := map[slim.Facts]bool{}
	for range 1000 {
		distinct[slimJob(judge, markedJob(random, map[string]string{janitorTTL: "24h"})).Facts()] = true
	}
	if len(distinct) > 100 {
		t.Errorf("100 namespaces have %d different Facts", len(distinct))
	}
	marked, plain := slimJob(judge, markedJob(random, map[string]string{janitorTTL: "24h"})), slimJob(judge, markedJob(random, nil))
	if marked.SameForOwners(plain, false) || marked.SameForOwners(nil, false) {
		t.Error("a child's mark comes and goes unnoticed by its owners")
	}
}

func BenchmarkMemoryOfMarkedObjects(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for _, value := range []string{"", "24h"} {
		b.Run("janitor-ttl="+value, func(b *testing.B) {
			judge, annotations := defaultJudge(), map[string]string{}
			if value != "" {
				annotations[janitorTTL] = value
			}
			for b.Loop() {
				random, objects := rand.New(rand.NewPCG(1, 2)), make([]*slim.Object, 100_000)
				before := heap()
				for i := range objects {
					objects[i] = slimJob(judge, markedJob(random, annotations))
				}
				b.ReportMetric((heap()-before)/float64(len(objects)), "B/object")
				runtime.KeepAlive(objects)
			}
		})
	}
}
