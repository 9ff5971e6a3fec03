package wait

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
)

func TestWaitingForAnOutcome(t *testing.T) {
	const waiting = -1
	for _, tc := range []struct {
		goal, events string // each event is a condition, or "running"; a leading - makes it a deletion
		status       int
	}{
		{"finished", "running", waiting},
		{"finished", "running Failed", 0},
		{"succeeded", "running Complete", 0},
		{"succeeded", "running Failed", exitWrongOutcome},
		{"succeeded", "running -Complete", 0},
		{"failed", "running -running", exitDeletedFirst},
		{"deleted", "running Complete", waiting},
		{"deleted", "running -running", 0},
	} {
		f := plugintest.New(t, "")
		all := &waiter{streams: f.Streams, goal: tc.goal, timeout: time.Minute}
		ctx, finish := context.WithCancelCause(t.Context())
		w := newWatcher(all, f.Job("a", "", "").Target, labels.Everything())
		all.finish, all.watchers = finish, []*watcher{w}
		first, rest, _ := strings.Cut(tc.events, " ")
		state, _ := w.stateOf(f.Job("a", first, "").Object)
		w.replace(map[types.UID]objectState{state.uid: state})
		for event := range strings.FieldsSeq(rest) {
			condition, deleted := strings.CutPrefix(event, "-")
			change := map[bool]watch.EventType{false: watch.Modified, true: watch.Deleted}[deleted]
			w.apply(watch.Event{Type: change, Object: f.Job("a", condition, "").Object.(*unstructured.Unstructured)})
		}
		status := waiting
		if err := context.Cause(ctx); errors.Is(err, errGoalReached) {
			status = 0
		} else if err != nil {
			status = cli.ExitStatus(err)
		}
		finish(nil)
		if status != tc.status {
			t.Errorf("%+v: status %d", tc, status)
		}
	}
}
