package source

import (
	"context"
	"errors"
	"reflect"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/internal/status"
	"github.com/ttlgc/ttlgc/gc"
	"github.com/ttlgc/ttlgc/gc/grace"
)

const signOffTimeout = 2 * time.Second

// Daemon is the part of the status that is fixed for the life of the process.
type Daemon struct {
	Version     string
	Lease       types.NamespacedName // It is zero without leader election.
	Namespaces  []string
	DryRun      bool
	ArchiveLogs bool
}

// StatusWriter is the gc.Reports that keeps the leader's reports in the status ConfigMap. One goroutine uses it at a time.
type StatusWriter struct {
	config *Config
	daemon Daemon
	// leaseIsNew reports whether the Lease has never changed hands.
	leaseIsNew func(context.Context) bool

	saving    dampedSaving
	saved     status.Status
	savedData status.Data  // It is nil if the ConfigMap may hold something else.
	watch     *statusWatch // It is nil until this process has led.
}

// StatusWriter returns nil unless the config is in a ConfigMap, beside which the status lies.
func (c *Config) StatusWriter(daemon Daemon) *StatusWriter {
	if c.statusMap == nil {
		return nil
	}
	return &StatusWriter{config: c, daemon: daemon, leaseIsNew: func(ctx context.Context) bool {
		return leaseNeverChangedHands(ctx, c.options.Client, daemon.Lease)
	}}
}

// LoadChangeLog returns the change log that the last leader saved. It fails while the ConfigMap cannot be read, whatever
// the cause: the log may hold a wait or a longer grace, so the collector keeps in grace all that could be.
func (w *StatusWriter) LoadChangeLog(ctx context.Context) (*grace.ChangeLog, error) {
	w.savedData = nil // Another leader may have written since.
	if w.watch == nil {
		w.watch = &statusWatch{}
		go w.config.statusMap.follow(ctx, w.watch)
	}
	obj, err := w.config.statusMap.read(ctx)
	if err != nil {
		return nil, err
	}
	stored, err := status.Parse(obj)
	lost := grace.LostChangeLog()
	if err == nil && stored.ChangeLog.Empty() && !w.isFirstLeader(ctx) {
		if !w.elected() { // Without a Lease every new install looks like this, and its own grace is the only one that it has had.
			lost.Grace = 0
		}
		err = errors.New("ConfigMap " + status.ConfigMapName + " is empty")
	}
	if err != nil {
		w.config.log.Warn("the times of changes are lost, so the config and every namespace count as changed now", zap.Error(err))
		return lost, nil
	}
	return stored.ChangeLog, nil
}

// isFirstLeader tells a new install from one whose status was emptied. In doubt it says no.
func (w *StatusWriter) isFirstLeader(ctx context.Context) bool {
	return w.elected() && w.saved.Daemon == nil && w.leaseIsNew(ctx)
}

func (w *StatusWriter) elected() bool { return w.daemon.Lease.Name != "" }

// Save writes only if something has changed or a heartbeat is due. LoadChangeLog must have been called.
func (w *StatusWriter) Save(ctx context.Context, report gc.Report) error {
	text, refusal := w.config.state()
	next := status.Status{Daemon: w.describe(report, refusal), ChangeLog: report.ChangeLog, LastGoodConfig: text}
	if seen, changed := w.watch.latest(); changed && !seen.Same(w.savedData) { // Someone has overwritten it, as `kubectl replace` does.
		w.savedData = nil
	}
	// A change log is never changed in place, so the same pointer spares encoding it.
	if w.savedData != nil && next.ChangeLog == w.saved.ChangeLog && reflect.DeepEqual(next, w.saved) {
		return nil
	}
	return w.write(ctx, next)
}

func (w *StatusWriter) describe(report gc.Report, refusal string) *status.Daemon {
	daemon := &status.Daemon{
		Version: w.daemon.Version, Namespaces: w.daemon.Namespaces,
		DryRunFlag: w.daemon.DryRun, DryRun: w.daemon.DryRun || report.Judge.DryRun(),
		Pauses: report.Pauses, ConfigHash: report.Judge.Hash(), ConfigError: refusal, NotReady: report.NotReady,
		InGrace: report.InGrace, NamespacesInGrace: report.NamespacesInGrace, GraceEnds: report.GraceEnds,
		Forbidden: report.Omitted, Unread: report.Unread, Archive: w.config.options.Archive,
	}
	if b := report.Backlog; b != nil {
		daemon.Backlog = &status.Backlog{
			Due: status.Pile(b.Due), Unfinished: status.Pile(b.Unfinished), Terminating: status.Pile(b.Terminating),
		}
	}
	if daemon.Archive {
		daemon.Saving = w.saving.follow(report, w.daemon.ArchiveLogs)
		daemon.ArchiveFailing = daemon.Saving.Failure != ""
	}
	switch last := w.saved.Daemon; {
	case w.elected():
		daemon.Lease = w.daemon.Lease.String()
	case last != nil && time.Since(last.Heartbeat).Abs() < status.HeartbeatInterval:
		daemon.Heartbeat = last.Heartbeat
	default:
		daemon.Heartbeat = time.Now().UTC().Truncate(time.Second)
	}
	return daemon
}

func (w *StatusWriter) write(ctx context.Context, next status.Status) error {
	data, err := next.Data()
	if err != nil {
		return err
	}
	if !data.Same(w.savedData) {
		patch, _ := data.MergePatch() // Strings always encode.
		if err := w.config.statusMap.mergePatch(ctx, patch); err != nil {
			w.savedData = nil
			return err
		}
	}
	w.saved, w.savedData = next, data
	return nil
}

// SignOff ends the heartbeat at a clean stop, so that the plugin need not wait for it to go stale.
func (w *StatusWriter) SignOff() {
	if w.elected() || w.saved.Daemon == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), signOffTimeout)
	defer cancel()
	w.saved.Daemon.Heartbeat = time.Time{}
	if err := w.write(ctx, w.saved); err != nil {
		w.config.log.Debug("cannot say that ttlgc has stopped", zap.Error(err))
	}
}
