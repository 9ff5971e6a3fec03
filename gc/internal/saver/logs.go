package saver

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/internal/apierr"
)

const (
	// logBytesPerRun is shared among a run's logs, unless a single one may be larger.
	logBytesPerRun = 64 << 20
	// A log is given up if nothing comes for so long, or if all of it takes so long.
	longestSilence = 20 * time.Second
	longestLog     = 5 * time.Minute
)

// addLogs fails for a log that may yet be had, since a record is never replaced.
func (r *recorder) addLogs(ctx context.Context, draft *archive.Draft, run finishedRun, containers []container) error {
	room := max(logBytesPerRun, r.options.LogBytes)
	failedNodes := map[string]error{}
	for i, c := range containers {
		var err error
		switch {
		case c.Log.State == archive.Unavailable:
		case !r.options.Logs:
			c.Log = archive.Log{State: archive.Unavailable, Why: "ttlgc runs without --archive-logs"}
		case failedNodes[c.Node] != nil:
			err = failedNodes[c.Node]
		default:
			var kept int64
			// Each gets an equal share of what is left, so that the first cannot crowd out the last.
			if kept, err = r.addLog(ctx, draft, c, min(r.options.LogBytes, room/int64(len(containers)-i))); err == nil {
				room -= kept
				continue
			}
		}
		switch status := apierr.Status(err); {
		case err == nil:
			// The API server reports a missing Node as a Pod of that name.
		case status == http.StatusNotFound && strings.Contains(err.Error(), strconv.Quote(c.Node)):
			c.Log = archive.Log{State: archive.Unavailable, Why: "its Node " + c.Node + " is gone"}
		// The Pod is gone, or the kubelet has no such container any more.
		case status == http.StatusNotFound, status == http.StatusBadRequest:
			c.Log = archive.Log{State: archive.Unavailable, Why: err.Error()}
		case run.giveUpOnLogs && ctx.Err() == nil && status != http.StatusForbidden && status != http.StatusUnauthorized:
			failedNodes[c.Node], c.Log = err, archive.Log{State: archive.Unavailable, Why: "it could not be fetched: " + err.Error()}
		default:
			return fmt.Errorf("reading the log of %s/%s: %w", c.Pod, c.Name, err)
		}
		draft.AddContainer(c.Container)
	}
	return nil
}

// addLog streams all of a log, since the kubelet's limitBytes would cut off its end.
func (r *recorder) addLog(ctx context.Context, draft *archive.Draft, c container, limit int64) (kept int64, _ error) {
	if err := r.limiter.Wait(ctx); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, longestLog)
	defer cancel()
	silence := time.AfterFunc(longestSilence, cancel)
	defer silence.Stop()
	log, err := r.client.Log(ctx, c.namespace, c.Pod, c.Name, c.Previous)
	if err != nil {
		return 0, err
	}
	defer log.Close()
	return draft.AddLog(c.Container, &liveReader{log, silence}, limit)
}

// liveReader puts off a timer for as long as data keeps coming.
type liveReader struct {
	io.Reader
	silence *time.Timer
}

func (r *liveReader) Read(data []byte) (int, error) {
	defer r.silence.Reset(longestSilence)
	return r.Reader.Read(data)
}
