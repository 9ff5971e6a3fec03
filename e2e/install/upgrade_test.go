package install

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func TestUpgradeFromEachRelease(t *testing.T) {
	releases := strings.Fields(os.Getenv("E2E_RELEASES"))
	if len(releases) == 0 {
		harness.Skip(t, "the released commits are not in this checkout's history")
	}
	t.Parallel()
	for _, release := range releases {
		t.Run(filepath.Base(release), func(t *testing.T) { upgradeFrom(harness.Bare(t), release) })
	}
}

// upgradeFrom takes the folder of a release, with its programs in bin.
func upgradeFrom(e *harness.Env, release string) {
	e.InstallCRDs(workload.KindOf("Workflow").SmallCRD(), workload.KindOf("DaskJob").SmallCRD())
	e.StartKubeGC()
	values := e.File("values.yaml", `config: {maxDeletesPerSecond: 4, rules: [{resources: ["*"], ttl: "5m,failed=30d"}]}`)
	e.Helm("install", "ttlgc", filepath.Join(release, "deploy", "helm", "ttlgc"), "--create-namespace", "--values", values).Succeeds()

	held, parked := e.Create(workload.Job("held").NativeTTL(0)), e.Create(workload.Job("parked").NativeTTL(0).TTL("30d"))
	e.Exec(e.Cluster.Command(e.Ctx, filepath.Join(release, "bin", "kubectl-ttl"), "hold", "job/held", "--reason=evidence")).Succeeds()
	kept := []*cluster.Object{
		held, parked, e.Create(workload.Job("failed").State("failed")), e.Create(workload.Job("running").State("running")),
		e.Create(workload.New("Workflow", "recent").At(time.Now())), e.Create(workload.New("DaskJob", "of-a-newer-kind").TTL("0")),
	}
	backlog := e.CreateMany(30, workload.Job("backlog"))
	checkPolicies := storePolicies(e, release)

	old := e.RunRelease(filepath.Join(release, "bin", "ttlgc"))
	e.Eventually("the release has parked both Jobs, and begun on the backlog", func() bool {
		return e.Get(held).GetAnnotations()["ttlgc.dev/spec-ttl"] == "0" && e.Get(parked).GetAnnotations()["ttlgc.dev/spec-ttl"] == "0" &&
			strings.Contains(old.Log(), `"msg":"deleted"`)
	})
	e.Kubectl("ttl pause --reason=upgrading") // This leaves a backlog, however slow the upgrade is.
	for i, obj := range kept {
		kept[i] = e.Get(obj)
	}

	// The release's defaults are refused, and the step that the message names gives what the values file does.
	upgrade := func(flags ...string) harness.Result {
		return e.Helm(append([]string{"upgrade", "ttlgc", harness.Chart()}, flags...)...)
	}
	upgrade("--reuse-values").Fails(1, "--reset-then-reuse-values")
	advised := upgrade("--reset-then-reuse-values", "--dry-run=server").Succeeds().Out
	upgrade("--values", values).Succeeds()
	e.Contains(advised, strings.TrimSpace(e.Helm("get", "manifest", "ttlgc").Succeeds().Out))

	// As in a rolling update, the new replica stands by before the old one stops.
	e.Kubectl("-n ttlgc-system get configmap ttlgc --as anyone")
	d := e.RunInstalled()
	old.Terminate()
	e.Equal(0, old.ExitCode())
	d.Logs(`"msg":"leading"`)
	e.Contains(e.Try("ttl status").Out, "upgrading")
	e.Kubectl("ttl resume")
	// The release's first start is less than a day old, so what is left of its backlog meets the grace that is now the default.
	e.StatusShows("the backlog in grace", func(s harness.Status) bool { return s.Working && s.InGrace > 0 })
	e.Kubectl("ttl approve -A --yes")
	e.Gone(backlog...)
	d.Exceeds(0, harness.Deletions)
	e.Canary("Job", "Workflow")
	for _, obj := range kept {
		e.Equal(fmt.Sprint(obj.GetName(), " ", obj.GetResourceVersion()), fmt.Sprint(obj.GetName(), " ", e.Get(obj).GetResourceVersion()))
	}
	e.Contains(e.Kubectl("ttl explain job/held").Out, "evidence")
	e.Kubectl("ttl release job/held")
	e.Gone(held)
	checkPolicies()
	if strings.Contains(string(e.Read(filepath.Join(release, "deploy", "helm", "ttlgc", "values.yaml"))), "\narchive:") {
		upgradeAnArchive(e, release)
	}
}

// storePolicies writes some under the release's CRD, if it has one. Its result checks that they still work after the upgrade.
func storePolicies(e *harness.Env, release string) (check func()) {
	if _, err := os.Stat(filepath.Join(release, "deploy", "helm", "ttlgc", "templates", "policies.yaml")); err != nil {
		return func() {}
	}
	e.Kubectl("wait --for=condition=Established crd/retentionpolicies.ttlgc.dev")
	store := func(name, keys string) *cluster.Object {
		return e.CreateObject(workload.Policy("kube-public", name, "{resources: [jobs], "+keys+"}"))
	}
	grouped := store("grouped", "ttl: 'failed=1d, 3600', keepLast: 2, keepLastFor: 600, keepAtMost: '5,canceled=9', groupBy: app")
	// The release's CRD takes these, though no daemon does.
	invalid := []*cluster.Object{store("twice", "ttl: '1h,5d'"), store("long", "ttl: 99999d"), store("empty", "ttl: 1d, groupBy: null")}
	return func() {
		e.Patch(grouped, `{"spec": {"rules": [{"resources": ["jobs"], "keepAtMost": 5, "groupBy": ["app", "tier"]}]}}`)
		e.Readiness(grouped, "Accepted")
		for _, policy := range invalid {
			e.Kubectl("ttl hold -n kube-public --reason=audit retentionpolicy/" + policy.GetName())
			e.Kubectl("patch retentionpolicy -n kube-public --subresource=status --type=merge", policy.GetName(), `-p={"status": null}`)
			e.Kubectl("label retentionpolicy -n kube-public", policy.GetName(), "seen=again")
			e.Readiness(policy, "InvalidPolicy")
		}
	}
}

// upgradeAnArchive starts from values that leave archive.logs to the release's default.
func upgradeAnArchive(e *harness.Env, release string) {
	e.Helm("uninstall", "ttlgc").Succeeds()
	values := e.File("values.yaml", archiveValues("archive: true", "keep: 90d"))
	e.Helm("install", "ttlgc", filepath.Join(release, "deploy", "helm", "ttlgc"), "--values", values).Succeeds()
	before := e.Installed().Spec.Template.Spec

	e.Helm("upgrade", "ttlgc", harness.Chart(), "--reset-then-reuse-values").Fails(1, "archive.logs: false")
	e.Helm("upgrade", "ttlgc", harness.Chart(), "--reset-then-reuse-values", "--set=archive.logs=false").Succeeds()
	after := e.Installed().Spec.Template.Spec
	e.Equal(before.Containers[0].Args, after.Containers[0].Args)
	e.Equal(0, len(after.Volumes))
	e.Equal(false, *after.Containers[0].SecurityContext.ReadOnlyRootFilesystem)
}
