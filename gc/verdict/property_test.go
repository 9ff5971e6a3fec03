package verdict

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/ranking"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/words"
)

// The model restates the promise in plain arithmetic, in minutes after noon.
func TestDueExactlyWhenTheModelSays(t *testing.T) {
	const absent, invalid, never, noCap = -1, -2, 1 << 30, 1 << 30
	random := rand.New(rand.NewPCG(1, 2))
	minute := func(n int) time.Time { return noon.Add(time.Duration(n) * time.Minute) }
	level := func(annotations map[string]string) int {
		value := []int{absent, absent, absent, invalid, never, random.IntN(60), random.IntN(60)}[random.IntN(7)]
		if text, special := map[int]string{invalid: "1M", never: "never"}[value]; special {
			annotations[marks.TTLAnnotation] = text
		} else if value != absent {
			annotations[marks.TTLAnnotation] = fmt.Sprint(value, "m")
		}
		return value
	}
	hold := func(annotations map[string]string) (until int) {
		switch random.IntN(8) {
		case 0:
			annotations[marks.HoldAnnotation] = "x"
			return never
		case 1:
			until = random.IntN(90)
			annotations[marks.HoldUntilAnnotation] = words.Timestamp(minute(until))
		}
		return until
	}
	due := 0
	for range 40 {
		lowest, highest, byRule := random.IntN(20), []int{noCap, 20 + random.IntN(30)}[random.IntN(2)], random.IntN(70)-10
		text := fmt.Sprintf("minTTL: %dm\n", lowest)
		if highest != noCap {
			text += fmt.Sprintf("maxTTL: %dm\n", highest)
		}
		if byRule >= 0 {
			text += rules(fmt.Sprintf("ttl: %dm", byRule))
		}
		config := loadJudge(t, text)
		for range 150 {
			own, ns := map[string]string{}, map[string]string{}
			byObject, byNamespace, bySpec := level(own), level(ns), random.IntN(120)-60
			heldUntil, finished, end, now := max(hold(own), hold(ns)), random.IntN(8) > 0, random.IntN(30), random.IntN(120)
			job := finishedJob(metav1.ObjectMeta{Namespace: "ci", Annotations: own}, batchv1.JobComplete, minute(end))
			if !finished {
				job.Status.Conditions = nil
			}
			if bySpec >= 0 {
				job.Spec.TTLSecondsAfterFinished = new(int32(bySpec * 60))
			}
			// From the lowest level up: each replaces what the levels under it would give.
			ttl, limit := never, max(highest, lowest, byRule)
			if byRule >= 0 {
				ttl = max(byRule, lowest)
			}
			override := func(value, atLeast int) {
				switch {
				case value == invalid, value == never && ttl == never:
					ttl = never
				case value != absent:
					ttl = min(max(value, atLeast), limit)
				}
			}
			override(byNamespace, lowest)
			override(max(bySpec, absent), 0)
			override(byObject, 0)
			record, namespace := slimJob(config, job), team.SlimNamespace(&metav1.ObjectMeta{Annotations: ns})
			v := verdictOn(config, record, namespace, minute(now))
			want := finished && now >= end+ttl && now >= heldUntil
			if want {
				due++
			}
			if (v.State == Due) != want {
				t.Fatalf("at +%dm, finished +%dm, object %v, spec %d, Namespace %v, config %q: %+v", now, end, own, bySpec, ns, text, v)
			}
			// The daemon sleeps until Recheck, so nothing may change before then.
			quietUntil := minute(10_000)
			if !v.Recheck.IsZero() {
				quietUntil = v.Recheck.Add(-time.Nanosecond)
			}
			if then := verdictOn(config, record, namespace, quietUntil); then.State != v.State || then.Edit != v.Edit {
				t.Fatalf("object %v, Namespace %v: %+v became %+v before its recheck", own, ns, v, then)
			}
		}
	}
	if due < 1000 {
		t.Errorf("only %d cases were due, so the test shows little", due)
	}
}

func TestGroups(t *testing.T) {
	config := loadJudge(t, rules("selector: by=app, ttl: 1h, keepLast: 1, groupBy: app", "ttl: 1h, keepLast: 1"))
	group := func(fields string, condition batchv1.JobConditionType) ranking.Group {
		return config.GroupsOf(slimJob(config, finishedJob(metadata(t, fields), condition, noon)), &team.Namespace{}).KeepLast
	}
	seen := map[ranking.Group]string{{}: "no group"}
	for _, fields := range []string{"", "namespace: other", ownedBy("batch/v1", "CronJob"), "labels: {by: app}",
		"labels: {by: app, app: a}", "labels: {by: app, app: b}"} {
		for _, condition := range []batchv1.JobConditionType{batchv1.JobComplete, batchv1.JobFailed} {
			if other, found := seen[group(fields, condition)]; found {
				t.Errorf("%q (%s) is grouped with %q", fields, condition, other)
			}
			seen[group(fields, condition)] = fields
		}
	}
	if group("name: other, labels: {by: app, app: a, x: z},"+ownedBy("batch/v1", "CronJob"),
		batchv1.JobFailed) != group("labels: {by: app, app: a}", batchv1.JobFailed) {
		t.Error("groupBy does not replace the owner")
	}
	for _, fields := range []string{annotated("ttl", "1h"), "deletionTimestamp: '2030-01-01T12:00:00Z'"} {
		if group(fields, batchv1.JobComplete) != (ranking.Group{}) {
			t.Errorf("%q takes a place in a group", fields)
		}
	}
}

func BenchmarkSlim(b *testing.B) {
	config, job := loadJudge(b, rules("ttl: 1h")), finishedJob(metadata(b, "labels: {a: b}"), batchv1.JobComplete, noon)
	kind := config.Kinds()[0]
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	var records []*slim.Object
	before := heap()
	for i := 0; b.Loop(); i++ {
		job.Name, job.UID, job.ResourceVersion = fmt.Sprintf("nightly-report-%08d", i), uuid.NewUUID(), fmt.Sprint(1e6+i)
		records = append(records, slim.Reduce(config.Config, kind, job))
	}
	b.ReportMetric((heap()-before)/float64(len(records)), "B/record")
	runtime.KeepAlive(records)
}
