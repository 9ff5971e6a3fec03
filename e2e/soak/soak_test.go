package soak

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// `make test` runs the soak briefly, and `make soak` at length.
var (
	soakOperations = flag.Int64("operations", 1500, "accepted writes to Jobs and their Pods that the soak makes at least")
	soakSeed       = flag.Uint64("seed", 1, "decides the soak's writes and faults, though not their timing")
)

const soakNamespaces = 3

type soak struct {
	*harness.Env
	auditor    *auditor
	random     *rand.Rand
	operations atomic.Int64
	silent     atomic.Bool
	replicas   []*harness.Daemon
	// long is set for `make soak`: it writes at full speed, and lets each fault outlast all shared reads.
	long bool
}

func TestSoak(t *testing.T) {
	e := harness.Bare(t)
	e.Cluster.ControllerFlags = cluster.TenfoldBudget()
	s := &soak{
		Env: e.Prepare(), random: rand.New(rand.NewPCG(*soakSeed, 0)), long: *soakOperations > 10_000,
		auditor: &auditor{jobs: map[string]*batchv1.Job{}, heldSince: map[string]time.Time{}, guards: map[string]guard{}},
	}
	var running sync.WaitGroup
	defer running.Wait()
	following, stopFollowing := context.WithCancel(e.Ctx)
	defer stopFollowing()
	running.Go(func() {
		if err := e.Cluster.FollowChanges(following, s.auditor.note); following.Err() == nil {
			t.Errorf("the log of changes broke off: %v", err)
		}
	})
	for i := range soakNamespaces {
		e.Namespace(fmt.Sprint("soak-", i), "")
	}
	s.reload()
	e.Proxy.Intercept(cluster.SilenceWatches(s.silent.Load))
	s.replicas = []*harness.Daemon{e.Daemon(cluster.Electing()...), e.Daemon(cluster.Electing()...)}

	churning, stopChurning := context.WithCancel(following)
	defer stopChurning()
	started := time.Now()
	for writer := range uint64(6) {
		running.Go(func() { s.churn(churning, writer) })
	}
	caused := s.causeFaults()
	stopChurning()

	marker := e.Create(workload.Job("marker").State("running"))
	e.Eventually("the auditor has seen every change", func() bool {
		s.auditor.mu.Lock()
		defer s.auditor.mu.Unlock()
		return s.auditor.jobs["/registry/jobs/default/"+marker.GetName()] != nil
	})
	e.Eventually("every Job that is due is gone", func() bool { return s.auditor.overdue() == 0 })
	s.auditor.mu.Lock()
	defer s.auditor.mu.Unlock()
	t.Logf("seed %d: %d operations in %s; faults %v; %d deletions, %d of them from groups, %d of those before their TTL; %d wrong",
		*soakSeed, s.operations.Load(), time.Since(started).Round(time.Second), caused,
		s.auditor.deleted, s.auditor.fromGroups, s.auditor.beforeTTL, len(s.auditor.faults))
	if len(s.auditor.faults) > 0 || s.auditor.deleted < 75 || s.auditor.fromGroups == 0 || s.long && s.auditor.beforeTTL == 0 {
		t.Errorf("wrong deletions: %q", s.auditor.faults)
	}
}

// causeFaults goes through every fault in random order, again and again until the writes are done.
// Before each, the daemon must show that it has recovered from the last.
func (s *soak) causeFaults() (caused map[string]int) {
	faults := map[string]func(){
		"API restart": s.restartAPIServer, "cut watches": s.Proxy.CutWatches, "silent watches": s.silenceWatches,
		"leader kill": s.killLeader,
		"reload":      s.reload, "pause": func() { s.holdForAWhile(harness.ConfigMap()) }, "Namespace hold": s.holdNamespace,
	}
	caused = map[string]int{}
	for names := slices.Sorted(maps.Keys(faults)); len(caused) == 0 || s.operations.Load() < *soakOperations; {
		s.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		for _, name := range names {
			deleted := s.deletions()
			s.Eventually("deleting goes on before the next "+name, func() bool { return s.deletions() > deleted+15 })
			s.letWritesPass(1500)
			faults[name]()
			caused[name]++
		}
		s.T.Logf("%d operations and %d deletions so far", s.operations.Load(), s.deletions())
	}
	return caused
}

func (s *soak) deletions() int {
	s.auditor.mu.Lock()
	defer s.auditor.mu.Unlock()
	return s.auditor.deleted
}

// letWritesPass waits for that many, or in the short form for a twentieth.
func (s *soak) letWritesPass(writes int64) {
	if !s.long {
		writes /= 20
	}
	until := s.operations.Load() + writes
	s.Eventually("the writes go on", func() bool { return s.operations.Load() >= until })
}

// letFaultLast waits until the auditor would no longer excuse a deletion as under way.
func (s *soak) letFaultLast() {
	for started := time.Now(); s.long && time.Since(started) < lateness; {
		s.letWritesPass(200)
	}
	s.letWritesPass(2000)
}

func (s *soak) restartAPIServer() {
	s.Cluster.KillAPIServer()
	s.KubeGC.Kill() // It would otherwise sit out a long back-off.
	s.Must(s.Cluster.StartAPIServer(s.Ctx))
	s.StartKubeGC()
}

func (s *soak) silenceWatches() {
	s.auditor.setSilentUntil(time.Now().Add(time.Hour))
	s.silent.Store(true)
	s.letFaultLast()
	s.silent.Store(false)
	s.Proxy.CutWatches()
	s.auditor.setSilentUntil(time.Now())
}

func (s *soak) killLeader() {
	leader := -1
	s.Eventually("a replica leads", func() bool {
		leader = slices.IndexFunc(s.replicas, func(d *harness.Daemon) bool { return d.Metric("ttlgc_leader") == 1 })
		return leader >= 0
	})
	s.replicas[leader].Kill()
	// Freeing the Lease saves the wait for its expiry, which TestTwoReplicas covers.
	s.Kubectl("-n ttlgc-system patch lease ttlgc --type=merge -p", `{"spec": {"holderIdentity": ""}}`)
	s.replicas[leader] = s.Daemon(cluster.Electing()...)
}

func (s *soak) reload() {
	keepLast := 1 + s.random.IntN(2)
	s.Configure(soakRule{
		ttl: s.random.IntN(12), keepLast: keepLast, keepLastFor: 5 + s.random.IntN(20), keepAtMost: keepLast + s.random.IntN(2),
	}.config())
}

func (s *soak) holdNamespace() {
	s.holdForAWhile(workload.Namespace(fmt.Sprint("soak-", s.random.IntN(soakNamespaces)), ""))
}

func (s *soak) holdForAWhile(obj *cluster.Object) {
	s.Annotate(obj, "hold", "soak")
	s.letFaultLast()
	s.Annotate(obj, "hold", nil)
}

// churn makes random changes to its own few names until ctx ends. It ignores those that fail.
func (s *soak) churn(ctx context.Context, writer uint64) {
	random := rand.New(rand.NewPCG(*soakSeed, 1+writer))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var template batchv1.Job
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(workload.Job("").Object().Object, &template); err != nil {
		panic(err)
	}
	pace := time.NewTicker(map[bool]time.Duration{true: time.Millisecond, false: 50 * time.Millisecond}[s.long])
	defer pace.Stop()
	for ; ctx.Err() == nil; <-pace.C {
		name := fmt.Sprintf("job-%d-%d", writer, random.IntN(12))
		namespace := fmt.Sprint("soak-", random.IntN(soakNamespaces))
		jobs := s.Typed.BatchV1().Jobs(namespace)
		patch := func(body string, subresources ...string) error {
			_, err := jobs.Patch(ctx, name, types.MergePatchType, []byte(body), metav1.PatchOptions{}, subresources...)
			return err
		}
		var err error
		switch action := random.IntN(21); {
		case action < 1:
			err = jobs.Delete(ctx, name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
		case action < 5:
			job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": pick("a", "b", "c")}},
				Spec: template.Spec}
			if job, err = jobs.Create(ctx, job, metav1.CreateOptions{}); err == nil {
				s.addDependent(ctx, job, pick("", "", "", "", "", "Pod", "held Pod", "claim"))
			}
		case action < 10: // The server refuses this if the Job has finished before.
			err = patch(fmt.Sprintf(`{"status": {"startTime": "2020-01-01T00:00:00Z", "completionTime": %q, "conditions": [
				{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True", "lastTransitionTime": %[1]q}]}}`,
				time.Now().Format(time.RFC3339)), "status")
		case action < 15:
			err = patch(`{"metadata": {"annotations": {"ttlgc.dev/ttl": ` + pick("null", "null", "null",
				`"0"`, `"1"`, `"3"`, `"3600"`, `"never"`, `"1M"`) + "}}}")
		case action < 16:
			_, err = s.Typed.CoreV1().Pods(namespace).Patch(ctx, name, types.MergePatchType,
				[]byte(`{"metadata": {"annotations": {"ttlgc.dev/hold": `+pick(`"x"`, "null")+"}}}"), metav1.PatchOptions{})
		default:
			err = patch(`{"metadata": {"` + pick("annotations", "annotations",
				"labels") + `": {"ttlgc.dev/hold": ` + pick(`"x"`, "null", "null", "null") + "}}}")
		}
		if err == nil {
			s.operations.Add(1)
		}
	}
}

// addDependent gives a new Job one of its own name. Like churn, it ignores failures.
func (s *soak) addDependent(ctx context.Context, job *batchv1.Job, what string) {
	dependent := workload.New("Pod", job.Name)
	switch what {
	case "":
		return
	case "held Pod":
		dependent = dependent.Annotate("ttlgc.dev/hold", "x")
	case "claim":
		dependent = workload.VolumeClaim(job.Name, "1Gi")
	}
	obj := dependent.In(job.Namespace).Object()
	obj.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: job.Name, UID: job.UID}})
	if _, err := s.Cluster.Create(ctx, obj); err == nil && what == "claim" { // No controller here would remove its finalizer.
		patch := []byte(`{"metadata": {"finalizers": null}}`)
		_, _ = s.Cluster.For(obj).Patch(ctx, job.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
}
