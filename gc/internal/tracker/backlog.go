package tracker

import (
	"time"

	"github.com/ttlgc/ttlgc/gc/kinds"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// Backlog is what should have gone or finished by now. It names no object, since everyone may read the status.
type Backlog struct {
	Due         Pile
	Unfinished  Pile // These have been so for over kinds.StuckUnfinished.
	Terminating Pile // These have been so for over kinds.StuckTerminating.
}

// Pile is some objects, and the time since which the oldest has been in it.
type Pile struct {
	Objects int
	Since   time.Time
}

func (p *Pile) add(since int64) {
	if p.Objects++; p.Objects == 1 || since < p.Since.Unix() {
		p.Since = time.Unix(since, 0).UTC()
	}
}

// Backlog walks, in slices, the partitions that can have some.
// Objects that have all only just become due are no backlog, so a busy daemon that keeps up has none.
func (t *Tracker) Backlog() *Backlog {
	const usualDelay = 5 * time.Second
	t.mu.Lock()
	defer t.mu.Unlock()
	b, now := &Backlog{}, t.clock.Now()
	startedBefore := now.Add(-kinds.StuckUnfinished).Unix()
	for _, kind := range t.kinds {
		for _, f := range kind.feeds {
			for _, since := range f.unfinished {
				if t.yield(lookCost); since < startedBefore {
					b.Unfinished.add(since)
				}
			}
		}
		for _, p := range kind.partitions {
			if !p.shows(verdict.Due, verdict.Terminating, verdict.Unfinished) {
				continue
			}
			for _, e := range p.entries.All() {
				if t.yield(2 * lookCost); !e.gone && e.object.Terminating() {
					if since := e.object.Facts().DeletedAt; now.Sub(time.Unix(since, 0)) > kinds.StuckTerminating {
						b.Terminating.add(since)
					}
				} else if e.shownAs.unpacked().state == verdict.Due {
					b.Due.add(int64(e.since))
				}
			}
		}
	}
	if now.Sub(b.Due.Since) < usualDelay {
		b.Due = Pile{}
	}
	return b
}
