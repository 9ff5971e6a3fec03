package inspect

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/ttlgc/ttlgc/cmd/internal/status"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings"
)

func (r statusReport) addBacklogRows(t cli.Table, now time.Time) {
	b := r.Backlog
	if b == nil {
		t.Row("Backlog:", "not reported")
		return
	}
	oldest := func(p status.Pile) string { return either(p.Objects == 1, "", "the oldest ") }
	age := func(p status.Pile) string { return duration.HumanDuration(now.Sub(p.Since)) }
	none := "none" + either(len(r.NotReady) == 0, "", " among the kinds that are ready")
	if b.Due.Objects == 0 {
		t.Row("Backlog:", none)
	} else {
		t.Row("Backlog:", cli.Due.Cell(fmt.Sprintf("%s due, %s%s late",
			findings.Count(b.Due.Objects, "object"), oldest(b.Due), age(b.Due))))
		t.Row(" ", either(r.DryRun || r.Paused, "They stay while nothing is deleted. ", "")+"`kubectl ttl list -A --state due` names them.")
	}
	label := "Stuck:"
	stuck := func(p status.Pile, noun, state string) {
		if p.Objects > 0 {
			t.Row(label, cli.Due.Cell(fmt.Sprintf("%s %s%s for %s", findings.Count(p.Objects, noun), state,
				either(p.Objects == 1, "", ", the oldest"), age(p))))
			label = " "
		}
	}
	stuck(b.Unfinished, "run", "unfinished")
	stuck(b.Terminating, "object", "terminating")
	if b.Unfinished.Objects+b.Terminating.Objects == 0 {
		t.Row(label, none+"; only `kubectl ttl report -A` looks at running Pods")
	} else {
		t.Row(" ", "`kubectl ttl report -A` names them and says why.")
	}
}
