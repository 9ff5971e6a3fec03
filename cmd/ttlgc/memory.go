package main

import (
	"context"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"go.uber.org/zap"
)

// A container's limit can be changed in place, as by a VerticalPodAutoscaler.
const memoryLimitRefresh = 30 * time.Second

// followMemoryLimit keeps Go's memory limit at 80% of the container's, unless GOMEMLIMIT is set.
// The rest is for the program's code, which Go does not count.
func followMemoryLimit(ctx context.Context, container memlimit.Provider, log *zap.Logger) {
	_, err := memlimit.Set(memlimit.WithProvider(container), memlimit.WithRatio(0.8), memlimit.WithRefreshInterval(ctx, memoryLimitRefresh))
	if err != nil { // This happens anywhere outside a cgroup.
		log.Debug("no memory limit to follow", zap.Error(err))
	}
}
