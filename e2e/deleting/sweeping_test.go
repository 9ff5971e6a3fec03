package deleting

import (
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func TestSweepingEveryLevel(t *testing.T) {
	e := harness.New(t, "TrainJob", "JobSet")
	e.Configure("propagation: Background")
	d := e.Daemon()
	// tree makes a TrainJob, a JobSet, a Job and a Pod, each owned by the one before.
	tree := func(name string, shapeJob func(workload.Builder) workload.Builder) []*cluster.Object {
		train := e.Create(workload.New("TrainJob", name))
		set := e.Create(workload.New("JobSet", name).OwnedBy(train))
		job := e.Create(shapeJob(workload.Job(name).OwnedBy(set)))
		pod := e.Create(workload.New("Pod", name).OwnedBy(job))
		e.Canary("TrainJob", "JobSet", "Job", "Pod")
		return []*cluster.Object{train, set, job, pod}
	}
	plain := func(job workload.Builder) workload.Builder { return job }

	e.Run("unseen dependents are paced by a probe, which the garbage collector removes", func() {
		var all []*cluster.Object
		for _, job := range e.CreateMany(20, workload.Job("job")) {
			all = append(all, job, e.Create(workload.ConfigMap(job.GetName()).OwnedBy(job)))
		}
		e.Kubectl("annotate jobs --all ttlgc.dev/ttl=0")
		e.Gone(all...)
		probes := e.Proxy.Matching(func(r cluster.Request) bool {
			return r.Method == http.MethodPost && strings.HasSuffix(r.Path, "/leases")
		})
		if len(probes) == 0 || strings.Contains(d.Log(), "cannot measure") {
			e.T.Errorf("%d probes:\n%s", len(probes), d.LogTail())
		}
		e.Eventually("no probe is left", func() bool { return e.Kubectl("-n ttlgc-system get leases -o name").Out == "" })
	})

	e.KubeGC.Kill() // From here on, whatever goes was swept.
	d.Kill()
	// This takes away the right to read the probe.
	e.Kubectl("-n ttlgc-system patch role ttlgc-daemon --type=json -p", `[{"op": "remove", "path": "/rules/3"}]`)
	d = e.Daemon()
	e.Gone(e.CreateMany(5, workload.Job("unmeasured").TTL("0"))...)
	d.Logs("cannot measure the garbage collector's lag")

	e.Run("all four go", func() {
		all := tree("whole", plain)
		e.Annotate(all[0], "ttl", "0")
		e.Gone(all...)
	})
	other := e.Create(workload.ConfigMap("other"))
	e.Run("never past a finalizer", func() {
		all := tree("finalizer", func(job workload.Builder) workload.Builder { return job.Finalizer("example.com/archive") })
		e.Annotate(all[0], "ttl", "0")
		e.Gone(all[:2]...)
		e.Spared(all[2:]...)
	})
	e.Run("nor past a second owner that comes at the last moment", func() {
		all := tree("adopted", plain)
		adopted := make(chan error, 1)
		e.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if cluster.IsDelete(r) && strings.HasSuffix(r.URL.Path, "/jobs/adopted") {
				job := all[2].DeepCopy()
				job.SetOwnerReferences(workload.Job("").OwnedBy(all[1], other).Object().GetOwnerReferences())
				_, err := e.Cluster.For(job).Update(e.Ctx, job, metav1.UpdateOptions{})
				defer func() { adopted <- err }()
			}
			next.ServeHTTP(w, r)
		})
		e.Annotate(all[0], "ttl", "0")
		e.Eventually("the Job's turn has come", func() bool { return len(adopted) > 0 })
		e.Must(<-adopted)
		e.Spared(all[2:]...)
	})
	e.Equal(1, strings.Count(d.Log(), "cannot measure"))
}
