package main

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
)

func TestMemoryLimitFollowsTheContainer(t *testing.T) {
	const gib = 1 << 30
	before := debug.SetMemoryLimit(-1)
	for variable, want := range map[string][2]int64{"": {8 * gib, 16 * gib}, "5GiB": {before, before}} {
		t.Setenv("GOMEMLIMIT", variable)
		synctest.Test(t, func(t *testing.T) {
			var container atomic.Uint64
			container.Store(10 * gib)
			followMemoryLimit(t.Context(), func() (uint64, error) { return container.Load(), nil }, zap.NewNop())
			atStart := debug.SetMemoryLimit(-1)
			container.Store(20 * gib)
			time.Sleep(memoryLimitRefresh + time.Second) // This passes on the test's own clock.
			if got := [2]int64{atStart, debug.SetMemoryLimit(before)}; got != want {
				t.Errorf("with GOMEMLIMIT=%s the limits were %d, want %d", variable, got, want)
			}
		})
	}
}

func gcPercent() int {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}

func TestHeadroomFollowsTheHeap(t *testing.T) {
	const usersPercent = 333
	defer debug.SetGCPercent(debug.SetGCPercent(usersPercent))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	t.Setenv("GOGC", "333")
	if fitHeadroom(ctx); gcPercent() != usersPercent {
		t.Fatalf("GOGC was overridden with %d", gcPercent())
	}
	t.Setenv("GOGC", "")
	fitHeadroom(ctx)
	for _, large := range []bool{true, false, true} {
		var heap []byte
		if large {
			heap = make([]byte, 10*headroomBytes)
		}
		for runtime.GC(); (gcPercent() == leastPercent) != large; runtime.GC() {
			if ctx.Err() != nil {
				t.Fatalf("with %d more bytes on the heap, the percentage stays %d", len(heap), gcPercent())
			}
		}
		runtime.KeepAlive(heap)
	}
}

func TestHeadroomIsNeverSmallBesideTheHeap(t *testing.T) {
	for live, want := range map[uint64]int{0: 100, 4 << 20: 100, 16 << 20: 50, 50 << 20: 20, 1 << 40: 20} {
		if got := headroomPercent(live); got != want {
			t.Errorf("%d live bytes get %d%%, want %d%%", live, got, want)
		}
	}
}
