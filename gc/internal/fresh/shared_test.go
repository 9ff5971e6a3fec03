package fresh

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ttlgc/ttlgc/gc/slim"
)

// countedReads numbers its reads from 1, and each takes that long.
type countedReads struct {
	sharedReads[string, int32]
	count atomic.Int32
	takes time.Duration
}

func (c *countedReads) expect(t *testing.T, key string, want int32) {
	t.Helper()
	await := c.start(key, func() (int32, error) {
		time.Sleep(c.takes)
		return c.count.Add(1), nil
	})
	time.Sleep(c.takes) // synctest's clock stands still while a goroutine waits in a sync.Once.
	if got, err := await(); got != want || err != nil {
		t.Fatalf("%s got read %d, want %d: %v", key, got, want, err)
	}
}

func TestAReadIsSharedForASecondFromItsStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads := &countedReads{takes: 600 * time.Millisecond}
		reads.expect(t, "a", 1)
		reads.takes = 0
		time.Sleep(400*time.Millisecond - 1)
		reads.expect(t, "a", 1)
		time.Sleep(time.Nanosecond)
		reads.expect(t, "a", 2)
	})
}

func TestKeysShareNothingAndStaleOnesAreDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads := &countedReads{}
		reads.expect(t, "a", 1)
		reads.expect(t, "b", 2)
		reads.forget("a")
		reads.expect(t, "a", 3)
		reads.expect(t, "b", 2)
		time.Sleep(sharedReadLifetime)
		if reads.expect(t, "c", 4); len(reads.reads) != 1 {
			t.Errorf("%d reads are remembered, want 1", len(reads.reads))
		}
	})
}

func TestAReadBeginsBeforeAnyoneWaitsAndItsFailureIsShared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads sharedReads[string, int]
		var begun atomic.Int32
		failure := errors.New("refused")
		read := func() (int, error) {
			begun.Add(1)
			time.Sleep(time.Millisecond)
			return 0, failure
		}
		first, second := reads.start("a", read), reads.start("a", read)
		if synctest.Wait(); begun.Load() != 1 {
			t.Errorf("%d reads have begun, want 1", begun.Load())
		}
		time.Sleep(time.Millisecond)
		for _, await := range []func() (int, error){first, second} {
			if _, err := await(); !errors.Is(err, failure) {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestACheckIsSharedOnlyForTheSameCopies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var checks sharedChecks[string]
		current, replayed, reads := new(slim.Object), new(slim.Object), 0
		for i, want := range []struct {
			copy   *slim.Object
			missed bool
			reads  int
		}{{current, false, 1}, {current, false, 1}, {replayed, true, 2}} {
			missed, err := checks.start("owner", []*slim.Object{want.copy}, func() (bool, error) {
				reads++
				return want.copy != current, nil
			})()
			if missed != want.missed || reads != want.reads || err != nil {
				t.Errorf("check %d: missed is %t after %d reads, want %t after %d: %v", i, missed, reads, want.missed, want.reads, err)
			}
		}
	})
}
