package capture

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/internal/timers"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/informers"
)

var (
	errNodeDown  = apierrors.NewInternalError(errors.New("dial tcp: no route to host"))
	errForbidden = apierrors.NewForbidden(corev1.Resource("pods/log"), "", errors.New("no right"))
)

// pod has one container. Its methods change what the kubelet and the API server have, and only show tells the watch.
type pod struct {
	w                *world
	name, uid, owner string
	lives            []*life
	phase            corev1.PodPhase
	policy           corev1.RestartPolicy
	deleted          *metav1.Time
	annotations      map[string]string
	backingOff, gone bool
	// fault stands between the kubelet and the reader. It gets the reply, which is empty for a log that is followed.
	fault fault
}

// fault leaves a request alone by returning its reply as it is.
type fault func(options corev1.PodLogOptions, reply string) (string, error)

func failing(err error) fault {
	return func(corev1.PodLogOptions, string) (string, error) { return "", err }
}

var runtimeDown = replying("unable to retrieve container logs for containerd://1ea1", func(corev1.PodLogOptions) bool { return true })

// replying gives that text in place of the replies to some requests.
func replying(text string, applies func(corev1.PodLogOptions) bool) fault {
	return func(options corev1.PodLogOptions, reply string) (string, error) {
		if applies(options) {
			return text, nil
		}
		return reply, nil
	}
}

// life is one attempt.
type life struct {
	started, ended time.Time
	exitCode       int32
	text           string
	// The newest file starts at this offset, with a line of that time.
	rotated     int
	firstLineAt time.Time
}

// pending makes a Pod whose container has yet to start.
func (w *world) pending(name string) *pod {
	p := &pod{w: w, name: name, uid: name + "-uid", owner: jobUID, phase: corev1.PodPending, policy: corev1.RestartPolicyOnFailure}
	return p.edit(func() { w.pods[name] = p })
}

func (w *world) running(name, text string) *pod { return w.pending(name).restart().print(text).show() }

func (p *pod) edit(change func()) *pod {
	p.w.set(change)
	return p
}

func (p *pod) last() *life { return p.lives[len(p.lives)-1] }

func (p *pod) restart() *pod {
	return p.edit(func() {
		p.lives, p.phase, p.backingOff = append(p.lives, &life{started: time.Now()}), corev1.PodRunning, false
	})
}

func (p *pod) print(text string) *pod {
	return p.edit(func() {
		l := p.last()
		if l.text += text; l.firstLineAt.IsZero() && text != "" {
			l.firstLineAt = time.Now()
		}
	})
}

func (p *pod) rotate() *pod {
	return p.edit(func() { p.last().rotated, p.last().firstLineAt = len(p.last().text), time.Time{} })
}

func (p *pod) exit(code int32) *pod {
	return p.edit(func() { p.last().ended, p.last().exitCode = time.Now(), code })
}

func (p *pod) backOff() *pod       { return p.edit(func() { p.backingOff = true }) }
func (p *pod) finish() *pod        { return p.edit(func() { p.phase = corev1.PodFailed }) }
func (p *pod) terminate() *pod     { return p.edit(func() { p.deleted = new(metav1.Now()) }) }
func (p *pod) suffer(f fault) *pod { return p.edit(func() { p.fault = f }) }

func (p *pod) optOut() *pod {
	return p.edit(func() { p.annotations = map[string]string{"ttlgc.dev/archive": "false"} })
}

func (p *pod) remove() *pod {
	return p.edit(func() {
		p.gone = true
		delete(p.w.pods, p.name)
	})
}

// show brings the present state through the watch, and lets what that starts come to rest.
func (p *pod) show() *pod {
	p.w.Saw(p.sighting())
	p.w.pass(0)
	return p
}

func (p *pod) sighting() witness.Sighting {
	obj := p.object()
	return witness.Sighting{Object: reduce(kinds.PodResource, obj), Raw: p.w.raw(informers.Pods(), obj), Gone: get(p.w, &p.gone)}
}

// relist ends a gap in the watch.
func (w *world) relist() {
	for _, p := range w.livePods() {
		seen := p.sighting()
		seen.Listed = true
		w.Saw(seen)
	}
	w.ListedPods("")
}

func (l *life) state() corev1.ContainerState {
	if l.ended.IsZero() {
		return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(l.started)}}
	}
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: l.exitCode, Reason: "Error", StartedAt: metav1.NewTime(l.started), FinishedAt: metav1.NewTime(l.ended),
	}}
}

func (p *pod) object() *corev1.Pod {
	p.w.lock.Lock()
	defer p.w.lock.Unlock()
	status := corev1.ContainerStatus{Name: "main", RestartCount: int32(max(0, len(p.lives)-1))}
	if previous := p.previous(); previous != nil {
		status.LastTerminationState = previous.state()
	}
	if len(p.lives) == 0 || p.backingOff {
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}
	} else {
		status.State = p.last().state()
	}
	return &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ci", Name: p.name, UID: types.UID(p.uid), DeletionTimestamp: p.deleted, Annotations: p.annotations,
			OwnerReferences: []metav1.OwnerReference{
				{APIVersion: "batch/v1", Kind: "Job", Name: "job", UID: types.UID(p.owner), Controller: new(true)},
			},
		},
		Spec: corev1.PodSpec{
			NodeName: "node-of-" + p.name, RestartPolicy: p.policy,
			Containers: []corev1.Container{{Name: "main", Env: []corev1.EnvVar{{Name: "PASSWORD", Value: podSecret}}}},
		},
		Status: corev1.PodStatus{Phase: p.phase, ContainerStatuses: []corev1.ContainerStatus{status}},
	}
}

// previous is the attempt in the status's lastState. During a back-off that is the latest.
func (p *pod) previous() *life {
	switch {
	case p.backingOff:
		return p.last()
	case len(p.lives) > 1:
		return p.lives[len(p.lives)-2]
	}
	return nil
}

func (w *world) GetWhole(_ context.Context, resource informers.Resource, _, name string) (*unstructured.Unstructured, error) {
	var p *pod
	var job *unstructured.Unstructured
	w.set(func() {
		if resource == jobs {
			job = w.job
			w.ownerReads++
		} else {
			p = w.pods[name]
		}
	})
	switch {
	case job != nil:
		return job, nil
	case p != nil:
		return whole(p), nil
	}
	return nil, apierrors.NewNotFound(resource.GroupResource(), name)
}

func (w *world) OpenLog(ctx context.Context, _, name string, options corev1.PodLogOptions) (io.ReadCloser, error) {
	if get(w, &w.nodeHangs) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	w.lock.Lock()
	defer w.lock.Unlock()
	p := w.pods[name]
	if p == nil {
		return nil, apierrors.NewNotFound(corev1.Resource("pods"), name)
	}
	l := p.previous()
	if !options.Previous && len(p.lives) > 0 {
		l = p.last()
	}
	if l == nil {
		return nil, apierrors.NewBadRequest("previous terminated container not found")
	}
	reply := l.text[l.rotated:]
	switch {
	case options.Follow || reply == "":
		reply = ""
	case options.Timestamps:
		reply = l.firstLineAt.Format(time.RFC3339Nano) + " " + reply
	case options.TailLines != nil:
		reply = reply[strings.LastIndex(reply[:len(reply)-1], "\n")+1:]
	}
	var err error
	if p.fault != nil {
		reply, err = p.fault(options, reply)
	}
	if options.Follow && reply == "" {
		pause := func() bool { return timers.Sleep(ctx, 200*time.Millisecond) }
		return io.NopCloser(&stream{pause: pause, w: w, life: l, sent: l.rotated}), err
	}
	return io.NopCloser(strings.NewReader(reply)), err
}

// stream follows a log through rotations, up to its container's end.
type stream struct {
	pause func() bool
	w     *world
	life  *life
	sent  int
}

func (s *stream) Read(data []byte) (int, error) {
	for {
		l := get(s.w, s.life)
		count := copy(data, l.text[s.sent:])
		switch s.sent += count; {
		case count > 0:
			return count, nil
		case !l.ended.IsZero():
			return 0, io.EOF
		case !s.pause():
			return 0, context.Canceled
		}
	}
}
