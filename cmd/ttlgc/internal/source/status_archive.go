package source

import (
	"reflect"
	"time"

	"github.com/ttlgc/ttlgc/cmd/internal/status"
	"github.com/ttlgc/ttlgc/gc"
)

const (
	// usualWait is how long runs may wait for their records before that is reported. So a busy, healthy archive causes no writes.
	usualWait = 5 * time.Second
	// savingInterval is the least time between two writes for a count or a wording that has moved.
	savingInterval = 10 * time.Second
)

// dampedSaving follows the reports on the archive, but slowly. Only the start and the end of a failure get through at once.
type dampedSaving struct {
	shown   *status.Saving
	shownAt time.Time
}

func (d *dampedSaving) follow(report gc.Report, logs bool) *status.Saving {
	next := &status.Saving{Logs: logs, Failure: report.Archive.Failure, Warnings: report.Archive.Warnings}
	if report.Archive.Unsaved > 0 && (next.Failure != "" || time.Since(report.Archive.OldestSince) >= usualWait) {
		next.Unsaved, next.OldestSince = report.Archive.Unsaved, report.Archive.OldestSince.UTC().Truncate(time.Second)
	}
	urgent := d.shown == nil || (d.shown.Failure == "") != (next.Failure == "")
	if urgent || time.Since(d.shownAt) >= savingInterval && !reflect.DeepEqual(next, d.shown) {
		d.shown, d.shownAt = next, time.Now()
	}
	return d.shown
}
