package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func (e *env) leaseHolder() string {
	e.t.Helper()
	lease, err := e.Typed.CoordinationV1().Leases(cluster.HomeNamespace).Get(e.ctx, "ttlgc", metav1.GetOptions{})
	e.must(err)
	return *lease.Spec.HolderIdentity
}

func TestTwoReplicas(t *testing.T) {
	e := newEnv(t)
	first := e.daemon(electing...)
	e.reaches(first, 1, "ttlgc_leader")
	second := e.daemon(electing...)
	waiting := e.create(workload.Job("waiting").TTL("1d").NativeTTL(5))
	e.warnings(e.create(workload.Job("bad").TTL("x")), "InvalidTTL")
	e.canary()
	standby := e.scrape(second)
	if standby.Sum("ttlgc_leader")+standby.Sum(expirations)+standby.Sum(deletions) != 0 || standby[objects] != nil || standby.Sum(ready, ofJobs) != 1 {
		t.Errorf("the standby is not just warm: %v %v", standby[expirations], standby[objects])
	}
	for _, method := range []string{http.MethodDelete, http.MethodPatch, http.MethodPost, http.MethodPut} {
		if standby.Sum("rest_client_requests_total", "method="+method) != 0 {
			t.Errorf("the standby sent a %s", method)
		}
	}

	// A clean stop gives the Lease up, rather than leave it to expire.
	holder := e.leaseHolder()
	first.Terminate()
	if status := first.ExitCode(); status != 0 || e.leaseHolder() == holder {
		t.Errorf("exit status %d, and the Lease is with %q", status, e.leaseHolder())
	}
	e.canary()
	e.reaches(second, 1, objects, "state=scheduled")

	// A leader that cannot renew stands down, and campaigns again.
	e.refuse(http.StatusInternalServerError, func(r *http.Request) bool { return r.Method == http.MethodPut })
	e.reaches(second, 0, "ttlgc_leader")
	job := e.create(workload.Job("without-a-leader").TTL("0"))
	third := e.daemon(electing...)
	e.untouched(job)
	third.Kill()
	e.proxy.Intercept(nil)
	e.gone(job)

	fourth := e.daemon(electing...)
	second.Kill()
	e.canary()
	e.reaches(fourth, 1, "ttlgc_leader")
	e.untouched(waiting)
}

// history judges deletions from the API server's own record of every change.
type history struct {
	mu      sync.Mutex
	last    map[types.UID]*batchv1.Job
	deleted int
	faults  []string
}

// deadline restates, for the annotations that the churn writes, when a Job may go.
func deadline(job *batchv1.Job) (time.Time, bool) {
	seconds, err := strconv.Atoi(job.Annotations["ttlgc.dev/ttl"])
	_, held := job.Annotations["ttlgc.dev/hold"]
	if err != nil || held || job.Status.CompletionTime == nil {
		return time.Time{}, false
	}
	return job.Status.CompletionTime.Add(time.Duration(seconds) * time.Second), true
}

func (h *history) record(event watch.Event) {
	job, isJob := event.Object.(*batchv1.Job)
	if !isJob || event.Type == watch.Bookmark {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	// The churn itself deletes in the background, which shows no deletionTimestamp.
	if before := h.last[job.UID]; job.DeletionTimestamp != nil && before.DeletionTimestamp == nil {
		h.deleted++
		if at, expires := deadline(before); !expires || job.DeletionTimestamp.Time.Before(at) {
			h.faults = append(h.faults, fmt.Sprintf("%s went at %s, with %v and %+v", job.Name, job.DeletionTimestamp, before.Annotations, before.Status))
		}
	}
	if h.last[job.UID] = job; event.Type == watch.Deleted {
		delete(h.last, job.UID)
	}
}

// churn makes random changes to its own few names, and ignores those that lose a race.
// It stops when it has made that many and enough says so.
func (e *env) churn(ctx context.Context, seed uint64, steps int, enough func() bool) error {
	random, jobs := rand.New(rand.NewPCG(seed, seed)), e.Typed.BatchV1().Jobs(metav1.NamespaceDefault)
	ttl := func() string { return []string{"0", "0", "1", "2", "4", "3600", "never", "1M"}[random.IntN(8)] }
	pace := time.NewTicker(40 * time.Millisecond)
	defer pace.Stop()
	for step := 0; step < steps || !enough(); step++ {
		<-pace.C
		name := fmt.Sprintf("job-%d-%d", seed, random.IntN(25))
		annotate := func(key, value string) error {
			_, err := jobs.Patch(ctx, name, types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"annotations": {"ttlgc.dev/%s": %s}}}`, key, value), metav1.PatchOptions{})
			return err
		}
		var err error
		switch fresh := workload.Job(name).TTL(ttl()).At(time.Now()).FixedStart(); random.IntN(10) {
		case 0:
			_ = jobs.Delete(ctx, name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}) // it may not be there
			fallthrough
		case 1, 2:
			_, err = e.Create(ctx, fresh.State("running").Object())
		case 3, 4, 5:
			var current *object
			if current, err = e.For(fresh.Object()).Get(ctx, name, metav1.GetOptions{}); err == nil && current.Object["status"].(map[string]any)["completionTime"] == nil {
				_, err = e.SetStatus(ctx, current, fresh.Object())
			}
		case 6, 7:
			err = annotate("ttl", strconv.Quote(ttl()))
		default:
			err = annotate("hold", []string{`"x"`, "null", "null"}[random.IntN(3)])
		}
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err) && !apierrors.IsConflict(err) {
			return err
		}
	}
	return nil
}

func TestChurnWhileTheLeaderIsKilled(t *testing.T) {
	e := newEnv(t)
	jobs := e.Typed.BatchV1().Jobs(metav1.NamespaceDefault)
	empty, err := jobs.List(e.ctx, metav1.ListOptions{})
	e.must(err)
	watcher, err := watchtools.NewRetryWatcherWithContext(e.ctx, empty.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: jobs.Watch})
	e.must(err)
	defer watcher.Stop()
	h := &history{last: map[types.UID]*batchv1.Job{}}
	go func() {
		for event := range watcher.ResultChan() {
			h.record(event)
		}
	}()

	leader := e.daemon(electing...)
	const wantedKills = 5
	var kills atomic.Int32
	var churning errgroup.Group
	for seed := range uint64(4) {
		churning.Go(func() error { return e.churn(e.ctx, seed, 900, func() bool { return kills.Load() == wantedKills }) })
	}
	for range wantedKills {
		e.reaches(leader, 1, "ttlgc_leader")
		standby := e.daemon(electing...)
		e.eventually("the leader has done some work", func() bool { return e.metric(leader, deletions) > 15 })
		leader.Kill()
		kills.Add(1)
		// Freeing the Lease saves the wait for its expiry, which TestTwoReplicas covers.
		e.kubectl("-n ttlgc-system patch lease ttlgc --type=merge -p", `{"spec": {"holderIdentity": ""}}`)
		leader = standby
	}
	e.must(churning.Wait())

	marker := e.create(workload.Job("marker").State("running"))
	e.eventually("every Job that is due within a minute is gone", func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		for _, job := range h.last {
			if at, expires := deadline(job); expires && time.Until(at) < time.Minute {
				return false
			}
		}
		return h.last[marker.GetUID()] != nil
	})
	h.mu.Lock()
	defer h.mu.Unlock()
	t.Logf("%d deletions, %d Jobs left", h.deleted, len(h.last))
	if len(h.faults) > 0 || h.deleted < 75 {
		t.Errorf("%d deletions; early: %q", h.deleted, h.faults)
	}
}
