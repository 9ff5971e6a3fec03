package policy

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// The model restates the promise in plain arithmetic, in minutes after noon.
func TestDueExactlyWhenTheModelSays(t *testing.T) {
	const absent, invalid, never, noCap = -1, -2, 1 << 30, 1 << 30
	random := rand.New(rand.NewPCG(1, 2))
	minute := func(n int) time.Time { return noon.Add(time.Duration(n) * time.Minute) }
	level := func(annotations map[string]string) int {
		value := []int{absent, absent, absent, invalid, never, random.IntN(60), random.IntN(60)}[random.IntN(7)]
		if text, special := map[int]string{invalid: "1M", never: "never"}[value]; special {
			annotations[TTLAnnotation] = text
		} else if value != absent {
			annotations[TTLAnnotation] = fmt.Sprint(value, "m")
		}
		return value
	}
	hold := func(annotations map[string]string) (until int) {
		switch random.IntN(8) {
		case 0:
			annotations[HoldAnnotation] = "x"
			return never
		case 1:
			until = random.IntN(90)
			annotations[HoldUntilAnnotation] = timestamp(minute(until))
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
			record, namespace := slimJob(config, job), SlimNamespace(&metav1.ObjectMeta{Annotations: ns})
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
			if then := verdictOn(config, record, namespace, quietUntil); then.State != v.State || then.Patch != v.Patch {
				t.Fatalf("object %v, Namespace %v: %+v became %+v before its recheck", own, ns, v, then)
			}
		}
	}
	if due < 1000 {
		t.Errorf("only %d cases were due, so the test shows little", due)
	}
}

func TestRankingAgreesWithSorting(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, keep := range []int{1, 3, 40} {
		ranking, newest := NewRanking(Group{keep: keep}), map[*Record]bool{}
		var members []*Record
		for step := range 1500 {
			var subject, moved *Record
			if len(members) > 0 && random.IntN(100) < 47 {
				i := random.IntN(len(members))
				subject, members = members[i], slices.Delete(slices.Clone(members), i, i+1)
				moved = ranking.Remove(subject)
			} else {
				subject = &Record{Name: fmt.Sprint(step), finishedMicros: random.Int64N(20)}
				members, moved = append(members, subject), ranking.Add(subject)
			}
			slices.SortFunc(members, func(a, b *Record) int { return map[bool]int{true: 1, false: -1}[olderThan(a, b)] })
			if want := len(members) - keep - 1; want < 0 && ranking.overflow != nil || want >= 0 && ranking.overflow != members[want] {
				t.Fatalf("keep %d, step %d: the member that pushed out the oldest is not %+v", keep, step, ranking.overflow)
			}
			for i, member := range members {
				if ranking.Newest(member) != (i < keep) {
					t.Fatalf("keep %d, step %d: wrong answer for place %d", keep, step, i)
				}
				if changed := newest[member] != (i < keep); member != subject && changed != (member == moved) {
					t.Fatalf("keep %d, step %d: place %d changed: %t, but was reported: %t", keep, step, i, changed, member == moved)
				}
				newest[member] = i < keep
			}
		}
	}
}

func TestGroups(t *testing.T) {
	config := loadJudge(t, rules("selector: by=app, ttl: 1h, keepLast: 1, groupBy: app", "ttl: 1h, keepLast: 1"))
	group := func(fields string, condition batchv1.JobConditionType) Group {
		return config.GroupsOf(slimJob(config, finishedJob(metadata(t, fields), condition, noon)), &Namespace{}).keepLast
	}
	seen := map[Group]string{{}: "no group"}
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
		if group(fields, batchv1.JobComplete) != (Group{}) {
			t.Errorf("%q takes a place in a group", fields)
		}
	}
}

func BenchmarkRanking(b *testing.B) {
	for _, size := range []int{1000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			ranking, members := NewRanking(Group{keep: size / 2}), make([]*Record, size)
			for i := range members {
				members[i] = &Record{finishedMicros: int64(i)}
				ranking.Add(members[i])
			}
			for i := 0; b.Loop(); i++ {
				ranking.Remove(members[i*7919%size])
				ranking.Add(members[i*7919%size])
			}
		})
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
	var records []*Record
	before := heap()
	for i := 0; b.Loop(); i++ {
		job.Name, job.UID, job.ResourceVersion = fmt.Sprintf("nightly-report-%08d", i), uuid.NewUUID(), fmt.Sprint(1e6+i)
		records = append(records, config.Slim(kind, job))
	}
	b.ReportMetric((heap()-before)/float64(len(records)), "B/record")
	runtime.KeepAlive(records)
}
