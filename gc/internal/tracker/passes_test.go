package tracker

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/gc/team"
)

// event is one thing that happens to a world. One that comes through the feed of Jobs cannot come in the middle of its list.
type event struct {
	name        string
	throughFeed bool
	happen      func(w *world)
}

func rulesFor(a, b string) string {
	return "rules: [{name: a, resources: [jobs], selector: app=a, " + a + "}, {name: b, resources: [jobs], " + b + "}]"
}

func randomEvent(random *rand.Rand, grace string) event {
	pick := func(among ...string) string { return among[random.IntN(len(among))] }
	input := func(text string, field func(*world) *string) event {
		return event{name: text, happen: func(w *world) {
			*field(w) = text
			w.apply()
		}}
	}
	lifetime := func() string {
		return pick("ttl: 30d", "ttl: 30m", "ttl: 30m, keepLast: 2", "ttl: 30m, keepLast: 4", "ttl: 30d, keepAtMost: 3")
	}
	job := fmt.Sprint("old", random.IntN(4))
	switch random.IntN(12) {
	case 0, 1, 2:
		return input(grace+rulesFor(lifetime(), lifetime()), func(w *world) *string { return &w.config })
	case 3: // This one has the Jobs listed again.
		return input(grace+rule(lifetime()), func(w *world) *string { return &w.config })
	case 4, 5:
		return input(pick("", annotated("ttl", "30m"), annotated("ttl", "30d")), func(w *world) *string { return &w.namespace })
	case 6:
		return input(pick("", teamRule(lifetime()), teamRule("selector: app=b, "+lifetime())), func(w *world) *string { return &w.policy })
	case 7:
		return input(pick("", cronJobWith("ttl", "30m"), cronJobWith("ttl", "30d")), func(w *world) *string { return &w.cronJob })
	case 8:
		return event{name: "a new term", happen: func(w *world) {
			w.tracker.SetLeader(false)
			w.tracker.SetLeader(true)
		}}
	case 9:
		return event{"a list that lacks " + job, true, func(w *world) {
			delete(w.jobs, job)
			w.listJobs()
		}}
	case 10:
		return event{"an edit of " + job, true, func(w *world) {
			if w.jobs[job] != nil {
				w.edit(job, func(job *batchv1.Job) { job.Finalizers = nil })
			}
		}}
	}
	return event{"the removal of " + job, true, func(w *world) {
		if w.jobs[job] != nil {
			w.feed.Delete(w.jobs[job])
			delete(w.jobs, job)
		}
	}}
}

// crowded starts a world in which nothing is due. A TTL of 30m makes its old Jobs long overdue, and its recent ones only just.
func crowded(t *testing.T, grace string) *world {
	w := newWorld(t, inputs{config: grace + rulesFor("ttl: 30d", "ttl: 30d"), cronJob: "metadata: {}"})
	w.start()
	w.after(2 * day)
	fields := []string{"metadata: {labels: {app: a}}", "metadata: {labels: {app: b}}", ofCronJob}
	for i := range 24 {
		w.add(fmt.Sprint("old", i), 3*day+time.Duration(i)*time.Minute, fields[i%3])
	}
	for i := range fields {
		w.add(fmt.Sprint("recent", i), 30*time.Minute+time.Second, fields[i])
	}
	w.after(0)
	return w
}

// dueNow are the Jobs that a new daemon would delete at once.
func (w *world) dueNow() []string {
	other := newWorld(w.t, w.inputs)
	other.clock, other.jobs = w.clock, maps.Clone(w.jobs)
	other.start()
	return other.deleted
}

// lags is true while an edit waits for its turn. A worker reads that afresh.
func (w *world) lags() bool {
	ns, store := &metav1.ObjectMeta{UID: "ci"}, w.tracker.teams
	w.decode(w.namespace, ns)
	w.tracker.mu.Lock()
	defer w.tracker.mu.Unlock()
	return store.Namespace("ci").Digest(nil, "") != team.SlimNamespace(ns).With(store.Rules("ci")).Digest(nil, "")
}

// interleave lets the events happen while the passes go an entry at a time, with examinations and workers in between.
// It calls happened after each event, and deleting before each deletion.
func (w *world) interleave(random *rand.Rand, events []event, happened func(), deleting func(name string)) {
	t, queue := w.tracker, w.feed.kind.foreground
	var inHand *Claim
	work := func() {
		if inHand != nil {
			name := inHand.Object.Name()
			if tracked, current := inHand.Confirm(inHand.Object); current && tracked.Wanted && w.jobs[name] != nil && !w.lags() {
				deleting(name)
				w.remove(name)
			}
			inHand.Finish(Result{})
			inHand = nil
		} else if queue.entries.Len() > 0 {
			e, _ := queue.entries.Get()
			inHand = queue.claim(e)
		}
	}
	listing := false
	step := func() {
		switch n := random.IntN(60); {
		case n == 0 && len(events) > 0 && (!listing || !events[0].throughFeed):
			next := events[0]
			events = events[1:]
			next.happen(w)
			happened()
		case n == 1 && !listing && (w.feed.Retired() || !w.feed.synced):
			w.listJobs()
		case n == 2 && !listing:
			w.relabel()
		case n < 6:
			elapse(time.Second)
		case n < 16:
			w.examine()
		case n < 26 && !listing:
			work()
		default:
			t.wake()
		}
	}
	t.slice, t.betweenSlices = 1, func() {
		if !listing {
			listing = true
			step()
			listing = false
		}
	}
	for tail := 400; len(events) > 0 || tail > 0; tail-- {
		if len(events) > 0 {
			tail = 400
		}
		step()
	}
	for t.betweenSlices = func() {}; inHand != nil; {
		work()
	}
	elapse(LongestBackOff)
	w.run(0)
}

func playEvents(t *testing.T, grace string, play func(t *testing.T, random *rand.Rand, events []event)) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 30))
		var events []event
		for range 1 + random.IntN(6) {
			events = append(events, randomEvent(random, grace))
		}
		synctest.Test(t, func(t *testing.T) {
			defer func() {
				for i := 0; t.Failed() && i < len(events); i++ {
					t.Logf("seed %d, event %d: %q", seed, i, events[i].name)
				}
			}()
			play(t, random, events)
		})
	}
}

func (w *world) wantVerdictsShown() {
	w.t.Helper()
	counted := 0
	for _, count := range w.tracker.Snapshot().Resources[0].Objects {
		counted += count
	}
	if counted != len(w.jobs) {
		w.t.Fatalf("the gauges count %d of %d Jobs", counted, len(w.jobs))
	}
	for _, e := range w.tracker.index.byUID.All() {
		if v := w.tracker.verdict(e); e.shownAs.unpacked() != (gaugeClass{v.State, v.Reason, v.Grace}) {
			w.t.Fatalf("%s shows as %v, but its verdict is %+v", e.object.Name(), e.shownAs.unpacked(), v)
		}
	}
}

func TestInterruptedPassesHoldUpWhatWholeOnesDo(t *testing.T) {
	playEvents(t, "", func(t *testing.T, random *rand.Rand, events []event) {
		whole, sliced := crowded(t, ""), crowded(t, "")
		for _, one := range events {
			one.happen(whole)
			whole.run(0)
		}
		sliced.interleave(random, events, func() {}, func(string) {})
		sliced.wantVerdictsShown()
		if got, want := sliced.inGrace().Objects, whole.inGrace().Objects; got != want {
			t.Errorf("%d are in grace, want %d", got, want)
		}
		for _, d := range []time.Duration{0, almostADay, time.Minute} {
			whole.run(d)
			sliced.after(d, whole.deleted...)
			whole.deleted = nil
		}
	})
}

// With no grace, only the ranks stand between a pass and a wrong deletion.
func TestInterruptedPassesDeleteByNoHalfBuiltGroup(t *testing.T) {
	const off = "grace: 0, "
	playEvents(t, off, func(t *testing.T, random *rand.Rand, events []event) {
		w := crowded(t, off)
		var due []string
		w.interleave(random, events, func() { due = w.dueNow() }, func(name string) {
			if !slices.Contains(due, name) {
				t.Errorf("it deletes %s, which is not due", name)
			}
		})
		if left := w.dueNow(); len(left) > 0 {
			t.Errorf("it left %v", left)
		}
		w.wantVerdictsShown()
	})
}

func TestAClaimIsNotConfirmedByAnOldRank(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := crowded(t, "grace: 0, ")
		w.config = "grace: 0, " + rulesFor("ttl: 30m, keepLast: 1", "ttl: 30d")
		w.apply()
		w.tracker.settle()
		claim := w.feed.kind.foreground.Next()
		w.config = "grace: 0, " + rulesFor("ttl: 30m, keepLast: 99", "ttl: 30d")
		w.apply()
		if tracked, current := claim.Confirm(claim.Object); current && tracked.Wanted {
			t.Errorf("%s is to be deleted", claim.Object.Name())
		}
	})
}

// The change has been examined without the Jobs, and only the old one shows that it needs a wait.
func TestALateListDeletesNothingBeforeItsPassHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := settled(t, inputs{config: rule("ttl: 30d")}, "")
		w.stop()
		w.config, w.jobsUnreadable = rule("ttl: 30m"), true
		w.start()
		w.after(time.Hour)
		w.stop()
		for i := range 100 {
			w.add(fmt.Sprint("recent", i), 30*time.Minute, "")
		}
		w.tracker, w.jobsUnreadable = w.feed.tracker, false
		w.listJobs()
		for w.tracker.slice = 1; w.tracker.wake() == 0; {
			if got := claimAll(w.feed.kind.foreground); len(got) > 0 {
				t.Fatalf("claimed %v", got)
			}
		}
		w.after(time.Hour)
	})
}

func TestAHarmlessEditLetsABacklogGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := settled(t, inputs{config: rule("ttl: 4d")}, "")
		w.tracker.SetPause("test", "so that there is a backlog")
		w.after(2 * day)
		w.tracker.SetPause("test", "")
		w.cronJob = cronJobWith("ttl", "1d")
		w.after(0, "old")
	})
}

func TestAPassHoldsUpNobodyElse(t *testing.T) {
	inBubbles(t, map[string]func(*testing.T){
		"an object with its own TTL goes in the middle of a reload": func(t *testing.T) {
			w := crowded(t, "")
			w.tracker.slice, w.config = 1, rulesFor("ttl: 30m, keepLast: 1", "ttl: 30m")
			w.apply()
			w.tracker.wake()
			w.add("own", time.Hour, "metadata: {"+annotated("ttl", "1m")+"}")
			if got := claimAll(w.feed.kind.foreground); !slices.Equal(got, []string{"own"}) || w.tracker.passes.Idle() {
				t.Errorf("claimed %v", got)
			}
		},
		"the stop button reviews only what it holds up": func(t *testing.T) {
			w := crowded(t, "")
			w.tracker.SetPause("test", "stop")
			w.add("own", time.Hour, "metadata: {"+annotated("ttl", "1m")+"}")
			w.after(0)
			before := w.tracker.reviews
			w.tracker.SetPause("test", "")
			if w.tracker.settle(); w.tracker.reviews != before+1 {
				t.Errorf("it took %d reviews", w.tracker.reviews-before)
			}
			w.after(0, "own")
		},
		"another namespace's change is examined": func(t *testing.T) {
			w := crowded(t, "")
			w.tracker.slice, w.namespace = 1, annotated("ttl", "30m")
			w.apply()
			other := &metav1.ObjectMeta{Name: "other", UID: "other"}
			w.decode(annotated("ttl", "1h"), other)
			w.tracker.Teams.SetNamespace("other", team.SlimNamespace(other))
			for range 10 {
				w.tracker.wake()
			}
			w.examine()
			for name, want := range map[string]bool{"ci": true, "other": false} {
				if got := w.tracker.judge.Grace.HasUnexaminedChange(w.tracker.teams.Namespace(name)); got != want {
					t.Errorf("%s has an unexamined change: %t", name, got)
				}
			}
		},
		"what falls due during a slow pass starts no wait": func(t *testing.T) {
			w := crowded(t, "")
			w.config = rulesFor("ttl: 3d30m, keepLast: 1", "ttl: 30d")
			w.apply()
			w.clock.Step(10 * time.Minute)
			w.after(0, "old21")
		},
	})
}

func TestNoPodGoesBeforeAPassHasFoundThatItsRunNeedsARecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const selective = "grace: 0, rules: [{resources: [jobs], namespaceSelector: saved, archive: true}, " +
			"{resources: [jobs], ttl: 30d, podTTL: 4d}]"
		w := withAPod(t, inputs{config: selective, archive: true}, "")
		w.tracker.SetPause("test", "so that the Pod is due")
		w.after(2 * day)
		w.tracker.SetPause("test", "")
		w.tracker.settle()
		w.namespace = "labels: {saved: x}"
		w.apply()
		pods := w.podFeed.kind
		if queued := pods.foreground.entries.Len() + pods.background.entries.Len(); queued != 1 {
			t.Fatalf("%d Pods are queued", queued)
		}
		if got := append(claimAll(pods.foreground), claimAll(pods.background)...); len(got) > 0 {
			t.Errorf("claimed %v", got)
		}
	})
}
