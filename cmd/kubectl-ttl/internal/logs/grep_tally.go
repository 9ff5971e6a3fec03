package logs

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// mostFailures are told one by one.
const mostFailures = 10

// tally counts what grep has searched and what it could not, so that finding nothing never promises too much.
type tally struct {
	runs, searched int
	oldest         *record.Run

	truncated, uncertain, unavailable, off int // These count logs.
	withGaps, unplaced                     int // These count runs, and Pods.

	unreadRuns, unreadLogs int
	failures               []error
	refused                []string // These namespaces and kinds have a refusal among the failures.
}

func (t *tally) addRun(run *record.Run, err error) {
	if t.runs++; t.oldest == nil || run.FinishedAt.Before(t.oldest.FinishedAt) {
		t.oldest = run
	}
	if err == nil {
		t.withGaps += min(1, len(run.Gaps))
		return
	}
	t.unreadRuns++
	if where := run.Namespace + "/" + run.Resource; apierrors.IsForbidden(err) {
		if slices.Contains(t.refused, where) {
			return
		}
		t.refused = append(t.refused, where)
	}
	t.failures = append(t.failures, fmt.Errorf("%s: %w", records.Name(run), err))
}

func (t *tally) addLog(run *record.Run, c record.Container, err error) {
	switch {
	case err != nil:
		t.unreadLogs++
		t.failures = append(t.failures, fmt.Errorf("%s, %s/%s: %w", records.Name(run), c.Pod, c.Name, err))
	case c.NeverRan():
	case c.Log.IsOff():
		t.off++
	case c.Log.State == record.Unavailable:
		t.unavailable++
	case c.Log.State == record.Truncated:
		t.searched, t.truncated = t.searched+1, t.truncated+1
	case c.Log.State == record.Complete:
		t.searched++
	default:
		t.searched, t.uncertain = t.searched+1, t.uncertain+1
	}
}

func (t *tally) warnings(hasMore bool) (all []string) {
	var lacks []string
	for _, lack := range []struct {
		count        int
		noun, format string
	}{
		{t.truncated, "truncated log", "%s"},
		{t.uncertain, "uncertain log", "%s"},
		{t.unavailable, "unavailable log", "%s"},
		{t.off, "log", "%s not saved, since ttlgc ran without --archive-logs"},
		{t.withGaps, "record", "%s with gaps"},
		{t.unplaced, "Pod", "%s of an unknown owner"},
	} {
		if lack.count > 0 {
			lacks = append(lacks, fmt.Sprintf(lack.format, cli.Count(lack.count, lack.noun)))
		}
	}
	if len(lacks) > 0 {
		all = append(all, "some lines may be missing from the search: "+strings.Join(lacks, "; "))
	}
	if hasMore && t.oldest != nil {
		all = append(all, fmt.Sprintf("it stopped after the newest %s, back to %s, and left any older ones unsearched; --limit 0 takes all",
			cli.Count(t.runs, "run"), cli.Date(t.oldest.FinishedAt)))
	}
	return all
}

func (t *tally) err() error {
	failures := slices.Clone(t.failures[:min(len(t.failures), mostFailures)])
	if t.unreadRuns > 0 {
		failures = append(failures, fmt.Errorf("%d of %s could not be searched", t.unreadRuns, cli.Count(t.runs, "run")))
	}
	if t.unreadLogs > 0 {
		failures = append(failures, fmt.Errorf("%s could not be searched to the end", cli.Count(t.unreadLogs, "log")))
	}
	if len(failures) == 0 && t.searched == 0 && t.runs > 0 {
		return fmt.Errorf("nothing was searched, since the archive has no log of the %s", cli.Count(t.runs, "run"))
	}
	return errors.Join(failures...)
}
