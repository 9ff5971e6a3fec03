//go:build unix

package tracker

import (
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/ttl"
)

// scaleConfig has a queue apart for the probes, since a backlog that is ahead of them is no delay by a pass.
func scaleConfig(fields string) string {
	return "rules: [{name: probe, resources: [jobs], selector: probe, propagation: Background}, " +
		"{name: jobs, resources: [jobs], selector: '!probe', keepLast: 3, groupBy: app, " + fields + "}]"
}

// startLarge has nine in ten Jobs in the namespace ci. They finished in the three days before, and a policy has a tenth of them.
func startLarge(b *testing.B, config string, jobs int) *live {
	l := startLive(b, config, jobs, func(l *live, i int) *batchv1.Job {
		namespace := "ci"
		if i%10 == 9 {
			namespace = fmt.Sprint("team-", i/10%100)
		}
		job := l.job(namespace, i, 2*time.Hour+3*day/time.Duration(jobs)*time.Duration(i))
		job.Labels = map[string]string{"app": fmt.Sprint("app-", i%10)}
		return job
	})
	l.policies.Update(l.texts.object("policy", teamRule("selector: app=app-0, ttl: 30d, keepLast: 3")))
	return l
}

func (l *live) probe(i int) time.Duration { return l.probeAt(l.clock.Now().Truncate(time.Second), i) }

// probeByTimer goes through the delay, in which deadlines are whole seconds.
func (l *live) probeByTimer(i int) time.Duration {
	return l.probeAt(l.clock.Now().Truncate(time.Second).Add(time.Second), i)
}

// probeAt has a Job with a TTL of its own come, fall due and go, in the namespace ci, with each call that a worker makes.
// It returns how late that was done.
func (l *live) probeAt(due time.Time, i int) time.Duration {
	job := l.job("ci", l.jobs+i, 0)
	job.Status.Conditions[0].LastTransitionTime.Time = due
	job.Labels, job.Annotations = map[string]string{"probe": ""}, withTTL("0")
	from := ttl.LaterOf(due, l.clock.Now())
	l.feed.Update(job)
	for deleted := false; !deleted; {
		claim := l.feed.kind.background.Next()
		claim.Descendants()
		claim.UnprovenGroups(time.Second)
		if tracked, current := claim.Confirm(claim.Object); current && tracked.Wanted {
			claim.Deleting(time.Now(), time.Now())
			claim.Deleted(func(bool) {})
			deleted = true
		}
		claim.Finish(Result{})
	}
	late := l.clock.Since(from)
	l.feed.Delete(job)
	return late
}

// longestDelay probes until it is told to stop.
func longestDelay(probe func(i int) time.Duration) (stop func() time.Duration) {
	stopping, result := make(chan struct{}), make(chan time.Duration)
	go func() {
		var longest time.Duration
		for i := 0; ; i++ {
			longest = max(longest, probe(i))
			select {
			case <-stopping:
				result <- longest
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	}()
	return func() time.Duration {
		close(stopping)
		return <-result
	}
}

func (l *live) awaitLock(int) time.Duration {
	started := time.Now()
	l.MayDelete()
	return time.Since(started)
}

func liveHeap() float64 {
	var memory runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return float64(memory.HeapAlloc)
}

type passResult struct {
	name         string
	cpu, longest time.Duration
	heap         float64
}

func playPasses(b *testing.B, jobs int, each func(passResult)) {
	empty := liveHeap()
	l := startLarge(b, scaleConfig("ttl: 30d"), jobs)
	defer l.stop()
	measure := func(name string, probe func(int) time.Duration, inGrace bool, do func()) {
		stop := longestDelay(probe)
		spent := l.costOf(func() {
			do()
			l.awaitQuiet()
		})
		each(passResult{name, spent.cpu, stop(), liveHeap() - empty})
		if waiting := l.Report().InGrace; inGrace != (waiting > jobs/2) {
			b.Fatalf("after %s, %d objects are in grace", name, waiting)
		}
	}
	reload := func(fields string) func() {
		l.texts.config = scaleConfig(fields)
		cfg := l.texts.loadConfig()
		return func() { l.SetConfig(cfg) }
	}
	// Nothing can be claimed during a list, since no watch is open, or while deleting is stopped. Those rows have the wait for the lock.
	measure("the first list", l.awaitLock, false, l.list)
	measure("a re-list", l.awaitLock, false, func() {
		l.feed.Health(errors.New("cut"))
		l.list()
	})
	l.SetPause("benchmark", "stop")
	measure("a release with one object due", l.probe, false, func() {
		time.Sleep(20 * time.Millisecond) // The probe comes while deleting is stopped.
		l.SetPause("benchmark", "")
	})
	measure("a harmless reload", l.probe, false, reload("ttl: 29d"))
	measure("a reload that starts a grace", l.probe, true, reload("ttl: 1h"))
	measure("10 examinations and reports", l.probe, true, func() {
		for range 10 {
			l.Changes.Examine(l.Changes.logInForce(), l.Changes.Term())
			l.Report()
		}
	})
	measure("10 scrapes and backlogs", l.probe, true, func() {
		for range 10 {
			l.Snapshot()
			l.Backlog()
		}
	})
	measure("an approval", l.probe, false, func() { l.Changes.SetApproved(l.Judge().Hash()) })
	measure("the stop button", l.awaitLock, false, func() { l.SetPause("benchmark", "stop") })
	// All those objects are now due, so this is the lock again: one of them has its turn only when the pass comes to it.
	measure("its release", l.awaitLock, false, func() { l.SetPause("benchmark", "") })
	measure("an edit of the Namespace", l.probe, false, func() { l.setNamespace("ci", annotated("ttl", "30d")) })
	time.Sleep(2 * time.Second) // The namespace's rest ends.
	measure("one that starts a grace", l.probe, true, func() { l.setNamespace("ci", annotated("ttl", "1h")) })
	l.clock.ahead.Add(int64(l.Report().GraceEnds.Sub(l.clock.Now()) - time.Second))
	measure("the end of that grace", l.probeByTimer, false, func() { time.Sleep(2 * time.Second) })
	measure("a new term", l.awaitLock, false, func() {
		l.SetLeader(false)
		l.SetLeader(true)
	})
}

func (c *Changes) logInForce() *grace.ChangeLog {
	c.tracker.mu.Lock()
	defer c.tracker.mu.Unlock()
	return c.installation.ChangeLog
}

// BenchmarkPasses prints what each pass costs at 100,000 and 1,000,000 objects, and how long it holds up an object that is due.
// It takes some minutes with -benchtime=1x, and a tenth of that with -short, which has a tenth of the objects.
func BenchmarkPasses(b *testing.B) {
	jobs := 100_000
	if testing.Short() {
		jobs /= 10
	}
	for b.Loop() {
		few := map[string]passResult{}
		playPasses(b, jobs, func(small passResult) { few[small.name] = small })
		fmt.Printf("\n%-30s %23s %19s %14s\n", fmt.Sprint(jobs, " and ", 10*jobs), "CPU seconds, ratio", "live MB, ratio", "held up, ms")
		playPasses(b, 10*jobs, func(large passResult) {
			small := few[large.name]
			fmt.Printf("%-30s %8.3f %8.3f %5.1f %6.0f %6.0f %5.1f %7d %6d\n", small.name,
				small.cpu.Seconds(), large.cpu.Seconds(), float64(large.cpu)/float64(small.cpu),
				small.heap/1e6, large.heap/1e6, large.heap/small.heap, small.longest.Milliseconds(), large.longest.Milliseconds())
		})
	}
}

// BenchmarkBytesPerObject gives the live heap at 100,000 Jobs under a policy, counts and an archive rule.
func BenchmarkBytesPerObject(b *testing.B) {
	const jobs = 100_000
	for _, one := range []struct {
		name, ttl string
		saved     bool
	}{{"saved", "30d", true}, {"unsaved", "30d", false}, {"saved-and-due", "1h", true}, {"unsaved-and-due", "1h", false}} {
		b.Run(one.name, func(b *testing.B) {
			for b.Loop() {
				l := startLarge(b, scaleConfig("archive: true, ttl: "+one.ttl), jobs)
				empty := liveHeap()
				items := l.reduceAll()
				slimBytes := liveHeap() - empty - 16*jobs // The list itself goes.
				l.feed.Replace(items)
				l.feed.Health(nil)
				l.awaitQuiet()
				l.Changes.SetApproved(grace.ApprovalUpTo(time.Now()))
				l.awaitQuiet()
				for one.saved && l.Saves.AnyUnsaved() {
					l.Saves.Queue.Next().Finish(Result{Saved: true})
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(slimBytes/jobs, "slim-B/object")
				b.ReportMetric((liveHeap()-empty-slimBytes)/jobs, "tracker-B/object")
				b.ReportMetric(float64(l.feed.kind.foreground.entries.Len()), "to-delete")
				b.ReportMetric(float64(l.Saves.Queue.entries.Len()), "to-save")
				l.stop()
			}
		})
	}
}
