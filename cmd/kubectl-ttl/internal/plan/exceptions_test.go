package plan

import (
	"testing"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
)

func TestOtherCleanersExceptions(t *testing.T) {
	f := plugintest.New(t, "rules: [{resources: [jobs], ttl: 1d}]")
	for metadata, want := range map[string]string{
		"annotations: {janitor/ttl: forever}":                          "kept",
		"annotations: {janitor/ttl: 2w}":                               "kept",
		"annotations: {janitor/ttl: 2h}":                               "",
		"annotations: {janitor/expires: '2031-01-01'}":                 "kept",
		"annotations: {janitor/expires: '2030-01-01T00:00:00Z'}":       "",
		"labels: {cleanup.kyverno.io/ttl: 30d}":                        "kept",
		"annotations: {operator.tekton.dev/prune.skip: 'true'}":        "kept",
		"annotations: {operator.tekton.dev/prune.skip: 'false'}":       "",
		"annotations: {helm.sh/resource-policy: keep}":                 "kept",
		"annotations: {janitor/ttl: forever, ttlgc.dev/ttl: never}":    "",
		"annotations: {janitor/ttl: forever, ttlgc.dev/hold: x}":       "",
		"annotations: {janitor/ttl: forever, ttlgc.dev/ttl: 1h}":       "deleted",
		"annotations: {pipelinesascode.tekton.dev/max-keep-runs: '2'}": "deleted",
	} {
		job, told := f.Job("a", "Complete", "creationTimestamp: '2030-01-01T10:00:00Z', "+metadata), newKeepMarks()
		told.noteObject(job.Object)
		proposed, got := &scenario{f.Eval, f.Subjects(job)}, ""
		for _, one := range proposed.exceptions(proposed.predictions(), told) {
			got += map[bool]string{true: "kept", false: "deleted"}[one.Kept]
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", metadata, got, want)
		}
	}
}
