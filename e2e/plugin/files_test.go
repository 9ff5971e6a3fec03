package plugin

import (
	"strings"
	"testing"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/harness"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

func TestPoliciesInFiles(t *testing.T) {
	e := harness.Offline(t)
	cron := workload.CronJob("nightly", `annotations: {ttlgc.dev/ttl: "failed=9d"}`, `schedule: "* * * * *"`)
	var text []string
	for _, obj := range []*cluster.Object{
		workload.Job("a").Label("app", "x").Object(), workload.Job("b").State("failed").OwnedBy(cron).Object(), cron,
		workload.Policy("default", "p", "{resources: [jobs], selector: app=x, ttl: 3d}"),
	} {
		text = append(text, string(e.Read(e.Manifest(obj))))
	}
	e.Contains(e.Kubectl("ttl explain --no-config -f", e.File("all.json", strings.Join(text, "\n"))).Out,
		`3d, from rule "rules[0]" of RetentionPolicy p`, "9d, from the annotation ttlgc.dev/ttl on CronJob nightly",
		"raise its spec.failedJobsHistoryLimit")
}
