package verdict

import (
	"strings"
	"testing"

	"github.com/ttlgc/ttlgc/gc/team"
)

func TestHoldsWarnOfTektonsPruners(t *testing.T) {
	const (
		run = `{apiVersion: tekton.dev/v1, kind: %s, metadata: {name: x, annotations: {%s}, labels: {%s}},
  status: {completionTime: "2030-01-01T12:00:00Z", conditions: [{type: Succeeded, status: "True"}]}}`
		hold     = "ttlgc.dev/hold: audit, "
		twoHours = "pruner.tekton.dev/ttlSecondsAfterFinished: '7200', "
		seen     = "pruner.tekton.dev/historyLimitCheckProcessed: '2030-01-01T12:00:01Z', "
		maxKeep  = "pipelinesascode.tekton.dev/max-keep-runs: '2', "
		counted  = "pipelinesascode.tekton.dev/original-prname: push, "
		child    = counted + "tekton.dev/pipelineRun: p"
	)
	for name, tc := range map[string]struct {
		kind, annotations, labels string
		pruners                   Pruners
		want                      string
	}{
		"no evidence":               {"PipelineRun", hold, "", Pruners{}, ""},
		"no hold":                   {"PipelineRun", twoHours + seen + maxKeep, counted, Pruners{Scheduled: true, OnEvents: true}, ""},
		"the pruner's TTL":          {"TaskRun", hold + twoHours + seen, "", Pruners{}, "has given it a TTL of 2h"},
		"a longer TTL of ours":      {"PipelineRun", twoHours + "ttlgc.dev/ttl: 1d", "", Pruners{}, "has given it a TTL of 2h"},
		"a hold that ends first":    {"PipelineRun", twoHours + "ttlgc.dev/hold-until: '2030-01-01T13:30:00Z'", "", Pruners{}, ""},
		"the pruner's -1":           {"PipelineRun", hold + "pruner.tekton.dev/ttlSecondsAfterFinished: '-1'", "", Pruners{}, ""},
		"the pruner's mark":         {"PipelineRun", hold + seen, "", Pruners{}, "if its config has a history limit"},
		"a pruner that is on":       {"PipelineRun", hold, "", Pruners{OnEvents: true}, "if its config has a history limit"},
		"copies on a child":         {"TaskRun", hold + twoHours + maxKeep, child, Pruners{OnEvents: true}, ""},
		"the CronJob":               {"PipelineRun", hold, "", Pruners{Scheduled: true}, "prune.skip=true`; ttlgc's defaults then keep"},
		"a CronJob that may be off": {"PipelineRun", hold, "", Pruners{Scheduled: true, Unsure: true}, "unless it is off"},
		"max-keep-runs": {"PipelineRun", hold + maxKeep, counted, Pruners{},
			"`kubectl label -n ci pipelineruns.tekton.dev/x pipelinesascode.tekton.dev/original-prname-`"},
		"after that command": {"PipelineRun", hold + maxKeep, "", Pruners{}, ""},
	} {
		record, _ := slimText(t, defaultJudge(), run, tc.kind, tc.annotations, tc.labels)
		j := defaultJudge().Decide(Case{Object: record, Namespace: &team.Namespace{}, Pruners: tc.pruners, Now: one})
		warnings, explained := j.Verdict().Warnings, j.Explainer().OtherDeleters()
		if tc.want == "" && len(warnings)+len(explained) == 0 {
			continue
		}
		if tc.want == "" || len(warnings) != 1 || len(explained) != 1 || warnings[0].Reason != OverrideIneffective ||
			!strings.Contains(warnings[0].Message, tc.want) || !strings.Contains(explained[0], tc.want) {
			t.Errorf("%s: warned %q, and explained %q; want %q", name, warnings, explained, tc.want)
		}
	}
}
