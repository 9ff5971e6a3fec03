package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Logs reads the logs of one record. It must be closed.
type Logs struct{ opened *opened }

// OpenLogs reads a record's table of contents once, for any number of its logs.
func (a *Archive) OpenLogs(ctx context.Context, scope Scope, id string) (*Logs, error) {
	o, err := a.openID(ctx, scope, id)
	if err != nil {
		return nil, err
	}
	return &Logs{o}, nil
}

// Record lists the containers.
func (l *Logs) Record() Record { return l.opened.record }

// Close ends the reading.
func (l *Logs) Close() error { return l.opened.Close() }

// Copy writes the log of one of the record's containers.
func (l *Logs) Copy(out io.Writer, c Container) error {
	if !strings.HasPrefix(c.Log.File, "logs/") { // Otherwise a forged record could pass a manifest off as a log.
		return l.opened.damaged(fmt.Errorf("%.300q is no log", c.Log.File))
	}
	member, err := l.opened.member(c.Log.File)
	if err != nil {
		return l.opened.damaged(err)
	}
	defer member.Close()
	source := &watchedReader{Reader: member}
	if err = copyAll(out, source); source.err != nil {
		return l.opened.damaged(source.err)
	}
	return err
}

// IsOff reports whether a log is unavailable because the daemon was not told to save any.
func (l Log) IsOff() bool { return l.Why == logsAreOff }

// watchedReader tells a failure to read from one to write.
type watchedReader struct {
	io.Reader
	err error
}

func (r *watchedReader) Read(data []byte) (int, error) {
	n, err := r.Reader.Read(data)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}
