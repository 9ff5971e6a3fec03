package main

import (
	"context"
	"fmt"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ttlgc/ttlgc/e2e/cluster"
	"github.com/ttlgc/ttlgc/e2e/workload"
)

// treeDrain compares ttlgc with what Argo's controller and Tekton's pruner do:
// they delete each owner in the background, and leave the rest to the cluster.
type treeDrain struct {
	name         string
	shape        tree
	kinds        []string // the kinds whose CRDs it needs
	baselineRuns int      // These are fewer, since the baseline's rate does not depend on them.
	foreground   int      // This counts runs, and 0 leaves that propagation out.
	background   int
	tenfold      bool // It gives the garbage collector ten times its budget.
}

func pipelineDrain(name string, finalized bool) treeDrain {
	return treeDrain{name: name, shape: pipelineRun(finalized), kinds: []string{"PipelineRun", "TaskRun"}, baselineRuns: 60}
}

func treeScenarios() []scenario {
	pipelines, chains, roomy := pipelineDrain("PipelineRuns", false), pipelineDrain("PipelineRuns with finalizers", true),
		pipelineDrain("PipelineRuns", false)
	pipelines.foreground, pipelines.background = 120, 300
	chains.background = 60
	roomy.tenfold, roomy.baselineRuns, roomy.background = true, 300, 500
	configMaps := treeDrain{name: "Jobs with two ConfigMaps", shape: jobWithConfigMaps(), baselineRuns: 100, background: 200}
	roomyConfigMaps := configMaps
	roomyConfigMaps.tenfold, roomyConfigMaps.baselineRuns, roomyConfigMaps.background = true, 600, 1000
	return []scenario{
		{"pipelines", pipelines.run},
		{"chains", chains.run},
		{"jobsets", treeDrain{name: "JobSets of 32 Pods", shape: jobSet(), kinds: []string{"JobSet"},
			baselineRuns: 16, foreground: 16, background: 16}.run},
		{"configmaps", configMaps.run},
		{"pending", treeDrain{name: "Jobs with four Pending Pods", shape: jobWithPendingPods(), baselineRuns: 70, background: 100}.run},
		{"argo", treeDrain{name: "one-Pod Workflows", shape: ownerOfAPod("Workflow"), kinds: []string{"Workflow"},
			baselineRuns: 200, background: 4000}.run},
		{"volcano", treeDrain{name: "one-Pod Volcano jobs", shape: ownerOfAPod("VolcanoJob"),
			kinds: []string{"VolcanoJob"}, baselineRuns: 200, background: 4000}.run},
		{"budget", roomy.run},
		{"budget-unseen", roomyConfigMaps.run},
	}
}

func (d treeDrain) run(ctx context.Context, b *bench) error {
	return b.inArena(ctx, cluster.Options{}, false, func(a *arena) error {
		if err := d.prepare(ctx, a); err != nil {
			return err
		}
		var baseline drained
		if !b.noPeer {
			var err error
			if baseline, err = a.drain(ctx, a.baseline(ctx, d.shape, b.size(d.baselineRuns)), "baseline",
				b.size(d.baselineRuns), d.shape); err != nil {
				return err
			}
		}
		for _, form := range []struct {
			propagation, namespace string
			runs                   int
		}{{"Foreground", "foreground", d.foreground}, {"Background", "background", d.background}} {
			if form.runs == 0 {
				continue
			}
			if err := a.Configure(ctx, "propagation: "+form.propagation); err != nil {
				return err
			}
			ours, err := a.drain(ctx, stoppable(a.ttlgc()), form.namespace, b.size(form.runs), d.shape)
			if err != nil {
				return err
			}
			b.report(baseline.runsPerSecond, ours.runsPerSecond, "%s gone per second, %s (%d; %d)",
				d.label(), form.namespace, b.size(d.baselineRuns), b.size(form.runs))
			b.reportStalls(baseline, ours)
		}
		return nil
	})
}

func (d treeDrain) label() string {
	if d.tenfold {
		return d.name + ", tenfold budget,"
	}
	return d.name
}

// prepare installs the CRDs before the garbage collector starts, which would take 30 s to notice them.
func (d treeDrain) prepare(ctx context.Context, a *arena) error {
	for _, id := range d.kinds {
		if err := a.InstallCRDs(ctx, workload.KindOf(id).SmallCRD()); err != nil {
			return err
		}
	}
	if d.tenfold {
		a.ControllerFlags = cluster.TenfoldBudget()
	}
	_, err := a.StartKubeGC(ctx)
	return err
}

// baseline deletes the runs of the Namespace "baseline", one after another.
func (a *arena) baseline(ctx context.Context, shape tree, runs int) drainer {
	return func() (func(), error) {
		owners := a.Dynamic.Resource(shape.resources()[0].GroupVersionResource).Namespace("baseline")
		done := make(chan struct{})
		go func() {
			defer close(done)
			for i := range runs {
				if err := owners.Delete(ctx, runName(i),
					metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}); err != nil {
					fmt.Fprintln(os.Stderr, "bench: the baseline failed, so the drain will time out:", err)
					return
				}
			}
		}()
		return func() { <-done }, nil
	}
}
