package teams

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/ttlgc/ttlgc/gc/internal/events"
	"github.com/ttlgc/ttlgc/gc/internal/fixtures"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/team/teamapi"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// rig is a Store with the Namespaces ci and other, whose policies and CronJobs have been listed.
// It stands in for the tracker, and notes the reviews that it is asked for.
type rig struct {
	*Store
	t                  *testing.T
	mu                 sync.Mutex
	judge              *verdict.Judge
	policies, cronJobs *Feed
	leader             bool
	judging            bool
	objects            int
	reviews            []string
}

func (r *rig) Judge() *verdict.Judge { return r.judge }
func (r *rig) Leader() bool          { return r.leader }
func (r *rig) DryRun() bool          { return false }
func (r *rig) InputsChanged()        {}

func (r *rig) ReviewNamespace(name string) {
	r.reviews = append(r.reviews, name)
}

func (r *rig) ReviewRuns(_ string, schedulers []team.SchedulerRef, defaultsChanged bool) {
	for _, scheduler := range schedulers {
		r.reviews = append(r.reviews, map[bool]string{false: "runs of ", true: "defaults of "}[defaultsChanged]+scheduler.Name)
	}
}

func (r *rig) Judging(string) bool { return r.judging }
func (r *rig) Objects(string) int  { return r.objects }

func newRig(t *testing.T) *rig {
	r, log := &rig{t: t, judge: fixtures.Judge(t, "")}, zap.NewNop()
	r.Store = NewStore(Options{
		Tracker: r, Lock: &r.mu, Clock: clock.RealClock{}, Logger: log, Events: events.NewSender(nil, clock.RealClock{}, log),
	})
	for _, name := range []string{"ci", "other"} {
		r.Inputs().SetNamespace(name, team.SlimNamespace(&metav1.ObjectMeta{}))
	}
	r.policies, r.cronJobs = r.follow(team.Source{}, "v1"), r.follow(team.Source{Scheduler: kinds.SchedulerNamed("cronjob")}, "v1")
	r.policies.Replace(nil)
	r.cronJobs.Replace(nil)
	r.reviews = nil
	return r
}

func (r *rig) follow(source team.Source, version string) *Feed {
	api := teamapi.Expected(source)
	api.Version = version
	return r.Inputs().Follow(source, api, []string{""})[0]
}

func (r *rig) policy(name string) metav1.Object {
	return fixtures.Decode(r.t, "kind: RetentionPolicy, spec: {rules: [{resources: [jobs], ttl: 1h}]}", "name: "+name)
}

// reviewed wants exactly those reviews since the last call, in any order.
func (r *rig) reviewed(want ...string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.Sort(r.reviews); !slices.Equal(slices.Compact(r.reviews), want) {
		r.t.Fatalf("reviewed %q, want %q", r.reviews, want)
	}
	r.reviews = nil
}

// inForce wants verdicts in ci to rest on those policies, and on the doubt of those resources.
func (r *rig) inForce(want string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	var got []string
	rules := r.Namespace("ci").Rules
	for _, p := range rules.Policies() {
		got = append(got, p.Name)
	}
	if len(rules.Unread) > 0 {
		got = append(got, "doubt")
	}
	if strings.Join(got, " ") != want {
		r.t.Fatalf("in force: %q, want %q", got, want)
	}
}

func inRigs(t *testing.T, plays map[string]func(*rig)) {
	for name, play := range plays {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { play(newRig(t)) }) })
	}
}

func TestAChangeReviewsOnlyWhatItCanTouch(t *testing.T) {
	inRigs(t, map[string]func(*rig){
		"a policy reviews its namespace": func(r *rig) {
			r.policies.Update(r.policy("a"))
			r.reviewed("ci")
			r.policies.Update(r.policy("a"))
			r.reviewed()
			r.policies.Delete(r.policy("a"))
			r.reviewed("ci")
			if len(r.rules) != 0 {
				r.t.Errorf("%d namespaces still have rules", len(r.rules))
			}
		},
		"a list drops what it lacks": func(r *rig) {
			r.policies.Update(r.policy("a"))
			r.policies.Replace(nil)
			r.inForce("")
			r.reviewed("ci")
		},
		"a scheduler reviews only its runs": func(r *rig) {
			r.cronJobs.Update(fixtures.Decode(r.t, "kind: CronJob, status: {active: [{uid: x}]}", "name: nightly"))
			r.reviewed("runs of nightly")
			r.cronJobs.Update(fixtures.Decode(r.t, "kind: CronJob", "name: nightly, annotations: {ttlgc.dev/ttl: 1h}"))
			r.reviewed("defaults of nightly")
		},
		"a list that changes a scheduler reviews its namespace": func(r *rig) {
			listed, _ := r.cronJobs.Slim(fixtures.Decode(r.t, "kind: CronJob", "name: nightly"))
			r.cronJobs.Replace([]team.Item{listed})
			r.reviewed("ci")
			r.cronJobs.Replace([]team.Item{listed})
			r.reviewed()
		},
		"a Namespace that comes late finds its policies": func(r *rig) {
			r.Inputs().ForgetNamespace("ci")
			r.policies.Update(r.policy("a"))
			r.Inputs().SetNamespace("ci", team.SlimNamespace(&metav1.ObjectMeta{}))
			r.inForce("a")
		},
		"a large namespace takes a burst in one step": func(r *rig) {
			r.objects = 1000
			for _, name := range []string{"a", "b", "c"} {
				r.policies.Update(r.policy(name))
			}
			r.inForce("a")
			time.Sleep(time.Minute)
			r.inForce("a b c")
		},
		"edits wait while the last change is being judged, but a list does not": func(r *rig) {
			r.judging = true
			r.policies.Update(r.policy("a"))
			time.Sleep(time.Minute)
			r.inForce("")
			listed, _ := r.policies.Slim(r.policy("b"))
			r.policies.Replace([]team.Item{listed})
			r.inForce("b")
			r.policies.Update(r.policy("c"))
			r.mu.Lock()
			r.judging = false
			r.mu.Unlock()
			time.Sleep(time.Minute)
			r.inForce("b c")
		},
		"only the leader queues a status": func(r *rig) {
			r.policies.Update(r.policy("a"))
			onStandby := r.Notices.staleStatuses.Len()
			r.leader = true
			if r.Notices.Report("ci"); onStandby != 0 || r.Notices.staleStatuses.Len() != 1 {
				r.t.Errorf("%d were queued on standby, and %d now", onStandby, r.Notices.staleStatuses.Len())
			}
		},
	})
}

func TestWhenASourceIsInDoubt(t *testing.T) {
	down := errors.New("down")
	inRigs(t, map[string]func(*rig){
		"from the second failure until the watch is back": func(r *rig) {
			r.policies.Update(r.policy("a"))
			r.policies.Health(down)
			r.inForce("a")
			r.reviewed("ci")
			r.policies.Health(down)
			r.inForce("a doubt")
			r.reviewed("ci", "other")
			if len(r.Unread()) != 1 {
				r.t.Errorf("it reports %v", r.Unread())
			}
			r.policies.Health(nil)
			r.inForce("a")
		},
		"until a new version is listed, whatever the old feed says": func(r *rig) {
			next := r.follow(team.Source{}, "v2")
			r.policies.Update(r.policy("a"))
			r.policies.Replace(nil)
			if r.inForce("doubt"); r.Loading() == "" || len(r.Unread()) != 0 {
				r.t.Errorf("loading %q, unread %v", r.Loading(), r.Unread())
			}
			if next.Health(down); r.Loading() != "" || len(r.Unread()) != 1 {
				r.t.Errorf("after a failure: loading %q, unread %v", r.Loading(), r.Unread())
			}
			next.Replace(nil)
			r.inForce("")
		},
		"when discovery fails, unless it is being watched": func(r *rig) {
			r.policies.Update(r.policy("a"))
			r.Inputs().SetUndiscovered(team.Source{}, down)
			r.inForce("a")
			r.Inputs().Drop(team.Source{})
			r.inForce("")
			r.Inputs().SetUndiscovered(team.Source{}, down)
			r.inForce("doubt")
		},
		"never if it is omitted": func(r *rig) {
			source := r.cronJobs.source
			r.Inputs().Drop(source)
			r.Inputs().Omit(source)
			apis := r.APIsFor("ci", team.SchedulerRef{Kind: source.Scheduler})
			if r.inForce(""); apis != (APIs{Policies: r.policies.Query().Resource}) || len(r.Omitted()) != 1 {
				r.t.Errorf("workers are to read %v, and it reports %v", apis, r.Omitted())
			}
		},
	})
}
