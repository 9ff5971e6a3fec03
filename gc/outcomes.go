package gc

import (
	"context"
	"errors"
	"strconv"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/tracker"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/ttl"
	"github.com/ttlgc/ttlgc/gc/verdict"
	"github.com/ttlgc/ttlgc/metrics"
)

// averted counts a deletion that a last check stopped.
func (c *Collector) averted(claim *tracker.Claim, reason string, wait time.Duration) tracker.Result {
	claim.Metrics.Averted(reason)
	level := zapcore.InfoLevel
	if reason == avertedGone || reason == avertedTerminating || claim.Retried {
		level = zapcore.DebugLevel
	}
	c.log.Log(level, "deletion averted", tracker.ObjectFields(claim.Object, zap.String("reason", reason))...)
	return tracker.Result{Retry: true, AtLeast: wait}
}

// These codes stand for failures that have no HTTP status.
const (
	codeTimeout = "timeout"
	codeOther   = "other"
)

// deleteFailed counts a failed attempt to delete, and has it retried.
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
	return c.failures.Retry(ctx, claim, message, err)
}

// vocabulary lists the label values whose counters start at 0.
func vocabulary() metrics.Vocabulary {
	return metrics.Vocabulary{
		Outcomes: asStrings(kinds.Outcomes()),
		Sources:  asStrings(ttl.Sources()),
		AvertedReasons: append(asStrings(verdict.Reasons()),
			avertedGone, avertedReplaced, avertedUnfinished, avertedTerminating, avertedExtended, avertedClock, avertedConflict,
			avertedUnsaved),
		LogStates:  asStrings(record.LogStates()),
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
