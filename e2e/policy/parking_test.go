package policy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func TestOverridingKubernetesOwnTTL(t *testing.T) {
	e := harness.New(t, "JobSet", "VolcanoJob")
	native, err := e.Cluster.StartControllers("ttl-after-finished")
	e.Must(err)
	d := e.Daemon()
	field, parked := e.NativeTTL, e.Parked
	team := e.Namespace("team", "")
	end := time.Now().Add(10 * time.Second) // It lies ahead, so that a busy machine has time to park.
	job := func(name string) workload.Builder { return workload.Job(name).At(end).NativeTTL(5) }
	annotated := e.Create(job("annotated"))
	e.Kubectl("annotate job annotated ttlgc.dev/ttl=1h")
	inHeldNamespace := e.Create(job("in-held-namespace").In("team"))
	e.Annotate(team, "hold", "audit")
	held, jobSet := e.Create(job("held").Annotate("ttlgc.dev/hold", "x")), e.Create(workload.New("JobSet", "set").NativeTTL(5).TTL("1d"))
	overridden := []*cluster.Object{parked(annotated), parked(inHeldNamespace), parked(held), parked(jobSet),
		parked(e.Create(job("bad").TTL("1M")))}

	// With a TTL of 0, only parking while it runs can save it.
	running := e.Create(job("running").State("running").TTL("1d").FixedStart())
	e.SetStatus(parked(running), workload.Job("").FixedStart().Object())

	// A guard keeps ttlgc off this one, so its going shows that Kubernetes' controller has run for 15 s.
	e.Gone(e.Create(job("control").NativeTTL(15).Label("karmada.io/managed", "true")))
	e.Untouched(append(overridden, running)...)

	e.Warnings(e.Create(workload.New("VolcanoJob", "volcano").NativeTTL(5).TTL("1d")), "OverrideIneffective")
	e.Patch(jobSet, `{"spec": {"ttlSecondsAfterFinished": 5}}`)
	e.Contains(e.Warnings(jobSet, "OverrideIneffective")[0].Message, "was set again")
	parked(jobSet)

	// A finalizer holds it long enough to see the field.
	e.Patch(annotated, `{"metadata": {"finalizers": ["example.com/look"]}}`)
	e.Kubectl("annotate job annotated ttlgc.dev/ttl-")
	e.Terminating(annotated)
	if seconds, _ := field(annotated); seconds != 5 || len(e.Get(annotated).GetAnnotations()) != 0 {
		t.Errorf("not restored: %v", e.Get(annotated))
	}
	e.Annotate(held, "hold", nil)
	e.Gone(held)

	// A refused restore must not keep it for good.
	native.Kill()
	e.Proxy.Refuse(http.StatusForbidden, func(r *http.Request) bool { return r.Method == http.MethodPatch })
	e.Annotate(team, "hold", nil)
	e.Gone(inHeldNamespace)
	e.Contains(e.Warnings(e.Create(job("unpatchable").TTL("1d")), "OverrideIneffective")[0].Message, "cannot park")
	e.Contains(d.Log(), `"action":"park"`, `"action":"restore"`)
}

func TestParkingAgainstOthers(t *testing.T) {
	e := harness.New(t)
	d := e.Daemon()
	const day = 86400

	e.Run("what a guard keeps is left to Kubernetes once its annotation has run out", func() {
		job := e.Parked(e.Create(workload.Job("guarded").NativeTTL(60).TTL("7d").Label("helm.toolkit.fluxcd.io/name", "x")))
		e.Annotate(job, "ttl", "30m")
		e.Restored(job)
		e.Untouched(job)
	})
	e.Run("a controller that undoes parking is not fought", func() {
		job := e.Create(workload.Job("contested").NativeTTL(day).TTL("7d"))
		started := time.Now()
		for range 5 {
			e.Patch(e.Parked(job),
				`{"metadata": {"annotations": {"ttlgc.dev/spec-ttl": null}}, "spec": {"ttlSecondsAfterFinished": %d}}`, day)
		}
		if took := time.Since(started); took < 3*time.Second { // The back-offs are 0.25, 0.5, 1 and 2 s.
			e.T.Errorf("parked five times in %s: it does not back off", took)
		}
		e.Contains(e.Warnings(job, "OverrideIneffective")[0].Message, "keeps undoing")
	})
	e.Run("a hold outlasts server-side apply, and leaves no conflict", func() {
		apply := func(seconds int) (*cluster.Object, error) {
			job := workload.Job("applied").NativeTTL(seconds).With("status: null").Object()
			manifest, err := job.MarshalJSON()
			e.Must(err)
			options := metav1.PatchOptions{FieldManager: "deployer"}
			return e.Cluster.For(job).Patch(e.Ctx, job.GetName(), types.ApplyPatchType, manifest, options)
		}
		job, err := apply(day)
		e.Must(err)
		e.Kubectl("ttl hold job/applied --reason x")
		e.Parked(job)
		_, err = apply(day)
		e.Must(err)
		e.Parked(job)
		e.Kubectl("ttl release job/applied")
		e.Eventually("the field is back, and is not ttlgc's", func() bool {
			_, found := e.NativeTTL(job)
			return found && !strings.Contains(fmt.Sprint(e.Get(job).GetManagedFields()), "{ttlgc ")
		})
		_, err = apply(2 * day)
		e.Must(err)
	})
	e.Run("a reply with no Date stops deletes, but not parking", func() {
		e.Proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(withoutDate{w}, r) })
		due := e.Create(workload.Job("due").TTL("0"))
		e.Parked(e.Create(workload.Job("held").NativeTTL(day).Annotate("ttlgc.dev/hold", "x")))
		d.Logs("no Date header")
		e.Untouched(due)
		e.Proxy.Intercept(nil)
		e.Gone(due)
	})
}

// withoutDate drops the header that net/http would add.
type withoutDate struct{ http.ResponseWriter }

func (w withoutDate) WriteHeader(code int) {
	w.Header()["Date"] = nil
	w.ResponseWriter.WriteHeader(code)
}

func (w withoutDate) Unwrap() http.ResponseWriter { return w.ResponseWriter }
