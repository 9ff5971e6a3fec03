package logs

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/words"
	"github.com/ttlgc/ttlgc/informers"
)

// origins writes where a line is from, as arguments for logs.
type origins struct {
	withNamespace bool
	filter        archive.Filter
	seen          map[string]bool // It has the UIDs of the runs so far.
}

func (o origins) of(run *record.Run, c record.Container) string {
	args := []string{records.Name(run)}
	if o.withNamespace && run.Namespace != "" {
		args = append(args, "-n", run.Namespace)
	}
	args = append(args, "--uid", fmt.Sprintf("%.*s", records.ShortUID, run.UID))
	// A run that is tried again keeps its UID, and the filters may have hidden the later try.
	runsOnce := run.Resource == kinds.JobResource || run.Resource == informers.Pods().Resource
	if o.seen[run.UID] || !runsOnce && (o.filter.Outcome != "" || !o.filter.Before.IsZero() || o.filter.Labels != nil) {
		args = append(args, "--before", cli.Timestamp(run.FinishedAt.Add(time.Second)))
	}
	args = append(args, "--pod", c.Pod, "-c", c.Name)
	if c.Previous && c.Attempt != 0 {
		args = append(args, "--attempt", strconv.Itoa(c.Attempt))
	} else if c.Previous {
		args = append(args, "--previous")
	}
	for i, arg := range args {
		args[i] = words.ShellWord(escape.Line(arg))
	}
	return strings.Join(args, " ")
}
