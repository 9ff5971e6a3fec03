package main

import (
	"runtime/debug"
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
