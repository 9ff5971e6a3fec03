package inspect

import (
	"strings"
	"testing"
	"time"

	"github.com/ttlgc/ttlgc/cmd/internal/status"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
	"github.com/ttlgc/ttlgc/gc/expect"
)

func TestStatusOfTheBacklog(t *testing.T) {
	pile := func(objects int, age time.Duration) status.Pile {
		return status.Pile{Objects: objects, Since: plugintest.Now().Add(-age)}
	}
	for want, backlog := range map[string]*status.Backlog{
		"Backlog: not reported":                          nil,
		"Backlog: none Stuck: none":                      {},
		"Backlog: 1,200 objects due, the oldest 4h late": {Due: pile(1200, 4*time.Hour)},
		"Stuck: 2 runs unfinished, the oldest for 10d 1 object terminating for 5h": {
			Unfinished: pile(2, 240*time.Hour), Terminating: pile(1, 5*time.Hour)},
	} {
		var out strings.Builder
		table := cli.NewTable(&out)
		statusReport{Backlog: backlog}.addBacklogRows(table, plugintest.Now())
		expect.NoError(t, table.Flush())
		plugintest.Says(t, strings.Join(strings.Fields(out.String()), " "), want)
	}
}
