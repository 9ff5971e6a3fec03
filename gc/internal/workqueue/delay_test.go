package workqueue

import (
	"math/rand/v2"
	"testing"
	"time"
)

type delayed struct{ deadline Deadline }

func newDelay() *Delay[*delayed] {
	return NewDelay(func(item *delayed) *Deadline { return &item.deadline })
}

func TestDelayAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	delay, model := newDelay(), map[*delayed]time.Time{}
	entries := make([]delayed, 100)
	now := time.Unix(1e9, 0)
	for step := range 20_000 {
		switch e := &entries[random.IntN(len(entries))]; random.IntN(5) {
		case 0, 1, 2: // new, sooner, later or already past
			model[e] = now.Add(time.Duration(random.Int64N(int64(time.Minute))) - time.Second)
			delay.Schedule(e, model[e])
		case 3:
			delete(model, e)
			delay.Remove(e)
		case 4: // the wall clock can step back too
			now = now.Add(time.Duration(random.Int64N(int64(2*time.Second))) - 300*time.Millisecond)
			var previous time.Time
			for woken, found := delay.PopDue(now); found; woken, found = delay.PopDue(now) {
				at, waiting := model[woken]
				if !waiting || at.After(now) || at.Add(time.Millisecond).Before(previous) {
					t.Fatalf("step %d: woke at %s what was scheduled (%t) for %s, after one for %s", step, now, waiting, at, previous)
				}
				previous = at
				delete(model, woken)
			}
			wakeBy := now.Add(delay.UntilNext(now, time.Hour))
			for _, at := range model {
				if wakeBy.Sub(at) >= time.Millisecond {
					t.Fatalf("step %d: sleeps until %s, past an entry for %s", step, wakeBy, at)
				}
			}
		}
		if delay.Len() != len(model) {
			t.Fatalf("step %d: %d entries wait, want %d", step, delay.Len(), len(model))
		}
	}
}

func TestDelayHoldsFarDeadlines(t *testing.T) {
	delay, now := newDelay(), time.Now()
	delay.Schedule(&delayed{}, time.Date(10099, 1, 1, 0, 0, 0, 0, time.UTC))
	if _, due := delay.PopDue(now); due || delay.UntilNext(now, time.Second) != time.Second {
		t.Error("a deadline beyond the range of a Duration wrapped around")
	}
}

func TestWhatIsDueInBulkComesLast(t *testing.T) {
	delay, start := NewDelay(func(d *Deadline) *Deadline { return d }), time.Unix(1e9, 0)
	var bulk, moved, removed, single Deadline
	for _, item := range []*Deadline{&bulk, &moved, &removed} {
		delay.ScheduleInBulk(item, start)
	}
	delay.Schedule(&single, start.Add(time.Second))
	delay.Schedule(&moved, start)
	delay.Remove(&removed)
	for i, want := range []*Deadline{&moved, &single, &bulk, nil} {
		if got, _ := delay.PopDue(start.Add(time.Second)); got != want {
			t.Fatalf("item %d is the wrong one", i)
		}
	}
}
