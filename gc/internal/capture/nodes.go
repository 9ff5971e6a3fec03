package capture

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ttlgc/ttlgc/gc/internal/apierr"
)

const (
	// mostStreams may be followed at once. They wait for nothing else.
	mostStreams = 1024
	// Other reads are bounded for each Node and in all. Slow Nodes have a bound of their own, so that they hold up no other.
	readsPerNode     = 8
	mostReads        = 128
	mostReadsIfSlow  = 64
	quickRead        = 2 * time.Second
	nodeMemory       = 5 * time.Minute
	patienceWithNode = time.Hour
)

// slots bounds how many do something at once.
type slots chan struct{}

// take fails if either channel is closed first.
func (s slots) take(done, changed <-chan struct{}) bool {
	select {
	case s <- struct{}{}:
		return true
	case <-done:
	case <-changed:
	}
	return false
}

func (s slots) give() { <-s }

// nodes remembers how each Node has answered of late, and admits the requests for logs.
type nodes struct {
	log                       *zap.Logger
	streams, reads, slowReads slots

	mu       sync.Mutex
	byName   map[string]*node
	prunedAt time.Time
}

type node struct {
	reads        slots
	askedAt      time.Time
	quick, slow  bool      // Neither is set before its first answer.
	failingSince time.Time // zero while it answers
}

func newNodes(log *zap.Logger) *nodes {
	return &nodes{
		log: log, byName: map[string]*node{},
		streams: make(slots, mostStreams), reads: make(slots, mostReads), slowReads: make(slots, mostReadsIfSlow),
	}
}

// state returns a copy.
func (n *nodes) state(name string) node {
	n.mu.Lock()
	defer n.mu.Unlock()
	return *n.of(name)
}

func (n *nodes) of(name string) *node {
	if time.Since(n.prunedAt) > nodeMemory {
		n.prunedAt = time.Now()
		maps.DeleteFunc(n.byName, func(_ string, one *node) bool { return time.Since(one.askedAt) > nodeMemory && len(one.reads) == 0 })
	}
	if n.byName[name] == nil {
		n.byName[name] = &node{reads: make(slots, readsPerNode)}
	}
	n.byName[name].askedAt = time.Now()
	return n.byName[name]
}

// admit waits for a request's turn, and returns what ends it. It returns nil if ctx ends first, or the request may be out of date.
func (n *nodes) admit(ctx context.Context, request logRequest, changed <-chan struct{}) (done func()) {
	if request.follow {
		if !n.streams.take(ctx.Done(), changed) {
			return nil
		}
		return n.streams.give
	}
	own := n.state(request.attempt.Node).reads
	if !own.take(ctx.Done(), changed) {
		return nil
	}
	shared := n.reads
	if n.state(request.attempt.Node).slow {
		shared = n.slowReads
	}
	if !shared.take(ctx.Done(), changed) {
		own.give()
		return nil
	}
	return func() {
		shared.give()
		own.give()
	}
}

// timed makes a read that does not follow, and notes how its Node answered.
// A Node counts as slow as soon as the read has taken long, or if its caller has stopped waiting.
func (n *nodes) timed(ctx context.Context, name string, read func() error) {
	started := time.Now()
	late := time.AfterFunc(quickRead, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.of(name).quick, n.of(name).slow = false, true
	})
	err := read()
	late.Stop()
	n.mu.Lock()
	defer n.mu.Unlock()
	one := n.of(name)
	one.slow = time.Since(started) >= quickRead || ctx.Err() != nil
	one.quick = !one.slow
	_, answered := errors.AsType[kubeletFailure](err)
	switch {
	case err == nil || answered:
		one.failingSince = time.Time{}
	case one.failingSince.IsZero() && !errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		one.failingSince = time.Now()
		n.log.Warn("cannot read logs from a Node, so the runs that need them are kept for now", zap.String("node", name), zap.Error(err))
	case lacksRight(err): // That uses up no patience.
		one.failingSince = time.Now()
	}
}

func lacksRight(err error) bool {
	status := apierr.Status(err)
	return status == http.StatusForbidden || status == http.StatusUnauthorized
}
