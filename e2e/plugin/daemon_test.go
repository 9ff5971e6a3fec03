package plugin

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func TestThePluginKnowsTheDaemon(t *testing.T) {
	e := harness.New(t, "PipelineRun", "TaskRun")
	e.Namespace("team", "annotations: {operator.tekton.dev/prune.keep: '9'}")
	e.Create(workload.Job("native").NativeTTL(86400))
	e.Create(workload.Job("outside").In("team").TTL("0").Annotate("janitor/ttl", "forever"))
	e.Create(workload.New("Pod", "step").In("team").OwnedBy(e.Create(workload.New("TaskRun",
		"task").In("team").OwnedBy(e.Create(workload.New("PipelineRun", "run").In("team"))))))
	const rules = "rules: [{name: runs, resources: [pr], ttl: 5m}, {name: unused, resources: [jobs], selector: nobody, ttl: 1d}]\n"

	e.Run("before an install", func() { saysNotInstalled(e) })
	e.Run("plan", func() {
		e.Configure("dryRun: true\n" + rules)
		values := e.File("values.yaml", "replicas: 1\nconfig:\n  grace: 24h\n  "+rules)
		r := e.Kubectl("ttl plan -o wide --config", values)
		e.Contains(harness.Squeezed(r.Out), "NOW IN GRACE WITHIN 1H", "team pipelineruns.tekton.dev 0 1 0 1 1 0 0 0\n",
			"team pods 0 0 0 0 0 0 0 1\n", "would delete 3 objects, plus 2 children,",
			"team jobs.batch outside newly-deleted", "with its owner", "Rules that match nothing: unused\n",
			"outside janitor/ttl=forever", "run operator.tekton.dev/prune.keep=9 on its Namespace")
		e.Try("ttl plan --max-deletes 1 --config", values).Fails(2, "2 objects would be overdue")
		e.Kubectl("ttl plan --max-deletes 2 --cache-dir /nowhere --config", values)
		e.Contains(harness.Squeezed(e.Kubectl("ttl plan -o wide --config-map not/installed --config", values).Out),
			"team jobs.batch outside newly-deleted")

		hash := regexp.MustCompile(`approved: c[0-9a-f]+`).FindString(r.Out)
		approved := e.File("approved.yaml", string(e.Read(values))+hash)
		e.Contains(harness.Squeezed(e.Kubectl("ttl plan --config", approved).Out), "team pipelineruns 1 1 1 1 0 0 0\n")
		command := e.Cluster.Kubectl(e.Ctx, "ttl", "check", "--strict", "-")
		command.Stdin = strings.NewReader(e.Helm("template", "ttlgc", harness.Chart(), "--values", approved).Succeeds().Out)
		e.Contains(e.Exec(command).Succeeds().Out, strings.TrimPrefix(hash, "approved: "))
		e.Try("ttl check --strict", e.File("bare.yaml", cluster.ConfigText("grace: 24"))).Fails(1, "24 has no unit", "--strict")
	})
	e.Run("other cleaners", func() { carryOverHolds(e) })
	e.Run("a release that lets Pods go", func() { editsCountPods(e) })
	e.Configure("")
	e.Run("before any daemon", func() {
		e.Try("ttl status").Fails(2, "no leader is known")
		r := e.Kubectl("ttl hold job/native --until 7d")
		e.Contains(r.Out, "NOT protected yet", "expires in 7d")
		e.Contains(r.ErrOut, "no ttlgc daemon is known to be running")
		e.Contains(e.Kubectl("ttl explain job/native").Out, "The hold was made by admin at 20")
	})
	d := e.Daemon(cluster.ConfigMapFlag, "--namespace=default")
	e.Run("its scope", func() {
		e.StatusShows("it working", func(s harness.Status) bool { return s.Working && fmt.Sprint(s.Namespaces) == "[default]" })
		e.Contains(harness.Squeezed(e.Kubectl("ttl status").Out), "Leader: alive\n", "Scope: default\n", "Grace: off\n")
		e.Contains(e.Kubectl("ttl explain job/outside -n team").Out, "kept (excluded)", "works only in these namespaces: default")
	})
	e.Run("stuck work", func() { findsStuckWork(e, d) })
	e.Run("a pause, an invalid config and a kind that is not ready", func() {
		e.Kubectl("ttl pause --reason drill")
		e.Contains(e.Try("ttl status").Out, `ttlgc.dev/hold="drill"`)
		e.Kubectl("ttl resume")
		e.Configure("rules: 7")
		e.StatusShows("the fault", func(s harness.Status) bool { return !s.ConfigValid && !s.Paused && !s.Working })
		e.Contains(e.Kubectl("ttl list").ErrOut, "goes by the last good one")
		e.Configure("")
		e.Proxy.Refuse(http.StatusForbidden, func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/taskruns") })
		e.Proxy.CutWatches()
		e.StatusShows("the kind", func(s harness.Status) bool {
			return fmt.Sprint(s.NotReady) == "[taskruns.tekton.dev]" && s.ConfigValid && !s.Working
		})
	})
	d.Terminate()
	e.StatusShows("that it has stopped", func(s harness.Status) bool { return !s.Alive })
	e.Contains(e.Kubectl("ttl list").ErrOut, "no ttlgc daemon is running")
}
