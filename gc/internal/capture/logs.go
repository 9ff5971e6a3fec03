package capture

import (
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

	"github.com/ttlgc/ttlgc/gc/archive/draft"
	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/apierr"
	"github.com/ttlgc/ttlgc/gc/internal/scratch"
)

const (
	// A read is given up if nothing comes for so long, or if all of it takes so long. Neither applies while a log is followed.
	longestSilence = 20 * time.Second
	longestRead    = 5 * time.Minute
)

// kubeletFailure is the answer of a kubelet that is up, but has no log to give now. It may have one later.
type kubeletFailure struct{ error }

var (
	errCut          = errors.New("the stream was cut before the log's end")
	errOtherPod     = errors.New("another Pod has taken its name")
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
	attempt   record.Container
	follow    bool
	// mayRestart says that the kubelet could have moved on to the next attempt.
	mayRestart bool
	// retried says that a request has failed before. The watch may then be down too, and another Pod may have taken the name.
	retried bool
	// unanswered, if set, is stopped once the reply has begun.
	unanswered *time.Timer
	limit      int64
	room       *scratch.Room
}

// fetched is what one request has brought. Its tail is nil unless the log has a file, and must be closed.
type fetched struct {
	log  record.Log
	tail *scratch.Tail
	// followedTo is when a stream that was followed came to a clean end, and whole is what its log is if the container had ended by then.
	followedTo time.Time
	whole      record.Log
}

func (r logRequest) options() corev1.PodLogOptions {
	return corev1.PodLogOptions{Container: r.attempt.Name, Previous: r.attempt.Previous}
}

// readTimed is for a request that does not follow, and so shows how its Node answers.
func (r *logReader) readTimed(ctx context.Context, request logRequest) (got fetched, err error) {
	r.nodes.timed(ctx, request.attempt.Node, func() error {
		got, err = r.read(ctx, request)
		return err
	})
	return got, err
}

// read fails for a log that may yet be had, and may then still return a part of it. It streams all of a log, since the kubelet's
// limitBytes would cut off the end.
func (r *logReader) read(ctx context.Context, request logRequest) (fetched, error) {
	options := request.options()
	options.Follow = request.follow
	streaming, cancel := context.WithCancel(ctx)
	defer cancel()
	end := &logEnd{tail: scratch.NewTail(draft.TailLimit(request.limit), request.room)}
	if !request.follow {
		end.silence = time.AfterFunc(longestSilence, cancel)
		defer end.silence.Stop()
		defer time.AfterFunc(longestRead, cancel).Stop()
	}
	stream, err := r.cluster.OpenLog(streaming, request.namespace, request.attempt.Pod, options)
	if request.unanswered != nil {
		request.unanswered.Stop()
	}
	if err != nil {
		end.tail.Close()
		return refusal(request.attempt, err)
	}
	defer stream.Close()
	var start logStart
	if request.follow { // The log may be gone by the time that the stream ends.
		start = r.startOf(ctx, request)
	}
	openedAt := time.Now()
	_, err = io.CopyBuffer(end, stream, make([]byte, 8<<10))
	endedAt := time.Now()
	if failure := end.finish(); err == nil {
		err = failure
	}
	if end.tail.Err() != nil || err != nil && end.tail.Total() == 0 {
		end.tail.Close()
		return fetched{}, err
	}
	if err == nil && !request.follow {
		start = r.startOf(ctx, request)
	}
	if doubt := r.confirmAttempt(ctx, request, start.firstLineAt); doubt != nil {
		end.tail.Close()
		if errors.Is(doubt, errOtherPod) {
			return unavailable(record.PodWasGone)
		}
		return fetched{}, doubt
	}
	got := fetched{tail: end.tail, log: judge(request.attempt, end.tail, start)}
	switch {
	case err != nil:
	case request.follow:
		got.followedTo, got.whole = endedAt, got.log
	case request.attempt.IsRunning():
		got.log.State, got.log.Why, got.log.Open = record.Truncated, "the container was still running", true
		return got, nil
	default:
		if err = r.confirmEnd(ctx, request, end, endedAt.Sub(openedAt)); err == nil {
			return got, nil
		}
	}
	got.log.State, got.log.Why, got.log.Open = record.Uncertain, "the stream may have ended before the log did", true
	return got, err
}

func unavailable(why string) (fetched, error) {
	return fetched{log: record.Log{State: record.Unavailable, Why: why}}, nil
}

// refusal tells a log that is gone for good from one that may yet be had.
func refusal(attempt record.Container, err error) (fetched, error) {
	switch status := apierr.Status(err); {
	// The API server reports a missing Node as a Pod of that name.
	case status == http.StatusNotFound && strings.Contains(err.Error(), strconv.Quote(attempt.Node)):
		return unavailable("its Node " + attempt.Node + " is gone")
	case status == http.StatusNotFound && strings.Contains(err.Error(), strconv.Quote(attempt.Pod)):
		return unavailable(record.PodWasGone)
	// Under load, the kubelet says this of a container that its own status has shown to run.
	case status == http.StatusBadRequest && strings.Contains(err.Error(), "waiting to start"):
		return fetched{}, kubeletFailure{err}
	case status == http.StatusNotFound, status == http.StatusBadRequest:
		return unavailable("the kubelet no longer has it: " + err.Error())
	}
	return fetched{}, err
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
	if excess := len(e.last) - record.LongestKubeletError; excess > 0 {
		if _, err := e.tail.Write(e.last[:excess]); err != nil {
			return 0, err
		}
		e.last = append(e.last[:0], e.last[excess:]...)
	}
	return len(data), nil
}

func (e *logEnd) finish() error {
	var failure []byte
	e.last, failure = record.CutKubeletError(e.last)
	if _, err := e.tail.Write(e.last); err != nil || failure == nil {
		return err
	}
	return kubeletFailure{fmt.Errorf("the kubelet said: %s", failure)}
}
