package tracker

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"go.uber.org/zap"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/internal/events"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
	"github.com/ttlgc/ttlgc/metrics"
)

// rig is a tracker on a fake clock, fed by hand. The tracker never calls the API.
type rig struct {
	*Tracker
	clock   *testingclock.FakeClock
	feed    *Feed
	volumes *VolumeFeed
	count   int
}

// inRig runs a test in synctest's bubble, where back-offs take no time.
func inRig(t *testing.T, body string, test func(*testing.T, *rig)) {
	t.Helper()
	cfg, err := config.Load([]byte("apiVersion: ttlgc.dev/v1\nkind: Config\ngrace: 0\n" + body))
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		r, registry, log := &rig{clock: testingclock.NewFakeClock(time.Unix(1e9, 0))}, metrics.New("", false), zap.NewNop()
		r.Tracker = New(Options{Config: cfg, Archive: true, Clock: r.clock, Logger: log, Metrics: registry,
			Events: events.NewSender(nil, r.clock, log)})
		jobs := r.AddKind("jobs.batch", registry.AddResource("jobs.batch", metrics.Vocabulary{}))
		r.feed = jobs.NewFeeds(cfg.Kinds()[0], informers.Resource{}, []string{""})[0]
		jobs.api.Version = "v1"
		r.volumes = r.NewVolumeFeed("")
		r.volumes.Health(nil)
		r.SetLeader(true)
		r.Teams.SetNamespace("ns", team.SlimNamespace(&metav1.ObjectMeta{Name: "ns"}))
		r.feed.Replace(nil)
		r.feed.Health(nil)
		r.settle()
		r.Changes.Examine(&grace.ChangeLog{}, r.Changes.term)
		elapse(2 * time.Second)
		test(t, r)
	})
}

func (r *rig) job(name string, finishedAgo time.Duration, annotations map[string]string) *batchv1.Job {
	r.count++
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name),
			ResourceVersion: fmt.Sprint(r.count), Annotations: annotations},
		Status: batchv1.JobStatus{Conditions: []batchv1.JobCondition{
			{Type: batchv1.JobComplete, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(r.clock.Now().Add(-finishedAgo))},
		}},
	}
}

// elapse lets simulated time pass, and waits for the timers that fire at its very end, which would otherwise race with the test.
func elapse(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// claimed advances both clocks, and names what workers would then set out to delete.
func (r *rig) claimed(after time.Duration) []string {
	r.clock.Step(after)
	elapse(max(0, after))
	r.settle()
	return r.drain(r.feed.kind.foreground)
}

func (r *rig) drain(queue *Queue) []string {
	r.settle()
	return claimAll(queue)
}

// claimAll claims all that is queued, and never finishes a claim, so that each object comes only once.
func claimAll(queue *Queue) (names []string) {
	for queue.entries.Len() > 0 {
		e, _ := queue.entries.Get()
		if queue.claim(e) != nil {
			names = append(names, e.object.Name())
			queue.entries.Done(e)
		}
	}
	return names
}

func (r *rig) expect(t *testing.T, after time.Duration, want ...string) {
	t.Helper()
	if got := r.claimed(after); !slices.Equal(got, want) {
		t.Fatalf("claimed %v, want %v", got, want)
	}
}

func withTTL(value string) map[string]string { return map[string]string{marks.TTLAnnotation: value} }

func TestEditsMoveDeadlines(t *testing.T) {
	inRig(t, "", func(t *testing.T, r *rig) {
		for _, name := range []string{"kept", "shortened", "extended", "cancelled", "deleted"} {
			r.feed.Update(r.job(name, 0, withTTL("1h")))
		}
		r.feed.Update(r.job("shortened", 0, withTTL("1m")))
		r.feed.Update(r.job("extended", 0, withTTL("2h")))
		r.feed.Update(r.job("cancelled", 0, nil))
		r.feed.Delete(r.job("deleted", 0, nil))
		if r.delay.Len() != 3 {
			t.Errorf("%d entries wait, want 3", r.delay.Len())
		}
		r.expect(t, time.Minute-time.Millisecond)
		r.expect(t, time.Millisecond, "shortened")
		r.expect(t, 59*time.Minute, "kept")
		r.expect(t, time.Hour, "extended")
	})
}

func TestABacklogWaitsForItsReplicaAndGoesOldestFirst(t *testing.T) {
	inRig(t, "", func(t *testing.T, r *rig) {
		r.SetLeader(false)
		for i, name := range []string{"new", "middle", "old"} {
			r.feed.Update(r.job(name, time.Duration(i)*time.Hour, withTTL("0")))
		}
		r.expect(t, time.Second)
		r.SetPause("test", "why not")
		r.SetLeader(true)
		r.expect(t, time.Second)
		r.SetPause("test", "")
		r.expect(t, 0, "old", "middle", "new")
	})
}

func TestWhatIsNoLongerDueLeavesTheQueue(t *testing.T) {
	inRig(t, "", func(t *testing.T, r *rig) {
		for _, name := range []string{"due", "extended", "cancelled", "deleted"} {
			r.feed.Update(r.job(name, 0, withTTL("0")))
		}
		r.settle()
		r.feed.Update(r.job("extended", 0, withTTL("1h")))
		r.feed.Update(r.job("cancelled", 0, nil))
		r.feed.Delete(r.job("deleted", 0, nil))
		if depth := r.feed.kind.foreground.entries.Len(); depth != 1 {
			t.Errorf("%d entries are queued, want 1", depth)
		}
		r.expect(t, 0, "due")
		r.expect(t, time.Hour, "extended")
	})
}

func TestGroupsWaitForTheirWatch(t *testing.T) {
	inRig(t, "rules: [{resources: [jobs], ttl: 5m, keepLast: 1}]", func(t *testing.T, r *rig) {
		r.feed.Update(r.job("newest", time.Hour, nil))
		r.feed.Update(r.job("older", 2*time.Hour, nil))
		r.feed.Update(r.job("ungrouped", time.Hour, withTTL("0")))
		r.feed.Health(errors.New("cut"))
		r.expect(t, 0)
		r.feed.Health(nil)
		r.expect(t, 0, "ungrouped")
		r.expect(t, time.Minute, "older")
	})
}

func TestAListReusesUnchangedObjects(t *testing.T) {
	inRig(t, "", func(t *testing.T, r *rig) {
		job := r.job("a", 0, nil)
		r.feed.Update(job)
		if item, _ := r.feed.Slim(job); item.object != r.feed.kind.find("ns", "a").object {
			t.Error("an unchanged object was reduced again")
		}
		if size := unsafe.Sizeof(entry{}); size > 64 {
			t.Errorf("an entry is %d bytes, and so in a larger size class than the sizing rule assumes", size)
		}
	})
}

// Single events must leave every entry as taking all verdicts afresh would.
func TestEventsAgreeWithAFullRefresh(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	inRig(t, "rules: [{resources: [jobs], ttl: 5m, keepLast: 3, keepAtMost: 5}]", func(t *testing.T, r *rig) {
		live := map[string]*batchv1.Job{}
		for step := range 3000 {
			annotations := []map[string]string{nil, nil, nil, withTTL("3m"), {marks.HoldAnnotation: ""}}[random.IntN(5)]
			job := r.job(fmt.Sprint(random.IntN(12)), time.Duration(random.IntN(600))*time.Second, annotations)
			job.UID += types.UID(fmt.Sprint("-", random.IntN(2)))
			switch random.IntN(10) {
			case 0, 1:
				delete(live, job.Name)
				r.feed.Delete(job)
			case 2:
				r.claimed(20 * time.Second)
			case 3: // a list, which shows a deletion that the watch missed
				delete(live, job.Name)
				var objects []Listed
				for _, job := range live {
					object, _ := r.feed.Slim(job)
					objects = append(objects, object)
				}
				r.feed.Replace(objects)
			default:
				live[job.Name] = job
				r.feed.Update(job)
			}
			spared, grouped := 0, 0
			for name := range live {
				e := r.feed.kind.find("ns", name)
				if v := r.verdict(e); e.shownAs.unpacked() != (gaugeClass{v.State, v.Reason, v.Grace}) {
					t.Fatalf("step %d: %s shows as %v, but its verdict is %+v", step, name, e.shownAs.unpacked(), v)
				}
				if e.rank().Newest {
					spared++
				}
				if live[name].Annotations[marks.TTLAnnotation] == "" {
					grouped++
				}
			}
			if spared != min(3, grouped) {
				t.Fatalf("step %d: %d of %d are spared", step, spared, grouped)
			}
		}
		r.feed.Replace(nil)
		if r.delay.Len()+len(r.feed.kind.partitions) != 0 {
			t.Errorf("%d entries wait and %d partitions remain with no object left", r.delay.Len(), len(r.feed.kind.partitions))
		}
	})
}

func TestPatchesParkTheSoonestFirstAndRestoreLast(t *testing.T) {
	inRig(t, "", func(t *testing.T, r *rig) {
		r.feed.Update(r.job("restored", 0, map[string]string{marks.ParkedTTLAnnotation: "1"}))
		for name, seconds := range map[string]int32{"last": 9000, "first": 3601, "running": 60, "third": 7200} {
			job := r.job(name, time.Hour, map[string]string{marks.HoldAnnotation: ""})
			job.Spec.TTLSecondsAfterFinished = &seconds
			if name == "running" {
				job.Status.Conditions = nil
			}
			r.feed.Update(job)
		}
		if got, want := r.drain(r.Patches), []string{"first", "running", "third", "last", "restored"}; !slices.Equal(got, want) {
			t.Errorf("claimed %v, want %v", got, want)
		}
	})
}

func ownedBy(owner string, job *batchv1.Job) *batchv1.Job {
	job.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: owner, UID: types.UID(owner)}}
	return job
}

func TestAnOwnerWaitsForEveryKindToBeListed(t *testing.T) {
	inRig(t, "", func(t *testing.T, r *rig) {
		pods := r.AddKind("pods", r.options.Metrics.AddResource("pods", metrics.Vocabulary{}))
		feed := pods.NewFeeds(r.judge.Kinds().Of("pods")[0], informers.Resource{}, []string{""})[0]
		r.feed.Update(r.job("owner", 0, withTTL("0")))
		r.expect(t, time.Hour)
		feed.Replace(nil)
		feed.Health(nil)
		r.expect(t, 0, "owner")
	})
}

// Whatever happens to children and claims, their owners must stand as taking all verdicts afresh would leave them.
func TestOwnersFollowTheirDependents(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	name := func() string { return fmt.Sprint(random.IntN(7)) }
	inRig(t, "rules: [{resources: [jobs], ttl: 5m}]", func(t *testing.T, r *rig) {
		seen := map[verdict.Reason]bool{}
		for step := range 3000 {
			job := r.job(name(), time.Hour, []map[string]string{nil, nil, nil, {marks.HoldAnnotation: ""}}[random.IntN(4)])
			if random.IntN(3) > 0 {
				ownedBy(name(), job)
			}
			switch random.IntN(8) {
			case 0:
				r.feed.Delete(job)
			case 1:
				r.volumes.Update(job) // only its metadata is read
			case 2:
				r.volumes.Delete(job)
			case 3:
				job.Status.Conditions = nil
				fallthrough
			default:
				r.feed.Update(job)
			}
			r.settle()
			for _, e := range r.index.byUID.All() {
				v, shown := r.verdict(e), e.shownAs.unpacked()
				if seen[v.Reason] = true; shown.state != v.State || shown.reason != v.Reason {
					t.Fatalf("step %d: %s shows as %v, but its verdict is %+v", step, e.object.Name(), shown, v)
				}
			}
		}
		r.feed.Replace(nil)
		r.volumes.Replace(nil)
		left := r.index.byUID.Len() + len(r.index.childrenOf) + len(r.index.volumesOf)
		if left != 0 || !seen[verdict.ReasonDescendant] || !seen[verdict.ReasonVolumes] {
			t.Errorf("%d index entries remain; reasons %v", left, seen)
		}
	})
}

func TestTheWatchEventOfADeletionProvesAGroup(t *testing.T) {
	inRig(t, "rules: [{resources: [jobs], keepAtMost: 1}]", func(t *testing.T, r *rig) {
		oldest := r.job("oldest", 3*time.Hour, nil)
		for _, job := range []*batchv1.Job{oldest, r.job("older", 2*time.Hour, nil), r.job("newest", time.Hour, nil)} {
			r.feed.Update(job)
		}
		first, second := r.feed.kind.foreground.Next(), r.feed.kind.foreground.Next()
		expect := func(when string, want int) {
			if got := len(second.UnprovenGroups(time.Second)); got != want {
				t.Errorf("%s: %d groups are to be read, want %d", when, got, want)
			}
		}
		first.Deleting(time.Now(), r.clock.Now())
		expect("before the event", 1)
		r.feed.Delete(oldest)
		expect("after it", 0)
		elapse(time.Second)
		expect("a second later", 1)
	})
}
