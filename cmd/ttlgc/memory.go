package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"go.uber.org/zap"
)

// A container's limit can be changed in place, as by a VerticalPodAutoscaler.
const memoryLimitRefresh = 30 * time.Second

// listWindow is how many bytes of each list may wait to be decoded. Go's default of 4 MiB is meant for distant servers.
const listWindow = 1 << 20

// followMemoryLimit keeps Go's memory limit at 80% of the container's, unless GOMEMLIMIT is set.
// The rest is for the program's code, which Go does not count.
func followMemoryLimit(ctx context.Context, container memlimit.Provider, log *zap.Logger) {
	_, err := memlimit.Set(memlimit.WithProvider(container), memlimit.WithRatio(0.8), memlimit.WithRefreshInterval(ctx, memoryLimitRefresh))
	if err != nil { // This happens anywhere outside a cgroup.
		log.Debug("no memory limit to follow", zap.Error(err))
	}
}

// The heap may grow by headroomBytes between two collections, within these percentages of what is live. The lower bound keeps
// the collector's work for each allocated byte the same at any number of objects. The upper one is Go's default.
const (
	headroomBytes             = 8 << 20
	leastPercent, mostPercent = 20, 100
)

func headroomPercent(liveBytes uint64) int {
	return int(min(max(100*headroomBytes/max(liveBytes, 1), leastPercent), mostPercent))
}

// fitHeadroom sets Go's GC percentage after each collection until ctx ends, unless GOGC is set.
// No fixed one would do: a large heap is slim objects that rarely change, and a small one is mostly the garbage of requests.
func fitHeadroom(ctx context.Context) {
	if os.Getenv("GOGC") != "" || ctx.Err() != nil {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/gogc:percent"}}
	metrics.Read(samples)
	if percent := headroomPercent(samples[0].Value.Uint64()); uint64(percent) != samples[1].Value.Uint64() {
		debug.SetGCPercent(percent) // This stops the world for a moment.
	}
	runtime.AddCleanup(new(*byte), fitHeadroom, ctx) // Nothing refers to this pointer, so the next collection frees it.
}
