package capture

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ttlgc/ttlgc/gc/archive/record"
	"github.com/ttlgc/ttlgc/gc/internal/scratch"
	"github.com/ttlgc/ttlgc/informers"
)

const (
	probeTimeout = 3 * time.Second
	// rotationCheck is how often a kubelet looks for logs to rotate, by default.
	rotationCheck = 10 * time.Second
	// A reply that is larger or slower than this came in several pieces, and so could have been cut between them.
	onePieceBytes = 32 << 10
	onePieceTime  = 500 * time.Millisecond
)

// logStart is what is known of the file that the kubelet serves.
type logStart struct {
	mayHaveRotated bool      // The container has run for long enough.
	firstLineAt    time.Time // It is zero if it was not asked for, or could not be had.
}

// confirmAttempt fails unless the log that was served is that of the attempt, since a request cannot name one, nor a Pod's UID.
// The first line's time mostly settles that. Otherwise the Pod is read, whose status lags the kubelet's far less than a watch can.
func (r *logReader) confirmAttempt(ctx context.Context, request logRequest, firstLineAt time.Time) error {
	a := request.attempt
	switch {
	case request.follow, !request.mayRestart && !request.retried, !firstLineAt.IsZero() && firstLineAt.Before(a.FinishedAt):
		return nil
	case request.mayRestart && !a.FinishedAt.IsZero() && firstLineAt.After(a.FinishedAt.Add(time.Second)): // Its end is rounded down.
		return errOtherAttempt
	}
	obj, err := r.cluster.GetWhole(ctx, informers.Pods(), request.namespace, a.Pod)
	if err != nil {
		return informers.IgnoreGone(err)
	}
	if string(obj.GetUID()) != a.PodUID {
		return errOtherPod
	}
	var pod corev1.Pod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &pod); err != nil {
		return err
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		served := int(status.RestartCount) + 1
		if a.Previous && status.State.Waiting == nil { // While it waits for a restart, its latest attempt is the previous one too.
			served--
		}
		if request.mayRestart && status.Name == a.Name && served > a.Attempt {
			return errOtherAttempt
		}
	}
	return nil
}

// judge says what a log is that was read to its end. The kubelet serves only the newest file, and does not say whether there were others.
func judge(attempt record.Container, tail *scratch.Tail, start logStart) record.Log {
	const soMayBeRotated = ", so the kubelet may have rotated earlier ones away"
	log := record.Log{State: record.Complete, Bytes: tail.Size(), ServedBytes: tail.Total()}
	switch silence := start.firstLineAt.Sub(attempt.StartedAt); {
	case tail.Total() == 0:
		log.State, log.Why = record.Uncertain, "it is empty: the container printed nothing, or the kubelet had rotated its log away"
	case !start.mayHaveRotated:
	case start.firstLineAt.IsZero():
		log.State, log.Why = record.Uncertain, "the time of its first line could not be had"+soMayBeRotated
	case silence >= rotationCheck:
		log.State, log.Why = record.Uncertain, fmt.Sprintf(
			"its first line came %s after the container's start%s", silence.Round(time.Second), soMayBeRotated)
	}
	return log
}

// startOf asks nothing of the kubelet for a container that has run once and briefly.
func (r *logReader) startOf(ctx context.Context, request logRequest) (start logStart) {
	a := request.attempt
	start.mayHaveRotated = !a.StartedAt.IsZero() && cmp.Or(a.FinishedAt, time.Now()).Sub(a.StartedAt) >= rotationCheck
	if !start.mayHaveRotated && !request.mayRestart {
		return start
	}
	options := request.options()
	options.Timestamps, options.LimitBytes = true, new(int64(len(time.RFC3339Nano)+1))
	line, _ := r.probe(ctx, request, options, *options.LimitBytes)
	stamp, _, _ := strings.Cut(string(line), " ")
	start.firstLineAt, _ = time.Parse(time.RFC3339Nano, stamp)
	return start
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
	if _, failure := record.CutKubeletError(line); err == nil && failure != nil {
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
