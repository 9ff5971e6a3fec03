package gc

import (
	"context"
	"errors"
	"strconv"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/metrics"
)

// This file has what deletes, patches and saves share: how an attempt is started, counted and retried.

// startWorker waits for a free worker, which makes the attempt and then finishes the claim.
// The attempt is made even after ctx has ended, so that it can give back what it holds.
func (c *Collector) startWorker(ctx context.Context, workers *semaphore.Weighted, claim *tracker.Claim, attempt func() tracker.Result) {
	_ = workers.Acquire(context.WithoutCancel(ctx), 1) // fails only with its context
	c.running.Go(func() {
		defer workers.Release(1)
		claim.Finish(attempt())
	})
}

// averted counts a deletion that a last check stopped.
func (c *Collector) averted(claim *tracker.Claim, reason string, wait time.Duration) tracker.Result {
	claim.Metrics.Averted(reason)
	level := zapcore.InfoLevel
	if reason == avertedGone || reason == avertedTerminating || claim.Retried {
		level = zapcore.DebugLevel
	}
	c.log.Log(level, "deletion averted", tracker.ObjectFields(claim.Record, zap.String("reason", reason))...)
	return tracker.Result{Retry: true, AtLeast: wait}
}

// The codes of failures that have no HTTP status.
const (
	codeTimeout = "timeout"
	codeOther   = "other"
)

func (c *Collector) deleteFailed(ctx context.Context, claim *tracker.Claim, message string, err error) tracker.Result {
	switch status := apierr.Status(err); {
	case ctx.Err() != nil:
	case status != 0:
		claim.Metrics.Failed(strconv.Itoa(status))
	case errors.Is(err, context.DeadlineExceeded):
		claim.Metrics.Failed(codeTimeout)
	default:
		claim.Metrics.Failed(codeOther)
	}
	return c.failed(ctx, claim, message, err)
}

// failed logs a failure, and honours the wait that the API server asked for.
func (c *Collector) failed(ctx context.Context, claim *tracker.Claim, message string, err error) tracker.Result {
	if ctx.Err() != nil {
		return tracker.Result{}
	}
	seconds, _ := apierrors.SuggestsClientDelay(err)
	wait := min(tracker.LongestBackOff, time.Duration(seconds)*time.Second)
	if apierrors.IsTooManyRequests(err) {
		c.pacer.Throttle(wait)
	}
	level := zapcore.WarnLevel
	if claim.Retried {
		level = zapcore.DebugLevel
	}
	c.log.Log(level, message, tracker.ObjectFields(claim.Record, zap.Error(err))...)
	return tracker.Result{Retry: true, AtLeast: wait, Failed: true}
}

// vocabulary lists the label values whose counters start at 0.
func vocabulary() metrics.Vocabulary {
	return metrics.Vocabulary{
		Outcomes: asStrings(kinds.Outcomes()),
		Sources:  asStrings(ttl.Sources()),
		AvertedReasons: append(asStrings(verdict.Reasons()),
			avertedGone, avertedReplaced, avertedUnfinished, avertedTerminating, avertedExtended, avertedClock, avertedConflict,
			avertedUnsaved),
		LogStates:  asStrings(archive.LogStates()),
		ErrorCodes: []string{"400", "403", "422", "429", "500", "503", codeTimeout, codeOther},
	}
}

func asStrings[T ~string](values []T) []string {
	converted := make([]string, len(values))
	for i, value := range values {
		converted[i] = string(value)
	}
	return converted
}
