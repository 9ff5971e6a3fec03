package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// archiveHungNodes times healthy Jobs while a backlog's logs are on Nodes that never answer. The daemon finds that backlog
// at its start, so it knows nothing yet of those Nodes, which is the worst case.
func archiveHungNodes(ctx context.Context, b *bench) error {
	const nodes, namespaces = 12, 4
	return b.inArena(ctx, cluster.Options{}, true, func(plain *arena) error {
		a, err := plain.withArchive(ctx)
		for i := 0; i < nodes && err == nil; i++ {
			err = a.StartKubelet(ctx, fmt.Sprint("hung-", i), func(_ http.ResponseWriter, r cluster.LogRequest) { <-r.Abandoned })
		}
		for i := 0; i < namespaces && err == nil; i++ {
			_, err = a.Create(ctx, workload.Namespace(fmt.Sprint("stuck-", i), ""))
		}
		for i := 0; i < b.size(200) && err == nil; i++ {
			name, namespace, node := fmt.Sprint("job-", i), fmt.Sprint("stuck-", i%namespaces), fmt.Sprint("hung-", i%nodes)
			err = a.finish(ctx, ordinaryJob(name).In(namespace), ordinaryPod(name).OnNode(node))
		}
		if err != nil {
			return err
		}
		daemon, err := a.start(ctx, true)
		if err != nil {
			return err
		}
		defer daemon.Kill()
		// The others get records too, without their logs, so only a deletion tells that a healthy Job has been saved.
		delays := make([]time.Duration, b.size(40))
		for i := 0; i < len(delays) && err == nil; i++ {
			name := fmt.Sprint("healthy-", i)
			if err = a.finish(ctx, ordinaryJob(name).TTL("0"), ordinaryPod(name).OnNode("node")); err == nil {
				delays[i], err = awaitMetric(ctx, daemon, "ttlgc_deletions_total", 20*time.Millisecond,
					func(n float64) bool { return int(n) > i })
			}
		}
		if err == nil {
			b.report(0, slices.Max(delays).Seconds(), "longest from a finish to record and deletion, of %d, while %d Nodes hang, s",
				len(delays), nodes)
		}
		return err
	})
}
