package e2e

import (
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func TestSweepingEveryLevel(t *testing.T) {
	e := newEnv(t, "TrainJob", "JobSet")
	e.configure("propagation: Background")
	d := e.daemon()
	// tree makes a TrainJob, a JobSet, a Job and a Pod, each owned by the one before.
	tree := func(e *env, name string, shapeJob func(workload.Builder) workload.Builder) []*object {
		train := e.create(workload.New("TrainJob", name))
		set := e.create(workload.New("JobSet", name).OwnedBy(train))
		job := e.create(shapeJob(workload.Job(name).OwnedBy(set)))
		pod := e.create(workload.New("Pod", name).OwnedBy(job))
		e.canary()
		return []*object{train, set, job, pod}
	}
	plain := func(job workload.Builder) workload.Builder { return job }

	e.run("unseen dependents are paced by a probe, which the garbage collector removes", func(e *env) {
		var all []*object
		for _, job := range e.createMany(20, workload.Job("job")) {
			all = append(all, job, e.create(workload.ConfigMap(job.GetName()).OwnedBy(job)))
		}
		e.kubectl("annotate jobs --all ttlgc.dev/ttl=0")
		e.gone(all...)
		probes := e.requests(func(r cluster.Request) bool {
			return r.Method == http.MethodPost && strings.HasSuffix(r.Path, "/leases")
		})
		if len(probes) == 0 || strings.Contains(d.Log(), "cannot measure") {
			e.t.Errorf("%d probes:\n%s", len(probes), d.LogTail())
		}
		e.eventually("no probe is left", func() bool { return e.kubectl("-n ttlgc-system get leases -o name").out == "" })
	})

	e.collector.Kill() // from here on, whatever goes was swept
	d.Kill()
	e.kubectl("-n ttlgc-system patch role ttlgc-daemon --type=json -p", `[{"op": "remove", "path": "/rules/3"}]`) // as before the probe
	d = e.daemon()
	e.gone(e.createMany(5, workload.Job("unmeasured").TTL("0"))...)
	e.logs(d, "cannot measure the garbage collector's lag")

	e.run("all four go", func(e *env) {
		all := tree(e, "whole", plain)
		e.annotate(all[0], "ttl", "0")
		e.gone(all...)
	})
	other := e.create(workload.ConfigMap("other"))
	e.run("never past a finalizer", func(e *env) {
		all := tree(e, "finalizer", func(job workload.Builder) workload.Builder { return job.Finalizer("example.com/archive") })
		e.annotate(all[0], "ttl", "0")
		e.gone(all[:2]...)
		e.canary()
		e.untouched(all[2:]...)
	})
	e.run("nor past a second owner that comes at the last moment", func(e *env) {
		all := tree(e, "adopted", plain)
		adopted := make(chan error, 1)
		e.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if isDelete(r) && strings.HasSuffix(r.URL.Path, "/jobs/adopted") {
				job := all[2].DeepCopy()
				job.SetOwnerReferences(workload.Job("").OwnedBy(all[1], other).Object().GetOwnerReferences())
				_, err := e.For(job).Update(e.ctx, job, metav1.UpdateOptions{})
				defer func() { adopted <- err }()
			}
			next.ServeHTTP(w, r)
		})
		e.annotate(all[0], "ttl", "0")
		e.eventually("the Job's turn has come", func() bool { return len(adopted) > 0 })
		e.must(<-adopted)
		e.canary()
		e.untouched(all[2:]...)
	})
	e.equal(1, strings.Count(d.Log(), "cannot measure"))
}
