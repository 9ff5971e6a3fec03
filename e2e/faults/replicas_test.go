package faults

import (
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func leaseHolder(e *harness.Env) string {
	e.T.Helper()
	lease, err := e.Typed.CoordinationV1().Leases(cluster.HomeNamespace).Get(e.Ctx, "ttlgc", metav1.GetOptions{})
	e.Must(err)
	return *lease.Spec.HolderIdentity
}

func TestTwoReplicas(t *testing.T) {
	e := harness.New(t)
	first := e.Daemon(cluster.Electing()...)
	first.Reaches(1, "ttlgc_leader")
	second := e.Daemon(cluster.Electing()...)
	waiting := e.Create(workload.Job("waiting").TTL("1d").NativeTTL(5))
	e.Warnings(e.Create(workload.Job("bad").TTL("x")), "InvalidTTL")
	e.Canary("Job")
	standby := second.Metrics()
	if standby.Sum("ttlgc_leader")+standby.Sum(harness.Expirations)+standby.Sum(harness.Deletions) != 0 ||
		standby[harness.Objects] != nil || standby.Sum(harness.Ready, harness.OfJobs) != 1 {
		t.Errorf("the standby is not just warm: %v %v", standby[harness.Expirations], standby[harness.Objects])
	}
	for _, method := range []string{http.MethodDelete, http.MethodPatch, http.MethodPost, http.MethodPut} {
		if standby.Sum("rest_client_requests_total", "method="+method) != 0 {
			t.Errorf("the standby sent a %s", method)
		}
	}

	// A clean stop gives the Lease up, rather than leave it to expire.
	holder := leaseHolder(e)
	first.Terminate()
	if status := first.ExitCode(); status != 0 || leaseHolder(e) == holder {
		t.Errorf("exit status %d, and the Lease is with %q", status, leaseHolder(e))
	}
	e.Canary("Job")
	second.Reaches(1, harness.Objects, "state=scheduled")

	// A leader that cannot renew stands down, and campaigns again.
	e.Proxy.Refuse(http.StatusInternalServerError, func(r *http.Request) bool { return r.Method == http.MethodPut })
	second.Reaches(0, "ttlgc_leader")
	job := e.Create(workload.Job("without-a-leader").TTL("0"))
	third := e.Daemon(cluster.Electing()...)
	e.Untouched(job)
	third.Kill()
	e.Proxy.Intercept(nil)
	e.Gone(job)

	fourth := e.Daemon(cluster.Electing()...)
	second.Kill()
	e.Canary("Job")
	fourth.Reaches(1, "ttlgc_leader")
	e.Untouched(waiting)
}
