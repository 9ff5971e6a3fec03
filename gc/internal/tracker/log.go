package tracker

import (
	"go.uber.org/zap"

	"github.com/ttlgc/ttlgc/gc/slim"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// ObjectFields name an object in the log.
func ObjectFields(object *slim.Object, more ...zap.Field) []zap.Field {
	return append([]zap.Field{
		zap.String("resource", object.Resource()), zap.String("namespace", object.Namespace()),
		zap.String("name", object.Name()), zap.String("uid", string(object.UID())),
	}, more...)
}

// VerdictFields name an object in the log, and say why it is deleted.
func VerdictFields(object *slim.Object, v *verdict.Verdict) []zap.Field {
	fields := ObjectFields(object,
		zap.String("outcome", string(v.Outcome)), zap.Time("finishedAt", v.FinishedAt), zap.Stringer("ttl", v.TTL),
		zap.String("source", string(v.Source)), zap.Time("expiresAt", v.ExpiresAt), zap.String("propagation", string(v.Propagation)))
	if bound := CappedBy(v); bound != "" {
		fields = append(fields, zap.String("cappedBy", bound))
	}
	if v.Rule != "" {
		fields = append(fields, zap.String("rule", v.Rule))
	}
	if v.Run != nil {
		fields = append(fields, zap.String("podOf", v.Run.FullName()))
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
