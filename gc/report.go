package gc

import (
	"context"
	"errors"
	"time"

	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/policy"
)

// Reports is where the leader keeps what must outlast it, and what the plugin needs to know.
type Reports interface {
	// LoadHistory returns what the last leader saved. With ErrNoReports, this process goes by what it has seen itself.
	LoadHistory(ctx context.Context) (*policy.History, error)
	// Save is called every second or so, whether or not anything has changed.
	Save(ctx context.Context, report Report) error
}

// ErrNoReports says that there is no place for reports, as opposed to one that cannot be reached just now.
var ErrNoReports = errors.New("the times of changes will not outlast this process")

// Report is the leader's state.
type Report struct {
	History  *policy.History
	Config   *policy.Config
	Pauses   []string // why deleting is paused
	NotReady []string // the resources that are served but not watched
	// Forbidden are the resources of schedulers that it may not read, and so disregards.
	Forbidden []string
	// ArchiveFailing says that objects wait for a store that fails.
	ArchiveFailing bool
	// InGrace is the number of objects that wait, and GraceEnds when the first of them goes, if it does unapproved.
	InGrace, NamespacesInGrace int
	GraceEnds                  time.Time
}

const reportInterval = time.Second

// keepHistory records each change of the config or a Namespace while this replica leads, and reports.
func (c *Collector) keepHistory(ctx context.Context) {
	history, loadedIn := &policy.History{}, 0
	var loadFailure, saveFailure apierr.Lasting
	for changed := true; ctx.Err() == nil; changed = c.awaitChange(ctx) {
		term := c.tracker.Term()
		if term == 0 {
			continue
		}
		if term != loadedIn && c.options.Reports != nil {
			stored, err := c.options.Reports.LoadHistory(ctx)
			loadFailure.Log(c.log, "cannot read when the config and the Namespaces last changed", err)
			if err == nil {
				history = stored
			} else if !errors.Is(err, ErrNoReports) { // meanwhile, all that could be in grace is
				continue
			}
		}
		if changed || term != loadedIn {
			history, loadedIn = c.tracker.ObserveChanges(history, term), term
		}
		report := c.report(history)
		if c.options.Reports == nil {
			continue
		}
		if err := c.options.Reports.Save(ctx, report); ctx.Err() == nil && !errors.Is(err, ErrNoReports) {
			saveFailure.Log(c.log, "cannot save the status", err)
		}
	}
}

// awaitChange returns false if it is merely time to report again.
func (c *Collector) awaitChange(ctx context.Context) bool {
	select {
	case <-c.tracker.Changed():
		return true
	case <-ctx.Done():
	case <-time.After(reportInterval):
	}
	return false
}

func (c *Collector) report(history *policy.History) Report {
	o := c.tracker.Overview()
	report := Report{
		History: history, Config: o.Config, Pauses: o.Pauses, NotReady: o.NotReady, Forbidden: o.Forbidden,
		ArchiveFailing: o.ArchiveFailing,

		NamespacesInGrace: len(o.InGrace),
	}
	for _, waiting := range o.InGrace {
		report.InGrace += waiting.Objects
		if report.GraceEnds.IsZero() || waiting.Until.Before(report.GraceEnds) {
			report.GraceEnds = waiting.Until
		}
	}
	return report
}
