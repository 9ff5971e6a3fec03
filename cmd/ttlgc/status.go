package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/internal/status"
	"github.com/ttlgc/ttlgc/gc"
	"github.com/ttlgc/ttlgc/gc/grace"
	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/informers"
)

const (
	statusWriteTimeout = 10 * time.Second
	// absentStatusRetry spaces the attempts to write to a ConfigMap that is missing or forbidden.
	absentStatusRetry = time.Minute
)

// statusWriter keeps the leader's reports in the status ConfigMap. One goroutine uses it at a time.
type statusWriter struct {
	source    *configSource
	namespace string
	lease     string // namespace/name; empty without leader election

	saved       status.Status
	savedData   status.Data // nil if the ConfigMap may hold something else
	absentSince time.Time
	watch       *statusWatch // nil until this process has led
}

func (w *statusWriter) LoadHistory(ctx context.Context) (*grace.ChangeLog, error) {
	w.savedData = nil // another leader has written since
	if w.watch == nil {
		w.watch = watchStatus(ctx, w.source.client, w.namespace)
	}
	obj, _, err := w.source.client.Get(ctx, informers.ConfigMaps(), w.namespace, status.ConfigMapName)
	if err != nil {
		return nil, w.classify(err)
	}
	stored, err := status.Parse(obj)
	if err == nil && stored.History.Empty() && !w.isFirstLeader(ctx) {
		err = errors.New("ConfigMap " + status.ConfigMapName + " is empty")
	}
	if err != nil {
		w.source.log.Warn("the times of changes are lost, so the config and every namespace count as changed now", zap.Error(err))
		return grace.LostChangeLog(), nil
	}
	return stored.History, nil
}

// isFirstLeader tells a new install from one whose status was emptied, by whether the Lease has ever changed hands. In doubt it says no.
func (w *statusWriter) isFirstLeader(ctx context.Context) bool {
	namespace, name, elected := strings.Cut(w.lease, "/")
	if !elected || w.saved.Daemon != nil {
		return false
	}
	lease, err := w.source.client.GetWhole(ctx, informers.Leases(), namespace, name)
	if err != nil {
		return false
	}
	transitions, _, _ := unstructured.NestedInt64(lease.Object, "spec", "leaseTransitions")
	return transitions == 0
}

// classify recognises a ConfigMap that has been deleted, or that this daemon has no right to.
func (w *statusWriter) classify(err error) error {
	if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return err
	}
	w.absentSince = time.Now()
	return fmt.Errorf("%w: %w", gc.ErrNoReports, err)
}

// Save writes only what has changed, or a heartbeat that is due.
func (w *statusWriter) Save(ctx context.Context, report gc.Report) error {
	options := w.source.options
	text, refusal := w.source.state()
	daemon := &status.Daemon{
		Version: version, Lease: w.lease, Namespaces: options.namespaces,
		DryRunFlag: options.dryRun, DryRun: options.dryRun || report.Config.DryRun(),
		Pauses: report.Pauses, ConfigHash: report.Config.Hash(), ConfigError: refusal, NotReady: report.NotReady,
		InGrace: report.InGrace, NamespacesInGrace: report.NamespacesInGrace, GraceEnds: report.GraceEnds, Forbidden: report.Forbidden,
		Unread: report.Unread, Archive: options.archive.url != "", ArchiveFailing: report.ArchiveFailing,
	}
	if w.lease == "" {
		daemon.Heartbeat = time.Now().UTC().Truncate(time.Second)
		if last := w.saved.Daemon; last != nil && time.Since(last.Heartbeat).Abs() < status.HeartbeatInterval {
			daemon.Heartbeat = last.Heartbeat
		}
	}
	next := status.Status{Daemon: daemon, History: report.History, LastGoodConfig: text}
	if seen, changed := w.watch.latest(); changed && !seen.Same(w.savedData) { // as after `kubectl replace`
		w.savedData, w.absentSince = nil, time.Time{}
	}
	if w.savedData != nil && next.History == w.saved.History && reflect.DeepEqual(next, w.saved) { // spares encoding the history
		return nil
	}
	return w.write(ctx, next)
}

func (w *statusWriter) write(ctx context.Context, next status.Status) error {
	if time.Since(w.absentSince) < absentStatusRetry {
		return gc.ErrNoReports
	}
	data, err := next.Data()
	if err != nil {
		return err
	}
	if !data.Same(w.savedData) {
		patch, _ := data.MergePatch() // strings always encode
		ctx, cancel := context.WithTimeout(ctx, statusWriteTimeout)
		defer cancel()
		client := w.source.client
		request := client.Request(http.MethodPatch, informers.ConfigMaps(), w.namespace).Name(status.ConfigMapName).
			Param("fieldManager", marks.FieldManager).SetHeader("Content-Type", string(types.MergePatchType)).Body(patch)
		if err := client.Send(ctx, request); err != nil {
			w.savedData = nil
			return w.classify(err)
		}
	}
	w.saved, w.savedData = next, data
	return nil
}

// signOff ends the heartbeat at a clean stop, so that the plugin need not wait for it to go stale.
func (w *statusWriter) signOff() {
	if w.lease != "" || w.saved.Daemon == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), resignTimeout)
	defer cancel()
	w.saved.Daemon.Heartbeat = time.Time{}
	if err := w.write(ctx, w.saved); err != nil {
		w.source.log.Debug("cannot say that ttlgc has stopped", zap.Error(err))
	}
}
