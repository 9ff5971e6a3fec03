// Package task has what the workers that delete, patch and save share: how an attempt is started, and how a failed one ends.
package task

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ttlgc/ttlgc/gc/internal/pacer"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
)

// Workers limits how many attempts are in progress at once.
type Workers struct {
	busy    chan struct{}
	running sync.WaitGroup
}

// NewWorkers returns that many, all free.
func NewWorkers(count int) *Workers { return &Workers{busy: make(chan struct{}, count)} }

// Start waits for a free worker, which makes the attempt and then finishes the claim.
// The attempt is made even while the daemon stops, so that it can give back what it holds.
func (w *Workers) Start(claim *tracker.Claim, attempt func() tracker.Result) {
	w.busy <- struct{}{}
	w.running.Go(func() {
		defer func() { <-w.busy }()
		claim.Finish(attempt())
	})
}

// Wait returns when all attempts have ended. No Start may be in progress, or follow.
func (w *Workers) Wait() { w.running.Wait() }

// Failures ends the attempts that the API server has failed.
type Failures struct {
	Pacer  *pacer.Pacer
	Logger *zap.Logger
}

// Retry logs a failure, and honours the wait that the API server asked for. Only the first failure in a row is a warning.
func (f Failures) Retry(ctx context.Context, claim *tracker.Claim, message string, err error) tracker.Result {
	if ctx.Err() != nil {
		return tracker.Result{}
	}
	seconds, _ := apierrors.SuggestsClientDelay(err)
	wait := min(tracker.LongestBackOff, time.Duration(seconds)*time.Second)
	if apierrors.IsTooManyRequests(err) {
		f.Pacer.Throttle(wait)
	}
	level := zapcore.WarnLevel
	if claim.Retried {
		level = zapcore.DebugLevel
	}
	f.Logger.Log(level, message, tracker.ObjectFields(claim.Object, zap.Error(err))...)
	return tracker.Result{Retry: true, AtLeast: wait, Failed: true}
}
