package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

const inGrace = "ttlgc_objects_in_grace"

func withGrace(grace, ttl string) string {
	return fmt.Sprintf("grace: %s\nrules: [{name: all, resources: [jobs], ttl: %s}]\n", grace, ttl)
}

// status is the part of `kubectl ttl status -o json` that tests ask about.
type status struct {
	Working, Alive, Paused, DryRun, ConfigValid, Approved bool
	ConfigHash, GraceEndsAt, FormerGrace                  string
	InGrace                                               int
	Namespaces, NotReady                                  []string
}

// statusShows waits for the status, as a user with no rights of their own sees it.
func (e *env) statusShows(what string, holds func(status) bool) (s status) {
	e.t.Helper()
	e.eventually("the status shows "+what, func() bool {
		r := e.try("ttl status -o json --as anyone")
		s = status{}
		e.must(json.Unmarshal([]byte(r.out), &s))
		e.equal(map[bool]int{true: 0, false: 2}[s.Working], r.status)
		return holds(s)
	})
	return s
}

// approveShorterGrace is for a config that shortens a grace which the daemon has run with.
func (e *env) approveShorterGrace() {
	e.t.Helper()
	e.statusShows("the earlier grace", func(s status) bool { return s.FormerGrace != "" })
	e.kubectl("ttl approve -A --yes")
	e.statusShows("no earlier grace", func(s status) bool { return s.FormerGrace == "" })
}

func TestGrace(t *testing.T) {
	e := newEnv(t)
	team := e.namespace("team", "")
	backlog := e.createMany(3, workload.Job("old").In("team"))
	e.configure(withGrace("24h", "30d"))
	d := e.daemon(electing...)
	e.reaches(d, 3, objects, "state=scheduled")
	reloaded := func(body string) {
		reloads := strings.Count(d.Log(), "config reloaded")
		e.configure(body)
		e.eventually("the config is reloaded", func() bool { return strings.Count(d.Log(), "config reloaded") > reloads })
	}

	e.run("a typo is taken back", func(e *env) {
		reloaded(withGrace("24h", "30m"))
		e.reaches(d, 3, inGrace, ofJobs)
		e.contains(d.Log(), `rule \"all\": ttl from 30d to 30m`, `"hash":"c`)
		e.contains(e.warnings(team, "InGrace")[0].Message, "3 finished objects", "kubectl ttl list -n team --grace",
			"kubectl ttl approve -n team")
		e.contains(e.kubectl("ttl explain -n team job/old-0").out, "scheduled (in grace), expires in 2",
			"unapproved change of the config")
		e.equal(3, strings.Count(e.kubectl("ttl list -n team --grace -o json").out, `"grace": true`))
		newer := e.create(workload.Job("newer").In("team").At(time.Now().Add(time.Second - 30*time.Minute)))
		e.gone(e.create(workload.Job("elsewhere").At(time.Now().Add(-30*time.Minute))), e.create(workload.Job("own").In("team").TTL("0")))
		e.reaches(d, 4, "ttlgc_namespace_objects_in_grace", "object_namespace=team")
		e.reaches(d, 1, "ttlgc_rule_deletions_total", "rule=all")
		e.equal(1, len(e.warnings(team, "InGrace")))
		reloaded(withGrace("24h", "30d"))
		e.reaches(d, 0, inGrace)
		e.untouched(append(backlog, newer)...)
		e.remove(newer)
	})

	// The daemons belong to the whole test, so these steps are no subtests.
	reloaded(withGrace("24h", "30m"))
	ends := e.statusShows("grace", func(s status) bool { return s.InGrace == 3 }).GraceEndsAt
	standby := e.daemon(electing...)
	e.canary()
	d.Terminate()
	d = standby
	e.reaches(d, 3, inGrace)
	d.Terminate()
	e.statusShows("no leader", func(s status) bool { return !s.Alive })
	d = e.daemon(electing...)
	e.canary()
	e.equal(ends, e.statusShows("grace", func(s status) bool { return s.Working && s.InGrace == 3 }).GraceEndsAt)
	e.equal(ends, e.verdicts(e.try("ttl list -n team -o json"))[0].ExpiresAt)
	e.untouched(backlog...)

	e.run("an approval covers one config", func(e *env) {
		r := e.try("ttl approve")
		e.failed(r, 1, "Delete 3 objects now?", "--yes")
		e.contains(r.out, "job.batch/old-2")
		command := e.Kubectl(e.ctx, "ttl", "approve")
		command.Stdin = strings.NewReader("y\n")
		e.succeeded(e.begin(command)())
		e.gone(backlog...)
		next := e.create(workload.Job("next").In("team").At(time.Now().Add(-20 * time.Minute)))
		reloaded(withGrace("24h", "10m"))
		e.reaches(d, 1, inGrace)
		e.untouched(next)
		e.kubectl("ttl approve -n team --yes")
		e.gone(next)
	})

	// Two changes while no daemon runs: a default is removed, and another is made.
	e.namespace("removed", "annotations: {ttlgc.dev/ttl: 30d}")
	unprotected, shortened := e.create(workload.Job("job").In("removed")),
		e.create(workload.Job("job").In("team").At(time.Now().Add(-5*time.Minute)))
	e.annotate(e.configMap(), "approved", e.statusShows("a hash", func(status) bool { return true }).ConfigHash)
	e.statusShows("the approval", func(s status) bool { return s.Approved })
	e.canary()
	d.Kill()
	e.kubectl("annotate namespace removed ttlgc.dev/ttl-")
	e.annotate(team, "ttl", "3m")
	d = e.daemon()
	e.reaches(d, 2, inGrace)
	e.contains(e.kubectl("ttl approve --yes").errOut, "approve -n removed", "approve -n team")
	e.annotate(team, "approved", time.Now().Add(time.Hour).Format(time.RFC3339))
	e.warnings(team, "InvalidApproval")
	e.canary()
	e.untouched(unprotected, shortened)
	e.remove(unprotected)
	e.remove(shortened)

	e.run("the end of a dry run, and of the grace", func(e *env) {
		reloaded("dryRun: true\n" + withGrace("5s", "10m"))
		e.approveShorterGrace()
		job := e.create(workload.Job("job"))
		e.reaches(d, 1, objects, "state=due")
		e.statusShows("the dry run", func(s status) bool { return s.DryRun && s.Working })
		ended := time.Now()
		reloaded(withGrace("5s", "10m"))
		e.gone(job)
		if waited := time.Since(ended); waited < 4*time.Second {
			e.t.Errorf("it went %s after the dry run", waited)
		}
	})
	e.run("without the status ConfigMap, times count from the start", func(e *env) {
		d.Kill()
		e.configure(withGrace("24h", "30m"))
		e.refuse(http.StatusForbidden, func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/ttlgc-status") })
		job := e.create(workload.Job("job"))
		d := e.daemon()
		e.gone(e.create(workload.Job("ordinary").In("removed").At(time.Now().Add(-30 * time.Minute))))
		e.untouched(job)
		e.equal(1, strings.Count(d.Log(), "will not outlast this process"))
	})
}

// No config here but one names a grace.
func TestGraceByDefault(t *testing.T) {
	e := newEnv(t)
	ruled := func(ttl string) string { return "rules: [{name: all, resources: [jobs], ttl: " + ttl + "}]\n" }
	configure := func(body string) { e.must(e.ConfigureExactly(e.ctx, body)) }
	waits := func(objects ...*object) {
		e.t.Helper()
		e.statusShows(fmt.Sprint(len(objects), " in grace"), func(s status) bool { return s.Working && s.InGrace == len(objects) })
		e.canary()
		e.untouched(objects...)
	}
	e.namespace("team", "annotations: {ttlgc.dev/ttl: 10m}")
	e.namespace("outside", "")
	scoped := append(cluster.Electing(), "--namespace=default", "--namespace=team")

	// The first start.
	backlog := []*object{e.create(workload.Job("old")), e.create(workload.Job("old").In("team"))}
	outside := e.create(workload.Job("old").In("outside"))
	configure(ruled("30m"))
	d := e.daemon(scoped...)
	waits(backlog...)
	e.logs(d, `"objects":2,"namespaces":2`)
	e.contains(d.Log(), `"toDeleteThemNow":"kubectl ttl approve -A"`)
	e.contains(e.kubectl("ttl status").out, "2 objects, until 20", "kubectl ttl approve -A")
	e.contains(e.kubectl("ttl approve --yes").errOut, "kubectl ttl approve -n team")
	e.gone(backlog[0])
	waits(backlog[1])
	approved := e.get(e.configMap()).GetAnnotations()["ttlgc.dev/approved"]

	// Someone empties the status, while a leader runs and then while none does.
	wipe := e.file("status.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: ttlgc-status, namespace: ttlgc-system}}")
	ends := e.statusShows("a time", func(status) bool { return true }).GraceEndsAt
	e.kubectl("replace -f", wipe)
	e.statusShows("the same time again", func(s status) bool { return s.GraceEndsAt == ends })
	d.Terminate()
	e.kubectl("annotate namespace team ttlgc.dev/ttl-")
	e.kubectl("replace -f", wipe)
	d = e.daemon(scoped...)
	waits(backlog[1])
	e.kubectl("ttl approve -A --yes")
	e.gone(backlog[1])

	// A rollback brings a config back together with its approval.
	configure(ruled("30d"))
	e.logs(d, "ttl from 30m to 30d")
	later := e.create(workload.Job("later"))
	e.annotate(e.configMap(), "approved", approved)
	configure(ruled("30m"))
	waits(later)
	e.contains(e.kubectl("ttl approve --yes").out, approved+"@20")
	e.gone(later)

	// The daemon is let into another namespace.
	d.Terminate()
	d = e.daemon(electing...)
	waits(outside)

	// A CronJob goes without its runs, and then the grace goes.
	cronJob := e.createObject(e.cronJobManifest("nightly", "annotations: {ttlgc.dev/ttl: 30d}", "schedule: '@yearly'"))
	run := e.create(workload.Job("run").OwnedBy(cronJob))
	e.reaches(d, 2, objects, "state=scheduled")
	e.kubectl("delete cronjob nightly --cascade=orphan")
	run = e.get(run)
	waits(outside, run)
	configure("grace: 0\n" + ruled("30m"))
	e.statusShows("the earlier grace", func(s status) bool { return s.FormerGrace == "1d" })
	waits(outside, run)
	e.kubectl("ttl approve --yes")
	e.gone(outside, run)
}

func TestThePluginKnowsTheDaemon(t *testing.T) {
	e := newEnv(t, "PipelineRun", "TaskRun")
	e.namespace("team", "annotations: {operator.tekton.dev/prune.skip: 'true'}")
	e.create(workload.Job("native").NativeTTL(86400))
	e.create(workload.Job("outside").In("team").TTL("0").Annotate("janitor/ttl", "forever"))
	e.create(workload.New("Pod", "step").In("team").OwnedBy(e.create(workload.New("TaskRun",
		"task").In("team").OwnedBy(e.create(workload.New("PipelineRun", "run").In("team"))))))
	const rules = "rules: [{name: runs, resources: [pr], ttl: 5m}, {name: unused, resources: [jobs], selector: nobody, ttl: 1d}]\n"

	e.run("plan", func(e *env) {
		e.configure("dryRun: true\n" + rules)
		values := e.file("values.yaml", "replicas: 1\nconfig:\n  grace: 24h\n  "+rules)
		r := e.kubectl("ttl plan -o wide --config", values)
		e.contains(squeezed(r.out), "IN GRACE WITH OWNER\n", "team pipelineruns.tekton.dev 0 0 1 1 0 0 1 0\n",
			"team pods 0 0 0 0 0 0 0 1\n",
			"team jobs.batch outside newly-deleted", "with its owner", "Rules that match nothing: unused\n",
			"outside janitor/ttl=forever", "run operator.tekton.dev/prune.skip=true on its Namespace")
		e.failed(e.try("ttl plan --max-deletes 1 --config", values), 2, "2 objects would be overdue")
		e.kubectl("ttl plan --max-deletes 2 --cache-dir /nowhere --config", values)
		e.contains(squeezed(e.kubectl("ttl plan -o wide --config-map not/installed --config", values).out),
			"team jobs.batch outside newly-deleted")

		hash := regexp.MustCompile(`approved: c[0-9a-f]+`).FindString(r.out)
		approved := e.file("approved.yaml", string(e.read(values))+hash)
		e.contains(squeezed(e.kubectl("ttl plan --config", approved).out), "team pipelineruns.tekton.dev 1 1 1 1 0 0 0 0\n")
		command := e.Kubectl(e.ctx, "ttl", "check", "--strict", "-")
		command.Stdin = strings.NewReader(e.succeeded(e.helm("template", "ttlgc", chart(), "--values", approved)).out)
		e.contains(e.succeeded(e.begin(command)()).out, strings.TrimPrefix(hash, "approved: "))
		e.failed(e.try("ttl check --strict", e.file("bare.yaml", cluster.ConfigText("grace: 24"))), 1, "24 has no unit", "--strict")
	})
	e.configure("")
	e.run("before any daemon", func(e *env) {
		e.failed(e.try("ttl status"), 2, "no leader is known")
		r := e.kubectl("ttl hold job/native --until 7d")
		e.contains(r.out, "NOT protected yet", "expires in 7d")
		e.contains(r.errOut, "no ttlgc daemon is known to be running")
		e.contains(e.kubectl("ttl explain job/native").out, "The hold was made by admin at 20")
	})
	d := e.daemon(cluster.ConfigMapFlag, "--namespace=default")
	e.run("its scope", func(e *env) {
		e.statusShows("it working", func(s status) bool { return s.Working && fmt.Sprint(s.Namespaces) == "[default]" })
		e.contains(squeezed(e.kubectl("ttl status").out), "Leader: alive\n", "Scope: default\n", "Grace: off\n")
		e.contains(e.kubectl("ttl explain job/outside -n team").out, "kept (excluded)", "works only in these namespaces: default")
	})
	e.run("a pause, an invalid config and a kind that is not ready", func(e *env) {
		e.kubectl("ttl pause --reason drill")
		e.contains(e.try("ttl status").out, `ttlgc.dev/hold="drill"`)
		e.kubectl("ttl resume")
		e.configure("rules: 7")
		e.statusShows("the fault", func(s status) bool { return !s.ConfigValid && !s.Paused && !s.Working })
		e.contains(e.kubectl("ttl list").errOut, "goes by the last good one")
		e.configure("")
		e.refuse(http.StatusForbidden, func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/taskruns") })
		e.proxy.CutWatches()
		e.statusShows("the kind", func(s status) bool {
			return fmt.Sprint(s.NotReady) == "[taskruns.tekton.dev]" && s.ConfigValid && !s.Working
		})
	})
	d.Terminate()
	e.statusShows("that it has stopped", func(s status) bool { return !s.Alive })
	e.contains(e.kubectl("ttl list").errOut, "no ttlgc daemon is running")
}
