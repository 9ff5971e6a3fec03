package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"reflect"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/cmd/internal/status"
	"github.com/ttlgc/ttlgc/gc"
	"github.com/ttlgc/ttlgc/gc/policy"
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
	savedPatch  []byte
	absentSince time.Time
}

func (w *statusWriter) LoadHistory(ctx context.Context) (*policy.History, error) {
	w.savedPatch = nil // another leader has written since
	obj, _, err := w.source.client.Get(ctx, informers.ConfigMaps(), w.namespace, status.ConfigMapName)
	if err != nil {
		return nil, w.classify(err)
	}
	stored, err := status.Parse(obj)
	if err != nil { // an empty history errs on the side of grace
		w.source.log.Warn("starting the history of changes anew", zap.Error(err))
	}
	return stored.History, nil
}

// classify recognises an install from before the ConfigMap existed.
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
		Archive: options.archive.url != "", ArchiveFailing: report.ArchiveFailing,
	}
	if w.lease == "" {
		daemon.Heartbeat = time.Now().UTC().Truncate(time.Second)
		if last := w.saved.Daemon; last != nil && time.Since(last.Heartbeat).Abs() < status.HeartbeatInterval {
			daemon.Heartbeat = last.Heartbeat
		}
	}
	next := status.Status{Daemon: daemon, History: report.History, LastGoodConfig: text}
	if w.savedPatch != nil && next.History == w.saved.History && reflect.DeepEqual(next, w.saved) { // spares encoding the history
		return nil
	}
	return w.write(ctx, next)
}

func (w *statusWriter) write(ctx context.Context, next status.Status) error {
	if time.Since(w.absentSince) < absentStatusRetry {
		return gc.ErrNoReports
	}
	patch, err := next.MergePatch()
	if err != nil {
		return err
	}
	if !bytes.Equal(patch, w.savedPatch) {
		ctx, cancel := context.WithTimeout(ctx, statusWriteTimeout)
		defer cancel()
		client := w.source.client
		request := client.Request(http.MethodPatch, informers.ConfigMaps(), w.namespace).Name(status.ConfigMapName).
			Param("fieldManager", policy.FieldManager).SetHeader("Content-Type", string(types.MergePatchType)).Body(patch)
		if err := client.Send(ctx, request); err != nil {
			w.savedPatch = nil
			return w.classify(err)
		}
	}
	w.saved, w.savedPatch = next, patch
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
