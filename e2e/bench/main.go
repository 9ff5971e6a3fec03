// Command bench measures ttlgc and Kubernetes' ttl-after-finished controller in turn on one real
// control plane. Run `make bench`. docs/performance.md describes the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/ttlgc/ttlgc/gc/config"
)

type scenario struct {
	name string
	run  func(context.Context, *bench) error
}

// bench has the options of one run, and what its scenarios share.
type bench struct {
	small     bool
	noPeer    bool
	slots     int
	samples   *samples
	peerDrain drained // the peer's drain of one-Pod Jobs, once measured
}

// size scales a population down for the small form, which only shows that the benchmark works.
func (b *bench) size(full int) int {
	if b.small {
		return min(max(full/100, 4), 50)
	}
	return full
}

func main() {
	scenarios := []scenario{
		{"drain", drainOnePod}, {"background", drainInBackground}, {"drain10", drainTenPods}, {"latency", latency}, {"fairness", fairness},
		{"idle", idle}, {"reactions", reactions}, {"memory", memory}, {"pods", podMemory}, {"workflows", workflowMemory},
		{"policies", policyCost}, {"archive", archiving}, {"archive-burst", archiveBurst}, {"archive-hung", archiveHungNodes},
		{"archive-backlog", archiveBacklog}, {"archive-read", archiveRead}, {"archive-large", archiveLarge},
	}
	scenarios = append(scenarios, treeScenarios()...)
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	b := &bench{}
	only := flag.String("only", strings.Join(names, ","), "the scenarios to run")
	flag.BoolVar(&b.small, "small", false, "use tiny populations; the figures then mean nothing")
	flag.BoolVar(&b.noPeer, "no-peer", false, "skip Kubernetes' controller and the baseline")
	flag.IntVar(&b.slots, "max-terminating", config.Default().MaxTerminating(), "ttlgc's maxTerminating in the foreground drains")
	flag.Parse()
	chosen := strings.Split(*only, ",")
	for _, name := range chosen {
		if !slices.Contains(names, name) {
			fmt.Fprintf(os.Stderr, "bench: no scenario %q; there are %s\n", name, strings.Join(names, ", "))
			os.Exit(2)
		}
	}
	scenarios = slices.DeleteFunc(scenarios, func(s scenario) bool { return !slices.Contains(chosen, s.name) })
	if err := b.run(scenarios); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(scenarios []scenario) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.samples, err = takeSamples(ctx); err != nil {
		return err
	}
	fmt.Printf("Kubernetes %s, %d cores; a Job is %d bytes as JSON\n\n", b.samples.version, runtime.NumCPU(), len(b.samples.job))
	fmt.Printf(rowFormat, "measure", "peer", "ttlgc", "ttlgc/peer")
	for _, s := range scenarios {
		if err := s.run(ctx, b); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

const rowFormat = "%-86s %10s %10s %17s\n"

// report prints one row. A peer of 0 was not measured.
func report(peer, ours float64, measure string, args ...any) {
	number := func(value float64) string {
		if value >= 100 {
			return fmt.Sprintf("%.0f", value)
		}
		return fmt.Sprintf("%.3g", value)
	}
	peerText, ratio := "", ""
	if peer != 0 {
		peerText, ratio = number(peer), number(ours/peer)
	}
	fmt.Printf(rowFormat, fmt.Sprintf(measure, args...), peerText, number(ours), ratio)
}
