package saver

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/gc/internal/capture"
	"github.com/ttlgc/ttlgc/gc/internal/timers"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
)

const (
	// The runs that wait are bounded in number, and their last states in bytes. One beyond either is lost unless it has a record.
	mostDepartures    = 20_000
	roomForLastStates = 24 << 20
	// departureSettles lets the cluster delete the run's descendants, and the watches show their last states.
	departureSettles = time.Second
	// patienceWithDeparture is how long a store or a cluster that fails is tried.
	patienceWithDeparture = 2 * time.Hour
	departureWorkers      = 4
)

// departure is a run that went before it was saved.
type departure struct {
	witness.Departure
	at, notBefore time.Time
	provisional   bool // A record has been written while a log was still being tried.
}

func (d *departure) lastState(context.Context) (*unstructured.Unstructured, error) {
	if d.Last.Data == nil {
		return nil, errNoLastState
	}
	return d.Last.Whole()
}

// departures are the runs that are to be saved from their last watched state. A standby keeps its own for a while, in case it takes over.
type departures struct {
	mu      sync.Mutex
	waiting []*departure
	bytes   int
}

// add reports whether there was room.
func (d *departures) add(one *departure) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.waiting) >= mostDepartures {
		return false
	}
	if d.bytes+len(one.Last.Data) > roomForLastStates {
		one.Last.Data = nil
	}
	d.waiting, d.bytes = append(d.waiting, one), d.bytes+len(one.Last.Data)
	return true
}

// take removes and returns the first of those that pass a test.
func (d *departures) take(most int, test func(*departure) bool) (taken []*departure) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.waiting = slices.DeleteFunc(d.waiting, func(one *departure) bool {
		if len(taken) == most || !test(one) {
			return false
		}
		taken, d.bytes = append(taken, one), d.bytes-len(one.Last.Data)
		return true
	})
	return taken
}

// departuresWitness has the capturer take all that the tracker shows, but for the runs that depart.
type departuresWitness struct {
	*capture.Capturer
	saver *Saver
}

// RunWent is called under the tracker's lock.
func (w departuresWitness) RunWent(went witness.Departure) {
	s := w.saver
	one := &departure{Departure: went, at: time.Now(), notBefore: time.Now().Add(departureSettles)}
	switch {
	case !s.departures.add(one):
		s.overflow(one)
	case !went.Restarted:
		s.capturer.Departed(one.Departure)
	}
}

func (s *Saver) runDepartures(ctx context.Context) {
	for timers.Sleep(ctx, 100*time.Millisecond+s.pauseForStore()) {
		if s.Tracker.Runs.Term() == 0 {
			for _, old := range s.departures.take(-1, func(one *departure) bool { return time.Since(one.at) > witness.StandbyMemory }) {
				s.forget(old)
			}
			continue
		}
		var workers errgroup.Group
		workers.SetLimit(departureWorkers)
		for _, one := range s.departures.take(16*departureWorkers, func(one *departure) bool { return !time.Now().Before(one.notBefore) }) {
			workers.Go(func() error {
				s.settle(ctx, one)
				return nil
			})
		}
		_ = workers.Wait()
	}
}

var errNoLastState = errors.New("the watch did not show its last state")

// settle makes one attempt at a run that has departed, and has it wait for another if need be.
func (s *Saver) settle(ctx context.Context, one *departure) {
	result, err := s.saveRun(ctx, finishedRun{
		Run: one.Run, descendants: one.Descendants, podsWatched: one.PodsKnown, settledAt: one.at, departed: true,
		provisional: one.provisional, read: one.lastState,
	})
	switch waited := time.Since(one.at); {
	case ctx.Err() != nil:
	case result.Saved && !result.Retry:
		s.forget(one)
	case errors.Is(err, errNoLastState) || waited > patienceWithDeparture:
		if !one.provisional && (!one.ProbablySaved || errors.Is(err, errNoLastState)) {
			s.reportLost(one)
		}
		s.forget(one)
	default:
		one.provisional, one.notBefore = one.provisional || result.Saved, time.Now().Add(min(time.Minute, waited/4))
		if !s.departures.add(one) {
			s.overflow(one)
		}
	}
}

// overflow is for a run that finds no room to wait.
func (s *Saver) overflow(one *departure) {
	if !one.ProbablySaved && !one.provisional {
		s.reportLost(one)
	}
	s.forget(one)
}

func (s *Saver) forget(one *departure) {
	if !one.Restarted { // What was captured belongs to its next run.
		s.capturer.Forget(one.UID())
	}
}

func (s *Saver) reportLost(one *departure) {
	one.Metrics.Lost()
	s.Logger.Warn("an object went before its record was saved", fieldsOf(one.Identity)...)
}
