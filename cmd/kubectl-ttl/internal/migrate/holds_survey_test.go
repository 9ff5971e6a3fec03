package migrate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
)

func TestWhichMarksNeedAHold(t *testing.T) {
	const forGood = "9999-12-31T23:59:59Z"
	const ofCronJob = ", ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: nightly, uid: c}]"
	for _, tc := range []struct{ condition, metadata, until, note string }{
		{"Complete", "annotations: {janitor/ttl: forever}", forGood, ""},
		{"", "annotations: {janitor/ttl: 1d}", "2030-01-02T10:00:00Z", ""},
		{"Complete", "annotations: {janitor/ttl: 90m}", "", ""},
		{"Complete", "annotations: {janitor/ttl: 1d, ttlgc.dev/hold-until: '2030-01-01'}", "2030-01-02T10:00:00Z", ""},
		{"Complete", "annotations: {janitor/ttl: 1d, ttlgc.dev/hold-until: '2030-02-01'}", "", "already held"},
		{"Complete", "annotations: {janitor/ttl: forever, ttlgc.dev/hold-until: '2030-02-01'}", forGood, ""},
		{"Complete", "annotations: {janitor/ttl: forever, ttlgc.dev/hold: audit}", "", "already held"},
		{"Complete", "annotations: {janitor/ttl: forever, ttlgc.dev/ignore-guards: other-cleaner}", "", ""},
		{"Complete", "annotations: {janitor/ttl: forever, ttlgc.dev/ttl: 1h}", forGood, "own TTL"},
		{"Complete", "annotations: {janitor/ttl: forever}" + ofCronJob, forGood, "CronJob nightly"},
		{"Complete", "annotations: {helm.sh/resource-policy: keep}" + ofCronJob, "", ""},
		{"Complete", "annotations: {pipelinesascode.tekton.dev/max-keep-runs: '2'}", "", ""},
		{"Complete", "annotations: {pruner.tekton.dev/ttlSecondsAfterFinished: '7200'}", "2030-01-01T13:00:00Z", ""},
		{"Complete", "annotations: {pruner.tekton.dev/ttlSecondsAfterFinished: '4000'}", "", "every run"},
		{"", "annotations: {pruner.tekton.dev/ttlSecondsAfterFinished: '7200'}", "", "every run"},
		{"Complete", "annotations: {pruner.tekton.dev/ttlSecondsAfterFinished: '-1'}", forGood, ""},
		{"Complete", "annotations: {janitor/ttl: 1d}, labels: {ttlgc.dev/hold-until: '2031-01-01'}", "", "already held"},
		{"Complete", "annotations: {janitor/ttl: forever}, labels: {ttlgc.dev/hold: audit}", forGood, ""},
		{"", "annotations: {pruner.tekton.dev/ttlSecondsAfterFinished: '7200', janitor/ttl: 3h}", "2030-01-01T13:00:00Z", ""},
	} {
		f := plugintest.New(t, "rules: [{resources: [jobs], ttl: 90m}]")
		found := newSurvey(f.Eval.Judge, plugintest.Now())
		found.note(f.Job("a", tc.condition, "creationTimestamp: '2030-01-01T10:00:00Z', "+tc.metadata))
		p, until := found.proposal(), ""
		for _, hold := range p.holds {
			until += cli.Timestamp(hold.Until)
		}
		if until != tc.until || len(p.notes) != min(1, len(tc.note)) || !strings.Contains(fmt.Sprint(p.notes), tc.note) {
			t.Errorf("%+v: held until %q, with the notes %v", tc, until, p.notes)
		}
	}
}
