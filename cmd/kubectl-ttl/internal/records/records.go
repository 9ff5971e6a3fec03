// Package records is the way to the archive for every command that reads it. A Reader has their flags, and makes a Search of them and
// the arguments. That goes through the cluster's API, or directly to the store.
package records

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// Source is a way to the archive.
type Source interface {
	// Get returns the whole of a record that a search has found.
	Get(ctx context.Context, run record.Run) (*record.Run, error)
	logSource
	manifestSource
	forgetter

	// find takes a query's Filter, Limit and After. An empty namespace means all.
	find(ctx context.Context, namespace string, query archive.Query) (archive.Page, error)
}

// ShortUID is how many characters of a UID are shown, and are enough to choose by.
const ShortUID = 8

// Name is that of a record's object, as kubectl prints it.
func Name(run *record.Run) string { return ObjectName(run.Resource, run.Kind, run.Name) }

// SchedulerName is Name for the scheduler that made a run. It is empty if none did.
func SchedulerName(run *record.Run) string {
	if run.Scheduler == nil {
		return ""
	}
	return ObjectName(run.Scheduler.Resource, run.Scheduler.Kind, run.Scheduler.Name)
}

// Took is the time from a run's creation to its finish. It is empty if the record does not show that.
func Took(run *record.Run) string {
	if run.CreatedAt.IsZero() || run.FinishedAt.Before(run.CreatedAt) {
		return ""
	}
	return duration.HumanDuration(run.FinishedAt.Sub(run.CreatedAt))
}

// ObjectName writes KIND/NAME as kubectl does, or with the resource if the kind is unknown.
func ObjectName(resource, kind, name string) string {
	if kind == "" {
		return resource + "/" + name
	}
	return strings.TrimSuffix(strings.ToLower(kind)+"."+schema.ParseGroupResource(resource).Group, ".") + "/" + name
}
