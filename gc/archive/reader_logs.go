package archive

import (
	"context"
	"io"

	"github.com/ttlgc/ttlgc/gc/archive/record"
)

// Logs reads the logs of one record. It must be closed.
type Logs struct{ opened *opened }

// OpenLogs reads a record's table of contents once, for any number of its logs.
func (a *Archive) OpenLogs(ctx context.Context, scope record.Scope, id string) (*Logs, error) {
	o, err := a.openID(ctx, scope, id)
	if err != nil {
		return nil, err
	}
	return &Logs{o}, nil
}

// Record lists the containers.
func (l *Logs) Record() record.Record { return l.opened.Record }

// Close ends the reading.
func (l *Logs) Close() error { return l.opened.Close() }

// Copy writes the log of one of the record's containers.
func (l *Logs) Copy(out io.Writer, c record.Container) error { return l.opened.CopyLog(out, c.Log) }
