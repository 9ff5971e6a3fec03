package gc

import (
	"container/list"
	"time"
)

// Turns alone are not fair: a namespace whose requests hang, as behind a webhook that is down,
// would gain a worker at each turn until it had them all. So it has to earn its concurrency.
const (
	// firstWindow is how many of a namespace's entries may be in progress at first.
	// It is two so that one object that hangs does not stop its neighbours.
	firstWindow = 2
	// An entry that is done within promptWork widens the window by one. A slower one resets it.
	promptWork = 2 * time.Second
)

// roundRobin is the order of a fairQueue, whose lock guards it. It serves namespaces in turn,
// so that one's backlog does not delay another.
type roundRobin struct {
	lanes   map[string]*lane // by namespace; none is idle
	turns   list.List        // of the lanes that may start an entry
	places  map[*entry]*list.Element
	discard *entry
}

type lane struct {
	namespace          string
	waiting            list.List // of entries
	inProgress, window int
	turn               *list.Element // nil while it is not in turns
}

func newRoundRobin() *roundRobin {
	return &roundRobin{lanes: map[string]*lane{}, places: map[*entry]*list.Element{}}
}

func (r *roundRobin) Touch(*entry) {}

func (r *roundRobin) Len() int { return len(r.places) }

func (r *roundRobin) Push(e *entry) {
	namespace := e.shelf.namespace
	if r.lanes[namespace] == nil {
		r.lanes[namespace] = &lane{namespace: namespace, window: firstWindow}
	}
	l := r.lanes[namespace]
	r.places[e] = l.waiting.PushBack(e)
	r.review(l)
}

// Pop may be called only after ready or discardNext said yes.
func (r *roundRobin) Pop() *entry {
	e := r.discard
	if r.discard = nil; e == nil {
		next := r.turns.Front().Value.(*lane)
		r.turns.MoveToBack(next.turn)
		next.inProgress++
		e = next.waiting.Front().Value.(*entry)
	}
	l := r.lanes[e.shelf.namespace]
	l.waiting.Remove(r.places[e])
	delete(r.places, e)
	r.review(l)
	return e
}

func (r *roundRobin) ready() bool { return r.turns.Len() > 0 }

// discardNext reports whether e is waiting. If so, the next Pop returns it, and does not count it as in progress.
func (r *roundRobin) discardNext(e *entry) bool {
	if r.places[e] == nil {
		return false
	}
	r.discard = e
	return true
}

func (r *roundRobin) finished(e *entry, took time.Duration) {
	l := r.lanes[e.shelf.namespace]
	l.inProgress--
	if l.window++; took > promptWork {
		l.window = firstWindow
	}
	r.review(l)
}

// review gives a lane its place in the turns or takes it away, and forgets a lane that is idle.
func (r *roundRobin) review(l *lane) {
	switch mayStart := l.waiting.Len() > 0 && l.inProgress < l.window; {
	case mayStart && l.turn == nil:
		l.turn = r.turns.PushBack(l)
	case !mayStart && l.turn != nil:
		r.turns.Remove(l.turn)
		l.turn = nil
	}
	if l.waiting.Len() == 0 && l.inProgress == 0 {
		delete(r.lanes, l.namespace)
	}
}
