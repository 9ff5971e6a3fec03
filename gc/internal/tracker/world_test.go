package tracker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"go.uber.org/zap"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/ttlgc/ttlgc/gc/config"
	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/internal/events"
	"github.com/ttlgc/ttlgc/gc/internal/teams"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/informers"
	"github.com/ttlgc/ttlgc/metrics"
)

const day = 24 * time.Hour

// inputs is everything beside the Jobs that a default's verdict rests on. Texts are YAML flow mappings without their braces.
type inputs struct {
	config, approved string
	// These three are flags, so that a change of one restarts the daemon.
	outOfScope, dryRun, archive bool

	namespace string // the metadata of the Namespace ci
	policy    string // its one RetentionPolicy, if any
	cronJob   string // the metadata of its CronJob, if any
}

// world is a namespace of Jobs under a tracker. It plays the informers, the workers, the report and Kubernetes' TTL controller,
// all in step, and in synctest's bubble. The tracker never calls the API.
type world struct {
	inputs
	t     testing.TB
	clock *testingclock.FakeClock
	jobs  map[string]*batchv1.Job
	pods  map[string]*corev1.Pod // nil unless Pods are watched
	// jobsUnreadable makes every list of Jobs fail.
	jobsUnreadable bool
	deleted        []string
	changeLog      *grace.ChangeLog // as stored
	version        int

	tracker            *Tracker // nil while the daemon is down
	feed, podFeed      *Feed
	policies, cronJobs *teams.Feed
	applied            inputs
}

func newWorld(t testing.TB, start inputs) *world {
	return &world{
		inputs: start, t: t, clock: testingclock.NewFakeClock(time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)),
		jobs: map[string]*batchv1.Job{}, changeLog: &grace.ChangeLog{},
	}
}

func (w *world) decode(text string, into any) {
	w.t.Helper()
	if err := utilyaml.Unmarshal([]byte("{"+text+"}"), into); err != nil {
		w.t.Fatalf("%s: %v", text, err)
	}
}

func (w *world) object(name, text string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	w.decode(text, &obj.Object)
	obj.SetNamespace("ci")
	obj.SetName(name)
	obj.SetUID(types.UID(name))
	return obj
}

// loadedConfigs spares compiling the same text for each seed and restart.
var loadedConfigs = map[string]*config.Config{}

func (w *world) loadConfig() *config.Config {
	w.t.Helper()
	if cfg := loadedConfigs[w.config]; cfg != nil {
		return cfg
	}
	cfg, err := config.Load([]byte("{apiVersion: ttlgc.dev/v1, kind: Config, " + w.config + "}"))
	if err != nil {
		w.t.Fatalf("%s: %v", w.config, err)
	}
	loadedConfigs[w.config] = cfg
	return cfg
}

// add makes a Job that finished some time ago. The text has its other fields.
func (w *world) add(name string, finishedAgo time.Duration, text string) {
	job := &batchv1.Job{}
	w.decode(text, job)
	job.Namespace, job.Name, job.UID = "ci", name, types.UID(name)
	job.Status.Conditions = []batchv1.JobCondition{
		{Type: batchv1.JobComplete, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(w.clock.Now().Add(-finishedAgo))},
	}
	w.jobs[name] = job
	w.edit(name, func(*batchv1.Job) {})
}

func (w *world) edit(name string, change func(*batchv1.Job)) {
	job := w.jobs[name].DeepCopy()
	change(job)
	w.version++
	job.ResourceVersion = fmt.Sprint(w.version)
	if w.jobs[name] = job; w.watching() {
		w.feed.Update(job)
	}
}

func (w *world) watching() bool { return w.tracker != nil && !w.applied.outOfScope }

// orphan does what `kubectl delete --cascade=orphan` does to the Jobs of an owner.
func (w *world) orphan(owner types.UID) {
	for _, name := range slices.Sorted(maps.Keys(w.jobs)) {
		if refs := w.jobs[name].OwnerReferences; len(refs) > 0 && refs[0].UID == owner {
			w.edit(name, func(job *batchv1.Job) { job.OwnerReferences = nil })
		}
	}
}

func (w *world) stop() { w.tracker = nil }

// start examines the changes before the Jobs are listed, as happens in a large cluster.
func (w *world) start() {
	scope := []string{"other"}
	if !w.outOfScope {
		scope = append(scope, "ci")
	}
	registry, log := metrics.New("", false), zap.NewNop()
	t := New(Options{
		Config: w.loadConfig(), DryRun: w.dryRun, Archive: w.archive, Namespaces: scope,
		Clock: w.clock, Logger: log, Metrics: registry, Events: events.NewSender(nil, w.clock, log),
	})
	w.tracker, w.applied = t, inputs{config: w.config, outOfScope: w.outOfScope, dryRun: w.dryRun, archive: w.archive}
	t.SetLeader(true)
	t.Teams.SetNamespace("other", team.SlimNamespace(&metav1.ObjectMeta{Name: "other", UID: "other"}))
	t.Teams.SetNamespacesRead()
	t.NewVolumeFeed("").Health(nil)
	cronJobs := kinds.SchedulerNamed("cronjob")
	w.policies = t.Teams.Follow(team.Source{}, informers.Resource{Kind: config.PolicyKind}, []string{""})[0]
	w.cronJobs = t.Teams.Follow(team.Source{Scheduler: cronJobs}, informers.Resource{Kind: cronJobs.Kind}, []string{""})[0]
	for _, f := range []*teams.Feed{w.policies, w.cronJobs} {
		f.Replace(nil)
		f.Health(nil)
	}
	t.Teams.SetDiscovered()
	t.AddKind("jobs.batch", registry.AddResource("jobs.batch", metrics.Vocabulary{}))
	if w.feed, w.podFeed = nil, nil; w.pods != nil {
		t.AddKind("pods", registry.AddResource("pods", metrics.Vocabulary{}))
	}
	text, err := json.Marshal(w.changeLog)
	if lost := *grace.LostChangeLog(); !w.changeLog.Empty() || fmt.Sprint(*w.changeLog) != fmt.Sprint(lost) {
		w.changeLog = &grace.ChangeLog{}
		err = json.Unmarshal(text, w.changeLog)
	}
	if err != nil {
		w.t.Fatal(err)
	}
	w.run(0)
}

// apply shows the tracker what has changed.
func (w *world) apply() {
	t := w.tracker
	if w.config != w.applied.config {
		t.SetConfig(w.loadConfig())
	}
	t.Changes.SetApproved(w.approved)
	if !w.outOfScope {
		ns := &metav1.ObjectMeta{Name: "ci", UID: "ci"}
		w.decode(w.namespace, ns)
		t.Teams.SetNamespace("ci", team.SlimNamespace(ns))
		for f, text := range map[*teams.Feed]string{w.policies: w.policy, w.cronJobs: w.cronJob} {
			if text == "" {
				f.Delete(w.object("nightly", ""))
			} else {
				f.Update(w.object("nightly", text))
			}
		}
	}
	w.applied = w.inputs
}

func (w *world) list(each func(metav1.Object)) {
	for _, name := range slices.Sorted(maps.Keys(w.jobs)) {
		if w.watching() {
			each(w.jobs[name])
		}
	}
}

// catchUp lists the Jobs again where the config or a policy calls for that.
func (w *world) catchUp() {
	t := w.tracker
	w.listPods()
	if w.feed == nil || w.feed.Retired() || !w.feed.synced || w.jobsUnreadable {
		w.listJobs()
		t.settle()
		elapse(2 * time.Second)
	}
	for t.settle(); t.Labels.lacking.Len() > 0; t.settle() {
		w.relabel()
	}
}

func (w *world) listJobs() {
	if t, kind := w.tracker, w.tracker.kinds["jobs.batch"]; w.feed == nil || w.feed.Retired() {
		w.feed = kind.NewFeeds(t.Judge().Kinds().Of("jobs.batch")[0], informers.Resource{}, []string{""})[0]
		kind.api.Version = "v1"
	}
	if w.jobsUnreadable {
		w.feed.Health(errors.New("no answer"))
		return
	}
	var objects []Listed
	w.list(func(obj metav1.Object) {
		object, _ := w.feed.Slim(obj)
		objects = append(objects, object)
	})
	w.feed.Replace(objects)
	w.feed.Health(nil)
}

func (w *world) relabel() {
	if t := w.tracker; t.Labels.lacking.Len() > 0 {
		p, _ := t.Labels.lacking.Get()
		_, _ = t.Labels.relabel(w.t.Context(), p, func(_ context.Context, _ informers.Query, each func(metav1.Object)) error {
			w.list(each)
			return nil
		})
		t.Labels.lacking.Done(p)
	}
}

// run lets time pass. The workers get their turn before each examination, so that a gap between the two would show.
func (w *world) run(d time.Duration) {
	if w.tracker != nil && (w.outOfScope != w.applied.outOfScope || w.dryRun != w.applied.dryRun || w.archive != w.applied.archive) {
		w.start()
	}
	if w.tracker != nil {
		w.apply()
	}
	for end := w.clock.Now().Add(d); ; w.clock.Step(min(end.Sub(w.clock.Now()), time.Hour)) {
		if w.tracker != nil {
			w.work()
			w.examine()
			w.catchUp()
			w.work()
			w.examine()
			w.work()
		}
		w.expireNatively()
		if !w.clock.Now().Before(end) {
			return
		}
	}
}

func (w *world) examine() {
	w.changeLog, _ = w.tracker.Changes.Examine(w.changeLog, w.tracker.Changes.Term())
}

// settle does all that Run has to do now.
func (t *Tracker) settle() {
	for t.wake() == 0 {
		t.betweenSlices()
	}
}

func (w *world) work() {
	w.tracker.settle()
	var queues []*Queue
	for _, resource := range slices.Backward(slices.Sorted(maps.Keys(w.tracker.kinds))) {
		queues = append(queues, w.tracker.kinds[resource].DueQueues()...)
	}
	for _, queue := range append(queues, w.tracker.Patches, w.tracker.Saves.Queue) {
		for queue.entries.Len() > 0 {
			e, _ := queue.entries.Get()
			if claim := queue.claim(e); claim != nil {
				w.carryOut(claim)
				claim.Finish(Result{Saved: true})
			}
		}
	}
}

func (w *world) carryOut(claim *Claim) {
	name := claim.Object.Name()
	switch {
	case claim.queue.task.id() == deleteTask && w.pods[name] != nil:
		w.podFeed.Delete(w.pods[name])
		delete(w.pods, name)
		w.deleted = append(w.deleted, name)
	case claim.queue.task.id() == deleteTask:
		w.remove(name)
	case claim.queue.task.id() == saveTask:
	case claim.Edit == verdict.Park:
		w.edit(name, func(job *batchv1.Job) {
			metav1.SetMetaDataAnnotation(&job.ObjectMeta, marks.ParkedTTLAnnotation, fmt.Sprint(*job.Spec.TTLSecondsAfterFinished))
			job.Spec.TTLSecondsAfterFinished = nil
		})
	case claim.Edit == verdict.Restore:
		w.edit(name, func(job *batchv1.Job) {
			w.decode("spec: {ttlSecondsAfterFinished: "+job.Annotations[marks.ParkedTTLAnnotation]+"}", job)
			delete(job.Annotations, marks.ParkedTTLAnnotation)
		})
	default:
		w.t.Fatalf("job %s is to %s", name, claim.Edit)
	}
}

func (w *world) expireNatively() {
	for _, name := range slices.Sorted(maps.Keys(w.jobs)) {
		job := w.jobs[name]
		if seconds := job.Spec.TTLSecondsAfterFinished; seconds != nil &&
			w.clock.Since(job.Status.Conditions[0].LastTransitionTime.Time) >= time.Duration(*seconds)*time.Second {
			w.remove(name)
		}
	}
}

func (w *world) remove(name string) {
	if w.watching() {
		w.feed.Delete(w.jobs[name])
	}
	delete(w.jobs, name)
	w.deleted = append(w.deleted, name)
}

// after lets time pass, and wants exactly those Jobs to have gone since the last call.
func (w *world) after(d time.Duration, want ...string) {
	w.t.Helper()
	w.run(d)
	slices.Sort(w.deleted)
	if slices.Sort(want); !slices.Equal(w.deleted, want) {
		stored, _ := json.Marshal(w.changeLog)
		w.t.Fatalf("by %s, deleted %v, want %v\n%s", w.clock.Now(), w.deleted, want, stored)
	}
	w.deleted = nil
}

// inGrace is what the daemon reports.
func (w *world) inGrace() grace.Waiting { return grace.SumOf(w.tracker.Report().Waits) }

// latestChange is the value with which `kubectl ttl approve` approves all changes, for the namespace or with -A.
func (w *world) latestChange() string {
	return grace.ApprovalUpTo(w.tracker.Judge().Grace.UnapprovedIn(nil, w.clock.Now()).Latest())
}
