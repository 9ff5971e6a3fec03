package view

import (
	"slices"
	"testing"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
	"github.com/ttlgc/ttlgc/gc/kinds"
)

func TestNamesNeedNoCluster(t *testing.T) {
	const full = "workflow.argoproj.io/a"
	names := NamesIn(t.Context(), plugintest.New(t, "").Conn, kinds.BuiltIn())
	if got := names.Object("workflows.argoproj.io", full).Abbreviated(); got != full {
		t.Error(got)
	}
}

func TestANameIsAbbreviatedOnlyWhereItMeansTheSame(t *testing.T) {
	const runs, volcano = "pipelineruns.tekton.dev", "jobs.batch.volcano.sh"
	const run, other = "pipelinerun.tekton.dev/a", "pipelineruns.example.com"
	for _, c := range []struct {
		resource, full string
		aliases        map[string][]string
		want           string
	}{
		{runs, run, map[string][]string{"pr": {runs}, "pipelinerun": {runs}}, "pr/a"},
		{runs, run, map[string][]string{"pr": {runs, other}, "pipelinerun": {runs}}, "pipelinerun/a"},
		{runs, run, map[string][]string{"pr": {other}, "pipelinerun": {runs, other}}, run},
		{runs, run, nil, run},
		{"jobs.batch", "job.batch/a", map[string][]string{"job": {"jobs.batch", volcano}}, "job/a"},
		{volcano, "job.batch.volcano.sh/a", map[string][]string{"job": {"jobs.batch", volcano}, "vcjob": {volcano}}, "vcjob/a"},
		{"things.example.com", "thing.example.com/a", nil, "thing.example.com/a"},
	} {
		names := NamesOf(slices.Concat(kinds.BuiltIn(), kinds.Optional()))
		names.aliases = func() map[string][]string { return c.aliases }
		if got := names.Object(c.resource, c.full).Abbreviated(); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
