package tracker

import (
	"maps"
	"math"
	"slices"
	"time"
	"unique"

	"go.uber.org/zap"

	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// report makes a verdict visible: in the gauges, the count of expirations and Events.
func (t *Tracker) report(e *entry, v *verdict.Verdict) {
	class, since := classify(e, v)
	e.shownAs, e.since = unique.Make(class), uint32(min(max(since, 0), math.MaxUint32))
	if !t.leader {
		return
	}
	if class.state == verdict.Due && !e.expired {
		e.expired = true
		e.partition.kind.metrics.Expired(e.partition.namespace, string(v.Outcome))
		if t.dryRun() {
			t.log.Info("dry run: would delete", VerdictFields(e.record, v)...)
		}
	}
	for _, warning := range v.Warnings {
		if warning.Reason == verdict.HistoryLimit {
			t.warnOfHistoryLimit(e, v.Source, warning)
		} else {
			t.warn(e, warning)
		}
	}
	t.warnDoomedChildren(e, 0)
}

// gaugeClass is the series of ttlgc_objects that an entry counts in.
type gaugeClass struct {
	state  verdict.State
	reason verdict.Reason
	grace  bool
}

// classify also says since when the entry has been due or terminating, in Unix seconds.
func classify(e *entry, v *verdict.Verdict) (class gaugeClass, since int64) {
	switch {
	case v.State == verdict.Terminating && v.Outcome == "": // the gauges are of finished objects
		return gaugeClass{state: verdict.Unfinished}, 0
	case v.State == verdict.Terminating:
		return gaugeClass{state: verdict.Terminating}, v.DeletedAt.Unix()
	case e.deleteAccepted(): // the watch has yet to show it
		return gaugeClass{state: verdict.Terminating}, e.progress.removal.acceptedAt.Unix()
	}
	return gaugeClass{v.State, v.Reason, v.Grace}, v.ExpiresAt.Unix()
}

func (t *Tracker) warn(e *entry, warning marks.Warning) {
	t.options.Events.Raise(e.partition.kind.reference(e.record), warning, &e.ensureProgress().warnings, t.dryRun())
	if !e.gone {
		t.warned[e] = struct{}{}
	}
}

// renewWarnings raises again those that still apply, if their Event is about to expire or was never sent.
func (t *Tracker) renewWarnings(now time.Time) {
	t.warningsRenewed = now
	for _, e := range slices.Collect(maps.Keys(t.warned)) {
		if e.progress.warnings.Due(now) {
			delete(t.warned, e)
			t.review(e)
		}
	}
	for _, known := range t.namespaces {
		if known.warningsDue(now) {
			t.warnNamespace(known)
		}
	}
}

// ObjectFields name an object in the log.
func ObjectFields(record *slim.Object, more ...zap.Field) []zap.Field {
	return append([]zap.Field{
		zap.String("resource", record.Resource()), zap.String("namespace", record.Namespace()),
		zap.String("name", record.Name), zap.String("uid", string(record.UID)),
	}, more...)
}

// VerdictFields name an object in the log, and say why it is deleted.
func VerdictFields(record *slim.Object, v *verdict.Verdict) []zap.Field {
	fields := ObjectFields(record,
		zap.String("outcome", string(v.Outcome)), zap.Time("finishedAt", v.FinishedAt), zap.Stringer("ttl", v.TTL),
		zap.String("source", string(v.Source)), zap.Time("expiresAt", v.ExpiresAt), zap.String("propagation", string(v.Propagation)))
	if bound := CappedBy(v); bound != "" {
		fields = append(fields, zap.String("cappedBy", bound))
	}
	if v.Rule != "" {
		fields = append(fields, zap.String("rule", v.Rule))
	}
	return fields
}

// CappedBy names the key that cut a verdict's TTL, or is empty.
func CappedBy(v *verdict.Verdict) string {
	switch {
	case v.Surplus:
		return "keepAtMost"
	case v.Capped:
		return "maxTTL"
	}
	return ""
}
