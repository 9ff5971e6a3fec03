package tracker

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/expect"
	"github.com/ttlgc/ttlgc/metrics"
)

func TestUnfinishedRunsAreCountedWithoutEntries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, inputs{config: "grace: 0", dryRun: true})
		ago := func(age time.Duration) time.Time { return w.clock.Now().Add(-age) }
		start := func(name string, age time.Duration) {
			w.edit(name, func(job *batchv1.Job) { job.Status = batchv1.JobStatus{StartTime: new(metav1.NewTime(ago(age)))} })
		}
		gauges := func() *metrics.Unfinished { return w.tracker.Snapshot().Resources[0].Unfinished }
		w.add("old", 0, "")
		w.add("young", 0, "")
		w.add("child", 0, "metadata: {ownerReferences: [{apiVersion: batch/v1, kind: Job, name: old, uid: old}]}")
		w.add("late", 2*time.Hour, "metadata: {annotations: {ttlgc.dev/ttl: 1h}}")
		w.add("going", 0, "metadata: {deletionTimestamp: '2030-01-01T10:00:00Z'}")
		start("old", 9*day)
		start("young", day)
		start("child", 20*day)
		start("going", 30*day)
		w.start()
		expect.Equal(t, &metrics.Unfinished{Stuck: 1, Oldest: 9 * day}, gauges())
		expect.Equal(t, &Backlog{Pile{1, ago(time.Hour)}, Pile{1, ago(9 * day)}, Pile{1, ago(2 * time.Hour)}}, w.tracker.Backlog())
		if w.feed.kind.find("ci", "old") != nil {
			t.Error("a running Job has an entry")
		}

		start("old", time.Hour) // It is resumed.
		expect.Equal(t, &metrics.Unfinished{Oldest: day}, gauges())
		w.add("young", 0, "") // It finishes.
		expect.Equal(t, &metrics.Unfinished{Oldest: time.Hour}, gauges())
		w.feed.Delete(w.jobs["old"])
		expect.Equal(t, &metrics.Unfinished{}, gauges())
		start("young", 8*day)
		w.feed.Replace(nil) // A list shows a deletion that the watch missed.
		expect.Equal(t, &metrics.Unfinished{}, gauges())
	})
}

func BenchmarkBacklog(b *testing.B) {
	w := newWorld(b, inputs{config: "grace: 0", dryRun: true})
	for i := range 100_000 {
		w.add(fmt.Sprint("due-", i), 2*time.Hour, "metadata: {annotations: {ttlgc.dev/ttl: 1h}}")
	}
	w.start()
	for i := range 100_000 {
		w.feed.noteUnfinished(types.UID(fmt.Sprint("stuck-", i)), 1)
	}
	for b.Loop() {
		w.tracker.Backlog()
	}
}
