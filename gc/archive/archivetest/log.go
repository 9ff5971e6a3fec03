// Package archivetest lets tests and benchmarks write records without a daemon.
package archivetest

import (
	"cmp"

	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/scratch"
)

// AddLog adds an attempt with what it printed. The log is complete, unless c says otherwise.
func AddLog(d *draft.Draft, c record.Container, text []byte) {
	end := scratch.NewTail(draft.TailLimit(d.LogBytes()), nil)
	defer end.Close()
	_, _ = end.Write(text) // A text that is not kept whole shows as a truncated log.
	c.Log.State = cmp.Or(c.Log.State, record.Complete)
	d.AddAttempt(c, end)
}
