// Command bench measures ttlgc and Kubernetes' ttl-after-finished controller in turn on one real
// control plane. Run `make bench`. docs/performance.md describes the method.
package main

import (
	"cmp"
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
	table
	small    bool
	noPeer   bool
	runs     int
	runsDone int // of the present scenario
	slots    int
	samples  *samples
}

// size scales a population down for the small form, which only shows that the benchmark works.
func (b *bench) size(full int) int {
	if b.small {
		return min(max(full/100, 4), 50)
	}
	return full
}

// headline names the scenarios that give the main figures.
const headline = "drain,pipelines,saving,all-on,start-up"

func main() {
	scenarios := []scenario{
		{"drain", drainOnePod}, {"drain10", drainTenPods}, {"latency", latency}, {"fairness", fairness},
		{"idle", idle}, {"reactions", reactions}, {"memory", memory}, {"pods", podMemory}, {"workflows", workflowMemory},
		{"start-up", workflowStartUp}, {"policies", policyCost}, {"all-on", memoryWithAllOn},
		{"saving", saving}, {"archive", archiving}, {"archive-burst", archiveBurst}, {"archive-hung", archiveHungNodes},
		{"archive-backlog", archiveBacklog}, {"archive-read", archiveRead}, {"archive-large", archiveLarge},
	}
	scenarios = append(scenarios, treeScenarios()...)
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	b := &bench{}
	only := flag.String("only", strings.Join(names, ","), `the scenarios to run; "headline" stands for `+headline)
	flag.IntVar(&b.runs, "runs", 0, "give each figure as the median of so many runs (default 3, or 1 with -small)")
	flag.BoolVar(&b.small, "small", false, "use tiny populations; the figures then mean nothing")
	flag.BoolVar(&b.noPeer, "no-peer", false, "skip Kubernetes' controller and the baseline")
	flag.IntVar(&b.slots, "max-terminating", config.Default().MaxTerminating(), "ttlgc's maxTerminating in the foreground drains")
	flag.Parse()
	if b.runs < 0 {
		fmt.Fprintln(os.Stderr, "bench: -runs must be at least 1")
		os.Exit(2)
	}
	if b.runs == 0 && b.small {
		b.runs = 1
	}
	b.runs = cmp.Or(b.runs, 3)
	chosen := strings.Split(strings.ReplaceAll(*only, "headline", headline), ",")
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
	if b.samples, err = b.takeSamples(ctx); err != nil {
		return err
	}
	fmt.Printf("Kubernetes %s, %d cores; a Job is %d bytes as JSON; medians of %d\n\n",
		b.samples.version, runtime.NumCPU(), len(b.samples.job), b.runs)
	fmt.Printf(rowFormat, "measure", "peer", "ttlgc", "ttlgc/peer", "ttlgc in each run")
	for _, s := range scenarios {
		b.runsDone = 0
		err = b.repeat(func() error { return s.run(ctx, b) })
		if b.flush(os.Stdout); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

// repeat makes the runs that are left. A scenario whose set-up is slow and survives a run calls it itself, and so is started only once.
func (b *bench) repeat(run func() error) (err error) {
	for ; b.runsDone < b.runs && err == nil; b.runsDone++ {
		err = run()
		b.endRun()
	}
	return err
}
