package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ttlgc/ttlgc/cmd/internal/escape"
	"github.com/ttlgc/ttlgc/gc/archive/record"
)

var errNoLog = errors.New("there is no log")

// inSavedOrder sorts the logs to print so that one pass through the record brings them. They are in that order already, unless a Pod
// was made again under its name. Of each container, only the latest saved log that has any text can come to be printed.
func inSavedOrder(chosen []containerLogs, want func(record.Container) (place int)) []containerLogs {
	place, places := 0, map[*attemptLog]int{}
	for _, logs := range chosen {
		for _, l := range slices.Backward(logs) {
			if l.saved != nil && l.Log.State != record.Unavailable && l.Log.Bytes > 0 {
				place = want(*l.saved)
				break
			}
		}
		places[&logs[0]] = place
	}
	slices.SortStableFunc(chosen, func(a, b containerLogs) int { return places[&a[0]] - places[&b[0]] })
	return chosen
}

// openLog is a log that has been found in the cluster, or else in the record.
type openLog struct {
	attemptLog
	stream io.ReadCloser // It is nil if the log is empty, or is to come from the record.
	empty  bool
}

// open prefers the kubelet's log, which may be longer. It fails with errNoLog.
func (o *logsOptions) open(ctx context.Context, l attemptLog) (openLog, error) {
	inRecord := l.saved != nil && l.Log.State != record.Unavailable
	// A restart between the reading of the Pod and that of its log would bring another attempt's, and the record has all of this one.
	recordIsSafer := inRecord && l.Log.State == record.Complete && l.ExitCode != nil && l.live != nil && l.live.mayRerun
	why := l.Log.Why
	if l.live != nil && !recordIsSafer {
		switch stream, err := o.openLive(ctx, *l.live); {
		case err != nil:
			why = cmp.Or(why, err.Error())
		case stream != nil || !inRecord:
			return openLog{l, stream, stream == nil}, nil
		}
	}
	if !inRecord {
		return openLog{}, fmt.Errorf("%w: %s", errNoLog, why)
	}
	return openLog{attemptLog: l, empty: l.Log.Bytes == 0}, nil
}

// openLatest takes attempts of one container. It falls back on earlier ones, since a last one may have been ended as it began.
func (o *logsOptions) openLatest(ctx context.Context, logs containerLogs) (openLog, error) {
	last := logs[len(logs)-1]
	opened, err := o.open(ctx, last)
	if err == nil && !opened.empty {
		return opened, nil
	}
	for _, l := range slices.Backward(logs[:len(logs)-1]) {
		if earlier, failure := o.open(ctx, l); failure == nil && !earlier.empty {
			lack := "its log is empty"
			if err != nil {
				lack = err.Error()
			} else if last.Log.State == record.Uncertain {
				lack += ": " + last.Log.Why
			}
			o.streams.Warnf("%s: %s; in its place comes %s", last, lack, l)
			return earlier, nil
		}
	}
	return opened, err
}

func (o *logsOptions) print(ctx context.Context, out io.Writer, logs containerLogs, withHeading bool) error {
	l, err := o.openLatest(ctx, logs)
	if err != nil {
		return err
	}
	if withHeading {
		fmt.Fprintf(out, "==> %s <==\n", escape.Line(l.String()))
	}
	lines := &lastLines{out: out, count: o.tail, endLine: withHeading}
	switch {
	case l.stream != nil:
		defer l.stream.Close()
		if l.Log.State == record.Uncertain { // What the kubelet may have dropped is missing here too.
			o.streams.Warnf("%s: when it was saved, %s", l, l.Log.Why)
		}
		_, err = io.Copy(lines, l.stream)
	case l.saved != nil:
		if l.Log.State != record.Complete {
			o.streams.Warnf("%s: %s", l, l.Log.Why)
		}
		if !l.empty {
			err = o.saved.Copy(ctx, lines, *l.saved)
		}
	}
	return errors.Join(err, lines.Close())
}
