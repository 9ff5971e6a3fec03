//go:build unix

package tracker

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/internal/events"
	"github.com/ttlgc/ttlgc/gc/internal/teams"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/informers"
	"github.com/ttlgc/ttlgc/metrics"
)

// skippingClock is the real one, but can be put forward.
type skippingClock struct {
	clock.RealClock
	ahead atomic.Int64
}

func (c *skippingClock) Now() time.Time                  { return time.Now().Add(time.Duration(c.ahead.Load())) }
func (c *skippingClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// live is a leading tracker whose loops run as in the daemon, with no workers. It has the Namespaces ci and team-0 to team-99.
type live struct {
	*Tracker
	texts              *world // only decodes
	clock              *skippingClock
	feed               *Feed
	policies, cronJobs *teams.Feed
	started            time.Time
	stop               func()

	jobs  int
	jobAt func(i int) *batchv1.Job
}

func startLive(t testing.TB, config string, jobs int, jobAt func(l *live, i int) *batchv1.Job) *live {
	l := &live{texts: newWorld(t, inputs{config: config}), clock: &skippingClock{}, started: time.Now(), jobs: jobs}
	l.jobAt = func(i int) *batchv1.Job { return jobAt(l, i) }
	registry, log := metrics.New("", false), zap.NewNop()
	l.Tracker = New(Options{
		Config: l.texts.loadConfig(), Archive: true, Clock: l.clock, Logger: log, Metrics: registry,
		Events: events.NewSender(nil, l.clock, log),
	})
	l.SetLeader(true)
	l.setNamespace("ci", "")
	for i := range 100 {
		l.setNamespace(fmt.Sprint("team-", i), "")
	}
	l.Teams.SetNamespacesRead()
	l.NewVolumeFeed("").Health(nil)
	l.policies = l.Teams.Follow(team.Source{}, informers.Resource{Kind: "RetentionPolicy"}, []string{""})[0]
	cronJobs := team.Source{Scheduler: kinds.SchedulerNamed("cronjob")}
	l.cronJobs = l.Teams.Follow(cronJobs, informers.Resource{Kind: "CronJob"}, []string{""})[0]
	l.policies.Replace(nil)
	l.cronJobs.Replace(nil)
	l.Teams.SetDiscovered()
	kind := l.AddKind("jobs.batch", registry.AddResource("jobs.batch", metrics.Vocabulary{}))
	l.feed = kind.NewFeeds(l.Judge().Kinds().Of("jobs.batch")[0], informers.Resource{}, []string{""})[0]
	kind.api.Version = "v1"

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { l.Run(ctx) })
	running.Go(func() { l.runReports(ctx) })
	running.Go(func() { l.Teams.WriteStatuses(ctx, func(teams.StatusPatch) error { return nil }) })
	running.Go(func() {
		l.Labels.Run(ctx, func(_ context.Context, query informers.Query, each func(metav1.Object)) error {
			for i := range l.jobs {
				if job := l.jobAt(i); job.Namespace == query.Namespace {
					each(job)
				}
			}
			return nil
		})
	})
	l.stop = func() {
		cancel()
		running.Wait()
	}
	return l
}

func (l *live) runReports(ctx context.Context) {
	for log := (&grace.ChangeLog{}); ctx.Err() == nil; {
		var examined bool
		if log, examined = l.Changes.Examine(log, l.Changes.Term()); examined {
			l.Changes.Announce(l.Report().Waits, l.Changes.Term())
		}
		select {
		case <-ctx.Done():
		case <-l.Changes.Pending():
		case <-time.After(time.Second):
		}
	}
}

func (l *live) setNamespace(name, text string) {
	ns := &metav1.ObjectMeta{Name: name, UID: types.UID(name)}
	l.texts.decode(text, ns)
	l.Teams.SetNamespace(name, team.SlimNamespace(ns))
}

// job finished some time before the start. Its strings are as long as a cluster's.
func (l *live) job(namespace string, i int, ago time.Duration) *batchv1.Job {
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: fmt.Sprintf("nightly-build-%08d", i), UID: types.UID(fmt.Sprintf("%036d", i)),
			ResourceVersion: "12345678",
		},
		Status: batchv1.JobStatus{Conditions: []batchv1.JobCondition{
			{Type: batchv1.JobComplete, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(l.started.Add(-ago))},
		}},
	}
}

func (l *live) reduceAll() []Listed {
	items := make([]Listed, l.jobs)
	for i := range items {
		items[i], _ = l.feed.Slim(l.jobAt(i))
	}
	return items
}

func (l *live) list() {
	l.feed.Replace(l.reduceAll())
	l.feed.Health(nil)
	l.awaitQuiet()
}

// awaitQuiet returns once all that is in force has been judged and examined.
func (l *live) awaitQuiet() {
	quiet := func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.passes.Idle() && l.Changes.unchanged && l.Labels.lacking.Len() == 0 && l.delay.UntilNext(l.clock.Now(), time.Second) > 0
	}
	for !quiet() {
		time.Sleep(2 * time.Millisecond)
	}
}

// cost is what the whole process has spent.
type cost struct {
	cpu                time.Duration
	reviews, allocated int
}

func (l *live) costOf(do func()) cost {
	sofar := func() cost {
		var usage syscall.Rusage
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			l.texts.t.Fatal(err)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		return cost{time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), l.reviews, int(memory.TotalAlloc)}
	}
	before := sofar()
	do()
	after := sofar()
	return cost{after.cpu - before.cpu, after.reviews - before.reviews, after.allocated - before.allocated}
}

// burst makes that many edits in the namespace ci, one by one with a pause between. Each gives its own runs a TTL.
type burst func(t testing.TB, edits int, ttl string, pause time.Duration) cost

const runsPerCronJob, runsPerPolicy = 5, 20

func (l *live) costOfEdits(f *teams.Feed, edits []metav1.Object, pause time.Duration) cost {
	defer l.stop()
	l.list()
	time.Sleep(2 * time.Second) // The namespace's rest ends.
	runtime.GC()
	return l.costOf(func() {
		for _, edit := range edits {
			f.Update(edit)
			time.Sleep(pause)
		}
		time.Sleep(2 * time.Second)
		l.awaitQuiet()
	})
}

func annotateCronJobs(t testing.TB, count int, ttl string, pause time.Duration) cost {
	l := startLive(t, rule("ttl: 90d"), count*runsPerCronJob, func(l *live, i int) *batchv1.Job {
		job, name := l.job("ci", i, day), fmt.Sprint("cron-", i%count)
		job.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: "batch/v1", Kind: "CronJob", Name: name, UID: types.UID(name), Controller: new(true)},
		}
		return job
	})
	var edits []metav1.Object
	for i := range count {
		l.cronJobs.Update(l.texts.object(fmt.Sprint("cron-", i), "metadata: {}"))
		edits = append(edits, l.texts.object(fmt.Sprint("cron-", i), cronJobWith("ttl", ttl)))
	}
	return l.costOfEdits(l.cronJobs, edits, pause)
}

func addPolicies(t testing.TB, count int, ttl string, pause time.Duration) cost {
	l := startLive(t, rule("ttl: 90d"), count*runsPerPolicy, func(l *live, i int) *batchv1.Job {
		job := l.job("ci", i, day)
		job.Labels = map[string]string{"app": fmt.Sprint("app-", i%count)}
		return job
	})
	var edits []metav1.Object
	for i := range count {
		spec := teamRule(fmt.Sprintf("selector: app=app-%d, ttl: %s, keepLast: 1", i, ttl))
		edits = append(edits, l.texts.object(fmt.Sprint("policy-", i), spec))
	}
	return l.costOfEdits(l.policies, edits, pause)
}

var bursts = []struct {
	name string
	few  int
	play burst
	ttl  string
}{
	{"CronJobs", 80, annotateCronJobs, "30d"},
	{"CronJobsMadeOverdue", 80, annotateCronJobs, "1h"},
	{"Policies", 10, addPolicies, "30d"},
	{"PoliciesMadeOverdue", 10, addPolicies, "1h"},
}

// editPause is about what one client takes for a patch.
const editPause = 10 * time.Millisecond

func TestTenTimesTheEditsCostAtMostFifteenTimesAsMuch(t *testing.T) {
	for _, one := range bursts {
		t.Run(one.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				few, many := one.play(t, one.few, one.ttl, editPause), one.play(t, 10*one.few, one.ttl, editPause)
				if few.reviews == 0 || many.reviews > 15*few.reviews || many.allocated > 15*few.allocated {
					t.Errorf("a few cost %+v, and ten times as many %+v", few, many)
				}
			})
		})
	}
}

func TestAnnotatingACronJobReviewsOnlyItsRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if spent := annotateCronJobs(t, 40, "30d", time.Minute); spent.reviews != 40*runsPerCronJob {
			t.Errorf("%d runs had %d reviews", 40*runsPerCronJob, spent.reviews)
		}
	})
}

// BenchmarkEdits takes about a minute with -benchtime=1x, nearly all of it in the pauses.
func BenchmarkEdits(b *testing.B) {
	for _, one := range bursts {
		b.Run(one.name, func(b *testing.B) {
			var few, many time.Duration
			for b.Loop() {
				few, many = few+one.play(b, one.few, one.ttl, editPause).cpu, many+one.play(b, 10*one.few, one.ttl, editPause).cpu
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(few.Seconds()*1000/float64(b.N), "few-cpu-ms")
			b.ReportMetric(many.Seconds()*1000/float64(b.N), "many-cpu-ms")
			b.ReportMetric(float64(many)/float64(few), "times")
		})
	}
}
