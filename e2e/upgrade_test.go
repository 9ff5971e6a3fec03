package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func TestUpgradeFromEachRelease(t *testing.T) {
	releases := strings.Fields(os.Getenv("E2E_RELEASES"))
	if len(releases) == 0 {
		t.Skip("the released commits are not in this checkout's history")
	}
	t.Parallel()
	for _, release := range releases {
		t.Run(filepath.Base(release), func(t *testing.T) { bareEnv(t).upgradeFrom(release) })
	}
}

// upgradeFrom takes the folder of a release, with its programs in bin.
func (e *env) upgradeFrom(release string) {
	e.must(e.InstallCRDs(e.ctx, workload.KindOf("Workflow").SmallCRD(), workload.KindOf("DaskJob").SmallCRD()))
	e.startCollector()
	values := e.file("values.yaml", `config: {maxDeletesPerSecond: 4, rules: [{resources: ["*"], ttl: "5m,failed=30d"}]}`)
	e.succeeded(e.helm("install", "ttlgc", filepath.Join(release, "deploy", "helm", "ttlgc"), "--create-namespace", "--values", values))

	held, parked := e.create(workload.Job("held").NativeTTL(0)), e.create(workload.Job("parked").NativeTTL(0).TTL("30d"))
	e.succeeded(e.begin(e.Command(e.ctx, filepath.Join(release, "bin", "kubectl-ttl"), "hold", "job/held", "--reason=evidence"))())
	kept := []*object{held, parked, e.create(workload.Job("failed").State("failed")), e.create(workload.Job("running").State("running")),
		e.create(workload.New("Workflow", "recent").At(time.Now())), e.create(workload.New("DaskJob", "of-a-newer-kind").TTL("0"))}
	backlog := e.createMany(30, workload.Job("backlog"))

	args, environment := commandLine(e.installed())
	old, err := e.SpawnDaemonAt(filepath.Join(release, "bin", "ttlgc"), e.asDaemon, environment,
		append(args, "--leader-elect-namespace="+cluster.HomeNamespace)...)
	e.must(err)
	e.t.Cleanup(old.Kill)
	e.must(old.AwaitReady(e.ctx))
	e.eventually("the release has parked both Jobs, and begun on the backlog", func() bool {
		return e.get(held).GetAnnotations()["ttlgc.dev/spec-ttl"] == "0" && e.get(parked).GetAnnotations()["ttlgc.dev/spec-ttl"] == "0" &&
			strings.Contains(old.Log(), `"msg":"deleted"`)
	})
	e.kubectl("ttl pause --reason=upgrading") // so that a backlog is left, however slow the upgrade is
	for i, obj := range kept {
		kept[i] = e.get(obj)
	}

	// As in a rolling update, the new replica stands by before the old one stops.
	e.succeeded(e.helm("upgrade", "ttlgc", chart(), "--reuse-values"))
	e.kubectl("-n ttlgc-system get configmap ttlgc --as anyone")
	d := e.runInstalled()
	old.Terminate()
	e.equal(0, old.ExitCode())
	e.logs(d, `"msg":"leading"`)
	e.contains(e.try("ttl status").out, "upgrading")
	e.kubectl("ttl resume")
	// The release's first start is less than a day old, so what is left of its backlog meets the grace that is now the default.
	e.statusShows("the backlog in grace", func(s status) bool { return s.Working && s.InGrace > 0 })
	e.kubectl("ttl approve -A --yes")
	e.gone(backlog...)
	e.exceeds(d, 0, deletions)
	e.canary()
	for _, obj := range kept {
		e.equal(fmt.Sprint(obj.GetName(), " ", obj.GetResourceVersion()), fmt.Sprint(obj.GetName(), " ", e.get(obj).GetResourceVersion()))
	}
	e.contains(e.kubectl("ttl explain job/held").out, "evidence")
	e.kubectl("ttl release job/held")
	e.gone(held)
}
