package plugin

import (
	"strings"
	"testing"

	"github.com/ttlgc/ttlgc/e2e/harness"
)

// No controller runs, so the cluster changes only through the test and the daemon.
func TestPluginOutput(t *testing.T) {
	e := harness.Bare(t)
	var err error
	e.AsDaemon, err = e.Cluster.InstallRBAC(e.Ctx)
	e.Must(err)
	e.Run("warnings of losses", func() { warnsOfLosses(e) })
	e.Run("golden", func() {
		e.Kubectl("delete jobs,pods --all -A --wait=false")
		g := &transcripts{scene: newScene(e), byCommand: map[string]string{}}
		showWithoutCluster(g)
		showBeforeInstall(g)
		showRecords(g)
		showWithDaemon(g)
		g.checkFiles()
	})
}

func showWithoutCluster(g *transcripts) {
	g.File("values.yaml", "config:\n"+indent(sceneConfig))
	g.File("stricter.yaml", "config:\n"+indent(strings.Replace(sceneConfig, "7d", "3d", 1)))
	g.File("doubtful.yaml", "config: {rules: [{name: all, resources: [jobs], ttl: 7}, {name: ci, resources: [jobs], ttl: 1d}]}")
	g.File("wrong.yaml", "config:\n  minTtl: 1h\n  rules: [{resources: [jbos], ttl: 1 month}]\n")
	g.File("janitor.yaml", `rules:
  - {id: previews, resources: [jobs], jmespath: "metadata.labels.env == 'preview'", ttl: 4d}
  - {id: old-deployments, resources: [deployments], jmespath: "metadata.labels.env == 'preview'", ttl: 7d}`)
	g.show("This needs no cluster.",
		"help",
		"completion bash | head -n 1",
		"check values.yaml", "check --strict doubtful.yaml", "check wrong.yaml",
		"migrate janitor.yaml")
}

func indent(text string) string { return "  " + strings.ReplaceAll(text, "\n", "\n  ") }

func showBeforeInstall(g *transcripts) {
	const configMaps = "configmaps ttlgc ttlgc-status -n ttlgc-system"
	installed := g.File("installed.yaml", g.Kubectl("get -o yaml "+configMaps).Out)
	g.Kubectl("delete " + configMaps)
	g.Grant("{kind: User, name: viewer}", "{apiGroups: [batch], resources: [jobs], verbs: [list]}")
	g.show("ttlgc is not installed.",
		"report -A", "report -A --by team -o wide", "report -A -o config", "report -n ci -o json", "report -A --as viewer",
		"report -n default",
		"status", "list -A", "plan --config values.yaml")
	g.Kubectl("create -f", installed)
}

func showRecords(g *transcripts) {
	g.show("The archive has three runs that are gone from the cluster.",
		"history -A", "history -n analytics -o wide", "history -n analytics --limit 1 -o json",
		"show -n analytics job/export-29100", "show -n analytics job/never-was",
		"logs -n analytics job/export-29100",
		"grep -n analytics 'last words'", "grep -n analytics panic",
		"diff -n analytics cronjob/export",
		"explain -n analytics job/export-29100",
		"rerun -n analytics job/backfill --dry-run -o yaml",
		"forget -n analytics job/export-29099", "forget -n analytics job/export-29099 --yes")
}

func showWithDaemon(g *transcripts) {
	g.Must(g.Cluster.ConfigureExactly(g.Ctx, sceneConfig))
	g.Daemon()
	g.StatusShows("the whole scene", func(s harness.Status) bool {
		return s.Working && s.InGrace == overdueRuns && s.Backlog.Unfinished.Objects == stuckRuns
	})
	g.show("The daemon has just started with values.yaml.",
		"status", "status -o json", "report -A", "kinds", "kinds -o wide",
		"list -A", "list -n ci", "list -n ci -o wide", "list -n ci --children", "list -A --summary", "list -n analytics -o json",
		"list cm",
		"explain -n ci job/build-7c9d4", "explain -n ci job/build-7c9d4 -o wide", "explain -n ci job/build-7c9d4 -o json",
		"explain -n ci job/build-2f8b6", "explain -n ci pod/build-2f8b6-x7k2p", "explain -n ci job/deploy-preview",
		"explain -n ci job/smoke-test", "explain -n analytics job/evidence", "explain -n analytics cronjob/export",
		"plan --config stricter.yaml", "plan --config stricter.yaml -o wide", "plan --config stricter.yaml -n ci -o json",
		"plan --config stricter.yaml --max-deletes 1",
		"wait -n ci job/build-7c9d4 --for=succeeded", "wait -n analytics job/evidence --for=succeeded",
		"approve -A", "approve -A -o wide", "approve -A --yes")
	g.StatusShows("that grace has ended", func(s harness.Status) bool { return s.InGrace == 0 })
	g.show("Grace has ended.",
		"set -n ci job/build-7c9d4 1h", "set -n ci job/build-7c9d4 14d", "set -n ci job/build-7c9d4 --clear",
		"hold -n ci job/build-7c9d4 --reason 'flaky test'", "release -n ci job/build-7c9d4",
		"hold -n ci job/build-7c9d4 --until 10d30m",
		"migrate --holds -A --yes",
		"rerun -n analytics job/backfill",
		"pause --reason 'checking the rules'", "resume")
}
