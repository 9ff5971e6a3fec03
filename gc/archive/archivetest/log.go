// Package archivetest lets tests and benchmarks write records without a daemon.
package archivetest

import (
	"cmp"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/internal/scratch"
)

// AddLog adds an attempt with what it printed. The log is complete, unless c says otherwise.
func AddLog(d *archive.Draft, c archive.Container, text []byte) {
	end := scratch.NewTail(archive.TailLimit(d.LogBytes()), nil)
	defer end.Close()
	_, _ = end.Write(text) // A text that is not kept whole shows as a truncated log.
	c.Log.State = cmp.Or(c.Log.State, archive.Complete)
	d.AddAttempt(c, end)
}
