package logs

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/kinds"
)

func TestTheFiltersApplyToALiveObjectsRun(t *testing.T) {
	hour := func(n time.Duration) time.Time { return plugintest.Now().Add(n * time.Hour) }
	run := func(name string, outcome kinds.Outcome, created, finished time.Duration) lineage {
		return lineage{{name: "its-pod"}, {
			kind: cluster.ServedKind{Definition: kinds.BuiltIn()[0]}, name: name, labels: labels.Set{"name": name}, created: hour(created),
			Status: kinds.Status{Outcome: outcome, FinishedAt: hour(finished)},
		}}
	}
	all := []lineage{run("short", kinds.Failed, 2, 3), run("long", kinds.Succeeded, 1, 5), run("new", "", 4, 0), run("stuck", "", 0, 0)}
	name := func(line lineage) string {
		if line == nil {
			return "-"
		}
		return line.run().name
	}
	for _, c := range []struct {
		filter archive.Filter
		want   string // It names the newest that has finished, that is running, and that is ruled out by running.
	}{
		{archive.Filter{}, "long new -"},
		{archive.Filter{Outcome: "failed"}, "short - new"},
		{archive.Filter{Before: hour(5)}, "short - new"},
		{archive.Filter{Since: hour(5)}, "long - new"},
		{archive.Filter{Labels: labels.Set{"name": "stuck"}.AsSelector()}, "- stuck -"},
		{archive.Filter{Scheduler: archive.Named{Resource: "cronjobs.batch"}}, "- - -"},
		{archive.Filter{UID: "a"}, "- - -"},
	} {
		newest := sortOut(all, c.filter)
		if got := name(newest.finished) + " " + name(newest.running) + " " + name(newest.tooEarly); got != c.want {
			t.Errorf("%+v: got %s, want %s", c.filter, got, c.want)
		}
	}
	if finished := all[1].run().summary(); isNewer(all[3].run().summary(), finished) || !isNewer(all[2].run().summary(), finished) {
		t.Error("a run that goes on must be newer only than those that started before it")
	}
}
