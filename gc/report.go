package gc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/team"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// Reports is where the leader keeps what must outlast it, and what the plugin needs to know.
type Reports interface {
	// LoadHistory returns what the last leader saved, which is empty before the first and policy.LostHistory if it is gone.
	// With ErrNoReports, this process goes by what it has seen itself.
	LoadHistory(ctx context.Context) (*grace.ChangeLog, error)
	// Save is called every second or so, whether or not anything has changed.
	Save(ctx context.Context, report Report) error
}

// ErrNoReports says that there is no place for reports, as opposed to one that cannot be reached just now.
var ErrNoReports = errors.New("the times of changes will not outlast this process")

// Report is the leader's state.
type Report struct {
	History  *grace.ChangeLog
	Config   *verdict.Judge
	Pauses   []string // why deleting is paused
	NotReady []string // the resources that are served but not watched
	// Forbidden are the resources of the schedulers that it has been told to disregard.
	Forbidden []string
	Unread    []team.Unread
	// ArchiveFailing says that objects wait for a store that fails.
	ArchiveFailing bool
	// InGrace is the number of objects that wait, and GraceEnds when the first of them goes, if it does unapproved.
	InGrace, NamespacesInGrace int
	GraceEnds                  time.Time
}

const reportInterval = time.Second

// keepHistory records each change of the config or a Namespace while this replica leads, and reports.
func (c *Collector) keepHistory(ctx context.Context) {
	history, loadedIn := &grace.ChangeLog{}, 0
	var loadFailure, saveFailure apierr.Lasting
	var logged time.Time
	for ; ctx.Err() == nil; c.awaitChange(ctx) {
		term := c.tracker.Term()
		if term == 0 {
			continue
		}
		if term != loadedIn && c.options.Reports != nil {
			stored, err := c.options.Reports.LoadHistory(ctx)
			loadFailure.Log(c.log, "cannot read when the config and the Namespaces last changed", err)
			switch {
			case err == nil:
				history = stored
			case !errors.Is(err, ErrNoReports): // meanwhile, all that could be in grace is
				continue
			case loadedIn == 0:
				history = grace.LostChangeLog()
			}
		}
		history, loadedIn = c.tracker.ExamineChanges(history, term), term
		overview := c.tracker.Overview()
		logged = c.logGrace(overview, logged)
		if c.options.Reports == nil {
			continue
		}
		if err := c.options.Reports.Save(ctx, reportOf(history, overview)); ctx.Err() == nil && !errors.Is(err, ErrNoReports) {
			saveFailure.Log(c.log, "cannot save the status", err)
		}
	}
}

// awaitChange also returns when it is time to report again.
func (c *Collector) awaitChange(ctx context.Context) {
	select {
	case <-c.tracker.Changed():
	case <-ctx.Done():
	case <-time.After(reportInterval):
	}
}

// logGrace says how many objects wait in all, once for each change. It takes and returns the time of the latest change that it has logged.
func (c *Collector) logGrace(o tracker.Overview, logged time.Time) time.Time {
	total := grace.SumOf(o.InGrace)
	if o.Loading || total.Unapproved.Unrecorded || !total.Unapproved.Latest().After(logged) {
		return logged
	}
	until, approve := "someone approves", "kubectl ttl approve -A"
	if !total.Until.IsZero() {
		until = total.Until.Format(time.RFC3339)
	}
	if c.options.Reports == nil { // there is no ConfigMap to write on
		approve = "start ttlgc with --approved " + o.Config.Hash()
		if !total.Unapproved.Namespace.IsZero() {
			approve = fmt.Sprintf("kubectl annotate --overwrite namespace NAME %s=%s",
				marks.ApprovedAnnotation, grace.ApprovalUpTo(total.Unapproved.Latest()))
		}
	}
	c.log.Warn("overdue objects wait in grace, so that the change that made them so can be taken back",
		zap.Int("objects", total.Objects), zap.Int("namespaces", namespacesOf(o.InGrace)), zap.String("until", until),
		zap.String("toDeleteThemNow", approve))
	return total.Unapproved.Latest()
}

func namespacesOf(all []grace.Waiting) int {
	names := sets.New[string]()
	for _, waiting := range all {
		names.Insert(waiting.Namespace)
	}
	return names.Len()
}

func reportOf(history *grace.ChangeLog, o tracker.Overview) Report {
	total := grace.SumOf(o.InGrace)
	return Report{
		History: history, Config: o.Config, Pauses: o.Pauses, NotReady: o.NotReady, Forbidden: o.Forbidden, Unread: o.Unread,
		ArchiveFailing: o.ArchiveFailing, InGrace: total.Objects, NamespacesInGrace: namespacesOf(o.InGrace), GraceEnds: total.Until,
	}
}
