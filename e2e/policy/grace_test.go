package policy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func TestGrace(t *testing.T) {
	e := harness.New(t)
	team := e.Namespace("team", "")
	backlog := e.CreateMany(3, workload.Job("old").In("team"))
	e.Configure(harness.WithGrace("24h", "30d"))
	d := e.Daemon(cluster.Electing()...)
	d.Reaches(3, harness.Objects, "state=scheduled")
	reloaded := func(body string) {
		reloads := strings.Count(d.Log(), "config reloaded")
		e.Configure(body)
		e.Eventually("the config is reloaded", func() bool { return strings.Count(d.Log(), "config reloaded") > reloads })
	}

	e.Run("a typo is taken back", func() {
		reloaded(harness.WithGrace("24h", "30m"))
		d.Reaches(3, harness.InGrace, harness.OfJobs)
		e.Contains(d.Log(), `rule \"all\": ttl from 30d to 30m`, `"hash":"c`)
		e.Contains(e.Warnings(team, "InGrace")[0].Message, "3 finished objects", "kubectl ttl list -n team --grace",
			"kubectl ttl approve -n team")
		e.Contains(e.Kubectl("ttl explain -n team job/old-0").Out, "scheduled (in grace), expires in 2",
			"unapproved change of the config")
		e.Equal(3, strings.Count(e.Kubectl("ttl list -n team --grace -o json").Out, `"grace": true`))
		newer := e.Create(workload.Job("newer").In("team").At(time.Now().Add(time.Second - 30*time.Minute)))
		e.Gone(e.Create(workload.Job("elsewhere").At(time.Now().Add(-30*time.Minute))), e.Create(workload.Job("own").In("team").TTL("0")))
		d.Reaches(4, "ttlgc_namespace_objects_in_grace", "object_namespace=team")
		d.Reaches(1, "ttlgc_rule_deletions_total", "rule=all")
		e.Equal(1, len(e.Warnings(team, "InGrace")))
		reloaded(harness.WithGrace("24h", "30d"))
		d.Reaches(0, harness.InGrace)
		e.Untouched(append(backlog, newer)...)
		e.Remove(newer)
	})

	// The daemons belong to the whole test, so these steps are no subtests.
	reloaded(harness.WithGrace("24h", "30m"))
	ends := e.StatusShows("grace", func(s harness.Status) bool { return s.InGrace == 3 }).GraceEndsAt
	standby := e.Daemon(cluster.Electing()...)
	e.Canary("Job")
	d.Terminate()
	d = standby
	d.Reaches(3, harness.InGrace)
	d.Terminate()
	e.StatusShows("no leader", func(s harness.Status) bool { return !s.Alive })
	d = e.Daemon(cluster.Electing()...)
	e.Canary("Job")
	e.Equal(ends, e.StatusShows("grace", func(s harness.Status) bool { return s.Working && s.InGrace == 3 }).GraceEndsAt)
	e.Equal(ends, e.Try("ttl list -n team -o json").Verdicts()[0].ExpiresAt)
	e.Untouched(backlog...)

	e.Run("an approval covers one config", func() {
		r := e.Try("ttl approve")
		r.Fails(1, "Delete 3 objects now?", "--yes")
		e.Contains(r.Out, "Approving immediately deletes 3 objects in 1 namespace.", "/old-2 ")
		command := e.Cluster.Kubectl(e.Ctx, "ttl", "approve")
		command.Stdin = strings.NewReader("y\n")
		e.Exec(command).Succeeds()
		e.Gone(backlog...)
		next := e.Create(workload.Job("next").In("team").At(time.Now().Add(-20 * time.Minute)))
		reloaded(harness.WithGrace("24h", "10m"))
		d.Reaches(1, harness.InGrace)
		e.Untouched(next)
		e.Kubectl("ttl approve -n team --yes")
		e.Gone(next)
	})

	// Two changes come while no daemon runs: a default is removed, and another is made.
	e.Namespace("removed", "annotations: {ttlgc.dev/ttl: 30d}")
	unprotected, shortened := e.Create(workload.Job("job").In("removed")),
		e.Create(workload.Job("job").In("team").At(time.Now().Add(-5*time.Minute)))
	e.Annotate(harness.ConfigMap(), "approved", e.StatusShows("a hash", func(harness.Status) bool { return true }).ConfigHash)
	e.StatusShows("the approval", func(s harness.Status) bool { return s.Approved })
	e.Canary("Job")
	d.Kill()
	e.Kubectl("annotate namespace removed ttlgc.dev/ttl-")
	e.Annotate(team, "ttl", "3m")
	d = e.Daemon()
	d.Reaches(2, harness.InGrace)
	e.Contains(e.Kubectl("ttl approve --yes").ErrOut, "approve -n removed", "approve -n team")
	e.Annotate(team, "approved", time.Now().Add(time.Hour).Format(time.RFC3339))
	e.Warnings(team, "InvalidApproval")
	e.Spared(unprotected, shortened)
	e.Remove(unprotected)
	e.Remove(shortened)

	e.Run("the end of a dry run, and of the grace", func() {
		reloaded("dryRun: true\n" + harness.WithGrace("5s", "10m"))
		e.ApproveShorterGrace()
		job := e.Create(workload.Job("job"))
		d.Reaches(1, harness.Objects, "state=due")
		e.StatusShows("the dry run", func(s harness.Status) bool { return s.DryRun && s.Working })
		ended := time.Now()
		reloaded(harness.WithGrace("5s", "10m"))
		e.Gone(job)
		if waited := time.Since(ended); waited < 4*time.Second {
			e.T.Errorf("it went %s after the dry run", waited)
		}
	})
	e.Run("without the status ConfigMap, all that could be in grace is", func() {
		d.Kill()
		e.Configure(harness.WithGrace("24h", "30m"))
		e.Proxy.Refuse(http.StatusForbidden, func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/ttlgc-status") })
		job := e.Create(workload.Job("job"))
		d := e.Daemon()
		ordinary := e.Create(workload.Job("ordinary").In("removed").At(time.Now().Add(-30 * time.Minute)))
		e.Spared(job, ordinary)
		e.Equal(1, strings.Count(d.Log(), "cannot read when the config and the Namespaces last changed"))
		e.Proxy.Intercept(nil)
		e.Gone(ordinary)
		e.Untouched(job)
	})
}

// No config here but one names a grace.
func TestGraceByDefault(t *testing.T) {
	e := harness.New(t)
	ruled := func(ttl string) string {
		return "excludeNamespaces: [misspelt]\nrules: [{name: idle, resources: [jobs], selector: nobody, ttl: 30},\n" +
			"  {name: all, resources: [jobs], ttl: " + ttl + "}]\n"
	}
	configure := func(body string) { e.Must(e.Cluster.ConfigureExactly(e.Ctx, body)) }
	waits := func(jobs ...*cluster.Object) {
		e.T.Helper()
		e.StatusShows(fmt.Sprint(len(jobs), " in grace"), func(s harness.Status) bool { return s.Working && s.InGrace == len(jobs) })
		e.Spared(jobs...)
	}
	e.Namespace("team", "annotations: {ttlgc.dev/ttl: 10m}")
	e.Namespace("outside", "")
	scoped := append(cluster.Electing(), "--namespace=default", "--namespace=team")

	// The daemon starts for the first time.
	backlog := []*cluster.Object{e.Create(workload.Job("old")), e.Create(workload.Job("old").In("team"))}
	outside := e.Create(workload.Job("old").In("outside"))
	configure(ruled("30m"))
	d := e.Daemon(scoped...)
	waits(backlog...)
	d.Logs(`"objects":2,"namespaces":2`)
	e.Contains(d.Log(), `"toDeleteThemNow":"kubectl ttl approve -A"`)
	e.Contains(e.Kubectl("ttl status").Out, "2 objects, until 20", "kubectl ttl approve -A")
	e.Kubectl("create clusterrole no-leases --verb=get,list --resource=configmaps,namespaces,jobs")
	e.Kubectl("create clusterrolebinding no-leases --clusterrole=no-leases --user=reader")
	e.Kubectl("create clusterrolebinding discovery --clusterrole=system:discovery --user=reader")
	e.Eventually("an unreadable Lease is not taken for a dead daemon", func() bool {
		r := e.Try("ttl status --as=reader --as-group=system:unauthenticated") // Every authenticated user may read the Lease.
		return strings.Contains(r.ErrOut, "no leader is known (its Lease cannot be read")
	})
	approval := e.Kubectl("ttl approve --yes")
	e.Contains(approval.Out, "Approving immediately deletes 1 object in 1 namespace.", "Rules that match nothing: idle\n")
	e.Contains(approval.ErrOut, "kubectl ttl approve -n team", "30 has no unit", "has misspelt, but no such namespace")
	e.Gone(backlog[0])
	waits(backlog[1])
	approved := e.Get(harness.ConfigMap()).GetAnnotations()["ttlgc.dev/approved"]

	// Someone empties the status, while a leader runs and then while none does.
	wipe := e.File("status.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ttlgc-status, namespace: ttlgc-system}")
	ends := e.StatusShows("a time", func(harness.Status) bool { return true }).GraceEndsAt
	e.Kubectl("replace -f", wipe)
	e.StatusShows("the same time again", func(s harness.Status) bool { return s.GraceEndsAt == ends })
	d.Terminate()
	e.Kubectl("annotate namespace team ttlgc.dev/ttl-")
	e.Kubectl("replace -f", wipe)
	d = e.Daemon(scoped...)
	waits(backlog[1])
	e.Kubectl("ttl approve -A --yes")
	e.Gone(backlog[1])

	// A rollback brings a config back together with its approval.
	configure(ruled("30d"))
	d.Logs("ttl from 30m to 30d")
	later := e.Create(workload.Job("later"))
	e.Annotate(harness.ConfigMap(), "approved", approved)
	configure(ruled("30m"))
	waits(later)
	e.Contains(e.Kubectl("ttl approve --yes").Out, approved+"@20")
	e.Gone(later)

	// The daemon is let into another namespace.
	d.Terminate()
	d = e.Daemon(cluster.Electing()...)
	waits(outside)

	// A CronJob goes without its runs, and then the grace goes.
	cronJob := e.CreateObject(workload.CronJob("nightly", "annotations: {ttlgc.dev/ttl: 30d}", "schedule: '@yearly'"))
	run := e.Create(workload.Job("run").OwnedBy(cronJob))
	d.Reaches(2, harness.Objects, "state=scheduled")
	e.Kubectl("delete cronjob nightly --cascade=orphan")
	run = e.Get(run)
	waits(outside, run)
	configure("grace: 0\n" + ruled("30m"))
	e.StatusShows("the earlier grace", func(s harness.Status) bool { return s.FormerGrace == "1d" })
	waits(outside, run)
	e.Kubectl("ttl approve --yes")
	e.Gone(outside, run)
}
