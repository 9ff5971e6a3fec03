package gc

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/teams"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/informers"
)

// Reports is where the leader keeps what must outlast it, and what the plugin needs to know.
type Reports interface {
	// LoadChangeLog returns what the last leader saved, which is empty before the first and grace.LostChangeLog if it is gone.
	// After an error it is called again, and until it succeeds all that could be in grace is kept in it.
	LoadChangeLog(ctx context.Context) (*grace.ChangeLog, error)
	// Save is then called every second or so, whether or not anything has changed.
	Save(ctx context.Context, report Report) error
}

// Report is the leader's state.
type Report = tracker.Report

// Backlog is a part of a Report.
type Backlog = tracker.Backlog

const (
	reportInterval = time.Second
	// backlogInterval bounds both the walks over all objects, and the writes of the status while a backlog drains.
	backlogInterval       = 10 * time.Second
	statusWritesPerSecond = 50
)

// runReports examines each change of the config or a namespace while this replica leads, and reports the result.
func (c *Collector) runReports(ctx context.Context) {
	changes, reports := c.tracker.Changes, c.options.Reports
	changeLog, loadedInTerm := &grace.ChangeLog{}, 0
	var loadFailure, saveFailure apierr.Lasting
	var logged, counted time.Time
	var backlog *Backlog
	for ; ctx.Err() == nil; c.awaitChange(ctx) {
		term := changes.Term()
		if term == 0 {
			continue
		}
		if term != loadedInTerm && reports != nil {
			stored, err := reports.LoadChangeLog(ctx)
			loadFailure.Log(c.log,
				"cannot read when the config and the Namespaces last changed, so all that could be in grace is kept in it", err)
			if err != nil {
				continue
			}
			changeLog, loadedInTerm = stored, term
		}
		var examined bool
		if changeLog, examined = changes.Examine(changeLog, term); !examined {
			continue
		}
		report := c.tracker.Report()
		report.ChangeLog = changeLog
		if !report.Loading {
			changes.Announce(report.Waits, term)
			logged = c.logGrace(report, logged)
		}
		if reports == nil {
			continue
		}
		if report.Loading {
			backlog = nil
		} else if backlog == nil || time.Since(counted) >= backlogInterval {
			backlog, counted = c.tracker.Backlog(), time.Now()
		}
		report.Backlog = backlog
		if err := reports.Save(ctx, report); ctx.Err() == nil {
			saveFailure.Log(c.log, "cannot save the status", err)
		}
	}
}

// awaitChange also returns when it is time to report again.
func (c *Collector) awaitChange(ctx context.Context) {
	select {
	case <-c.tracker.Changes.Pending():
	case <-ctx.Done():
	case <-time.After(reportInterval):
	}
}

// logGrace says how many objects wait in all, once for each change. It takes and returns the time of the latest change that it has logged.
func (c *Collector) logGrace(report Report, logged time.Time) time.Time {
	unapproved := grace.SumOf(report.Waits).Unapproved
	if unapproved.Unrecorded || !unapproved.Latest().After(logged) {
		return logged
	}
	until, approve := "someone approves", "kubectl ttl approve -A"
	if !report.GraceEnds.IsZero() {
		until = report.GraceEnds.Format(time.RFC3339)
	}
	if c.options.Reports == nil { // There is no ConfigMap to write an approval on.
		approve = "start ttlgc with --approved " + report.Judge.Hash()
		if !unapproved.Namespace.IsZero() {
			approve = fmt.Sprintf("kubectl annotate --overwrite namespace NAME %s=%s",
				marks.ApprovedAnnotation, grace.ApprovalUpTo(unapproved.Latest()))
		}
	}
	c.log.Warn("overdue objects wait in grace, so that the change that made them so can be taken back",
		zap.Int("objects", report.InGrace), zap.Int("namespaces", report.NamespacesInGrace), zap.String("until", until),
		zap.String("toDeleteThemNow", approve))
	return unapproved.Latest()
}

// runPolicyStatuses keeps the Ready condition of each policy up to date.
func (c *Collector) runPolicyStatuses(ctx context.Context) {
	var failure apierr.Lasting
	limiter := rate.NewLimiter(statusWritesPerSecond, statusWritesPerSecond)
	c.tracker.Teams.WriteStatuses(ctx, func(patch teams.StatusPatch) error {
		if err := limiter.Wait(ctx); err != nil {
			return err
		}
		writing, cancel := context.WithTimeout(ctx, writeTimeout)
		defer cancel()
		err := informers.IgnoreGone(c.client.Patch(writing, patch.Policy, types.MergePatchType, patch.Body, "status"))
		if ctx.Err() == nil {
			failure.Log(c.log, "cannot write the status of a RetentionPolicy; its rules apply all the same", err)
		}
		return err
	})
}
