package capture

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	"github.com/ttlgc/ttlgc/gc/archive"
	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/scratch"
)

const (
	// A read is given up if nothing comes for so long, or if all of it takes so long. Neither applies while a log is followed.
	longestSilence = 20 * time.Second
	longestRead    = 5 * time.Minute
	probeTimeout   = 3 * time.Second
	// rotationCheck is how often a kubelet looks for logs to rotate, by default.
	rotationCheck = 10 * time.Second
	// A reply that is larger or slower than this came in several pieces, and so could have been cut between them.
	onePieceBytes = 32 << 10
	onePieceTime  = 500 * time.Millisecond
)

// kubeletFailure is the answer of a kubelet that is up, but has no log to give now. It may have one later.
type kubeletFailure struct{ error }

var (
	errCut          = errors.New("the stream was cut before the log's end")
	errOtherAttempt = kubeletFailure{errors.New("the kubelet served the log of a later attempt")}
)

// logReader makes one request for a log, and judges how much of the log that has brought.
type logReader struct {
	cluster Cluster
	nodes   *nodes
}

func newLogReader(cluster Cluster, log *zap.Logger) *logReader {
	return &logReader{cluster: cluster, nodes: newNodes(log)}
}

type logRequest struct {
	namespace string
	attempt   archive.Container
	follow    bool
	// mayRestart says that the kubelet could have moved on to the next attempt.
	mayRestart bool
	limit      int64
	room       *scratch.Room
}

// fetched is what one request has brought. Its tail is nil unless the log has a file, and must be closed.
type fetched struct {
	log  archive.Log
	tail *scratch.Tail
	// followedTo is when a stream that was followed came to a clean end, and whole is what its log is if the container had ended by then.
	followedTo time.Time
	whole      archive.Log
}

func (r logRequest) options() corev1.PodLogOptions {
	return corev1.PodLogOptions{Container: r.attempt.Name, Previous: r.attempt.Previous}
}

// read fails for a log that may yet be had, and may then still return a part of it. It streams all of a log, since the kubelet's
// limitBytes would cut off the end.
func (r *logReader) read(ctx context.Context, request logRequest) (fetched, error) {
	options := request.options()
	options.Follow = request.follow
	streaming, cancel := context.WithCancel(ctx)
	defer cancel()
	end := &logEnd{tail: scratch.NewTail(archive.TailLimit(request.limit), request.room)}
	if !request.follow {
		end.silence = time.AfterFunc(longestSilence, cancel)
		defer end.silence.Stop()
		defer time.AfterFunc(longestRead, cancel).Stop()
	}
	stream, err := r.cluster.OpenLog(streaming, request.namespace, request.attempt.Pod, options)
	if err != nil {
		end.tail.Close()
		return refusal(request.attempt, err)
	}
	defer stream.Close()
	var firstLineAt time.Time
	if request.follow { // The log may be gone by the time that the stream ends.
		firstLineAt = r.firstLineAt(ctx, request)
	}
	openedAt := time.Now()
	_, err = io.CopyBuffer(end, stream, make([]byte, 8<<10))
	endedAt := time.Now()
	if failure := end.finish(); err == nil {
		err = failure
	}
	if err == nil && !request.follow {
		firstLineAt = r.firstLineAt(ctx, request)
	}
	got := fetched{tail: end.tail, log: judge(request.attempt, end.tail, firstLineAt)}
	switch a := request.attempt; {
	case end.tail.Err() != nil, err != nil && end.tail.Total() == 0:
		end.tail.Close()
		return fetched{}, err
	case !a.FinishedAt.IsZero() && firstLineAt.After(a.FinishedAt.Add(time.Second)) && request.mayRestart: // Its end is rounded down.
		end.tail.Close()
		return fetched{}, errOtherAttempt
	case err != nil:
	case request.follow:
		got.followedTo, got.whole = endedAt, got.log
	case a.IsRunning():
		got.log.State, got.log.Why, got.log.Open = archive.Truncated, "the container was still running", true
		return got, nil
	default:
		if err = r.confirmEnd(ctx, request, end, endedAt.Sub(openedAt)); err == nil {
			return got, nil
		}
	}
	got.log.State, got.log.Why, got.log.Open = archive.Uncertain, "the stream may have ended before the log did", true
	return got, err
}

// refusal tells a log that is gone for good from one that may yet be had.
func refusal(attempt archive.Container, err error) (fetched, error) {
	unavailable := func(why string) (fetched, error) {
		return fetched{log: archive.Log{State: archive.Unavailable, Why: why}}, nil
	}
	switch status := apierr.Status(err); {
	// The API server reports a missing Node as a Pod of that name.
	case status == http.StatusNotFound && strings.Contains(err.Error(), strconv.Quote(attempt.Node)):
		return unavailable("its Node " + attempt.Node + " is gone")
	case status == http.StatusNotFound && strings.Contains(err.Error(), strconv.Quote(attempt.Pod)):
		return unavailable(archive.PodWasGone)
	// Under load, the kubelet says this of a container that its own status has shown to run.
	case status == http.StatusBadRequest && strings.Contains(err.Error(), "waiting to start"):
		return fetched{}, kubeletFailure{err}
	case status == http.StatusNotFound, status == http.StatusBadRequest:
		return unavailable("the kubelet no longer has it: " + err.Error())
	}
	return fetched{}, err
}

// judge says what a log is that was read to its end. The kubelet serves only the newest file, and does not say whether there were others.
func judge(attempt archive.Container, tail *scratch.Tail, firstLineAt time.Time) archive.Log {
	log := archive.Log{State: archive.Complete, Bytes: tail.Size(), ServedBytes: tail.Total()}
	switch silence := firstLineAt.Sub(attempt.StartedAt); {
	case tail.Total() == 0:
		log.State, log.Why = archive.Uncertain, "it is empty: the container printed nothing, or the kubelet had rotated its log away"
	case !firstLineAt.IsZero() && !attempt.StartedAt.IsZero() && silence >= rotationCheck:
		log.State, log.Why = archive.Uncertain, fmt.Sprintf(
			"its first line came %s after the container's start, so the kubelet may have rotated earlier ones away", silence.Round(time.Second))
	}
	return log
}

// firstLineAt is zero if it cannot be had, or would tell nothing, as for a container that has run once and briefly.
func (r *logReader) firstLineAt(ctx context.Context, request logRequest) time.Time {
	a := request.attempt
	until := a.FinishedAt
	if until.IsZero() {
		until = time.Now()
	}
	if !request.mayRestart && (a.StartedAt.IsZero() || until.Sub(a.StartedAt) < rotationCheck) {
		return time.Time{}
	}
	options := request.options()
	options.Timestamps, options.LimitBytes = true, new(int64(len(time.RFC3339Nano)+1))
	start, _ := r.probe(ctx, request, options, *options.LimitBytes)
	stamp, _, _ := strings.Cut(string(start), " ")
	at, _ := time.Parse(time.RFC3339Nano, stamp)
	return at
}

// confirmEnd compares the last line with the kubelet's, since a stream that is cut on its way to the API server comes to a clean end.
func (r *logReader) confirmEnd(ctx context.Context, request logRequest, end *logEnd, took time.Duration) error {
	const longestLine = 64 << 10 // A runtime splits longer ones.
	total := end.tail.Total()
	if total == 0 || total < onePieceBytes && took < onePieceTime && bytes.HasSuffix(end.last, []byte("\n")) {
		return nil
	}
	options := request.options()
	options.TailLines = new(int64(1))
	line, err := r.probe(ctx, request, options, longestLine)
	if _, failure := archive.CutKubeletError(line); err == nil && failure != nil {
		return kubeletFailure{errors.New(string(failure))}
	}
	if err == nil && len(line) < longestLine && !bytes.HasSuffix(line, end.last) && !bytes.HasSuffix(end.last, line) {
		return errCut
	}
	return err
}

func (r *logReader) probe(ctx context.Context, request logRequest, options corev1.PodLogOptions, limit int64) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	stream, err := r.cluster.OpenLog(ctx, request.namespace, request.attempt.Pod, options)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return io.ReadAll(io.LimitReader(stream, limit))
}

// logEnd holds the last bytes of a reply back from its tail, since they may be the kubelet's error.
type logEnd struct {
	tail    *scratch.Tail
	last    []byte
	silence *time.Timer // It is put off for as long as data keeps coming, and is nil while a log is followed.
}

func (e *logEnd) Write(data []byte) (int, error) {
	if e.silence != nil {
		e.silence.Reset(longestSilence)
	}
	e.last = append(e.last, data...)
	if excess := len(e.last) - archive.LongestKubeletError; excess > 0 {
		if _, err := e.tail.Write(e.last[:excess]); err != nil {
			return 0, err
		}
		e.last = append(e.last[:0], e.last[excess:]...)
	}
	return len(data), nil
}

func (e *logEnd) finish() error {
	var failure []byte
	e.last, failure = archive.CutKubeletError(e.last)
	if _, err := e.tail.Write(e.last); err != nil || failure == nil {
		return err
	}
	return kubeletFailure{fmt.Errorf("the kubelet said: %s", failure)}
}
