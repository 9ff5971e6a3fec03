package wait

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/informers"
)

var errGoalReached = errors.New("the goal was reached")

// waiter follows the targets, and ends the wait once its result is known.
type waiter struct {
	streams  *cli.Streams
	client   *informers.Client
	goal     string
	timeout  time.Duration
	selector string

	mu       sync.Mutex // It guards the watchers and the streams.
	watchers []*watcher
	finish   context.CancelCauseFunc
}

// wait returns nil once every target has reached the goal.
func (w *waiter) wait(ctx context.Context, targets []cluster.Target, selector labels.Selector) error {
	ctx, w.finish = context.WithCancelCause(ctx)
	defer w.finish(nil)
	if w.timeout >= 0 {
		const oneLook = 30 * time.Second // It bounds --timeout=0 against a server that does not answer.
		defer time.AfterFunc(cmp.Or(w.timeout, oneLook), func() { w.locked(w.timeOut) }).Stop()
	}
	for _, t := range targets {
		w.watchers = append(w.watchers, newWatcher(w, t, selector))
	}
	var following sync.WaitGroup
	for _, one := range w.watchers {
		// The selector is applied here: the server would report a changed label as a deletion.
		query := informers.Query{Resource: one.API, Namespace: one.Namespace}
		if one.Name != "" {
			query.FieldSelector = fields.OneTermEqualSelector("metadata.name", one.Name).String()
		}
		following.Go(func() { one.follow(ctx, query) })
	}
	following.Wait()
	if err := context.Cause(ctx); !errors.Is(err, errGoalReached) {
		return err
	}
	return nil
}

func (w *waiter) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// pending names what is still awaited.
func (w *waiter) pending() (awaited []string, synced bool) {
	synced, matched := true, false
	for _, one := range w.watchers {
		synced, matched = synced && one.synced, matched || one.seen
		for _, obj := range one.open {
			awaited = append(awaited, cluster.DisplayName(one.API, obj.name))
		}
		if one.Name != "" && !one.seen && (w.goal != forDeleted || !one.synced) {
			awaited = append(awaited, one.String()+", which was not found")
		}
	}
	if w.selector != "" && !matched && (w.goal != forDeleted || !synced) {
		awaited = append(awaited, "a match of "+w.selector)
	}
	return awaited, synced
}

func (w *waiter) review() {
	switch awaited, synced := w.pending(); {
	case synced && len(awaited) == 0:
		w.finish(errGoalReached)
	case synced && w.timeout == 0:
		w.timeOut()
	}
}

func (w *waiter) timeOut() {
	awaited, _ := w.pending()
	w.finish(cli.WithExitStatus(exitTimeout, fmt.Errorf("timed out waiting for %s", strings.Join(awaited, "; "))))
}
