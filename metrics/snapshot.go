package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Snapshot is the state behind the gauges. It is taken at each scrape,
// so no gauge can drift or outlive what it describes.
type Snapshot struct {
	Leader, Paused, DryRun bool
	Resources              []ResourceSnapshot
	// FailingInputs are the resources of policies, schedulers and volume claims that are served but cannot be watched.
	FailingInputs []string
	// InGrace counts the objects that wait, by namespace. It has those where some do, and always "" for the cluster-scoped ones.
	InGrace map[string]int
}

// ResourceSnapshot is the state of one watched resource.
type ResourceSnapshot struct {
	Name                         string
	Ready                        bool
	Objects                      map[ObjectClass]int
	InGrace                      int
	OldestDue, OldestTerminating time.Duration
	Unsaved                      int
	OldestUnsaved                time.Duration
	Unfinished                   *Unfinished // It is nil for Pods, and until the resource has been listed.
}

// Unfinished describes the top-level runs of one resource that have yet to finish.
type Unfinished struct {
	Stuck  int
	Oldest time.Duration
}

// ObjectClass names the finished objects that one series of ttlgc_objects counts.
type ObjectClass struct{ Namespace, State, Reason string }

// Observe makes the gauges report what take returns.
func (m *Metrics) Observe(take func() Snapshot) {
	var all []*prometheus.Desc
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		all = append(all, prometheus.NewDesc(name, help, labels, nil))
		return all[len(all)-1]
	}
	g := &gauges{
		metrics: m,
		take:    take,
		leader:  describe("ttlgc_leader", "1 on the replica that deletes."),
		paused:  describe("ttlgc_paused", "1 while deleting is paused."),
		dryRun:  describe("ttlgc_dry_run", "1 in a dry run."),
		ready: describe("ttlgc_resource_ready", "1 while a resource is synced and watched, 0 while it is served but failing.",
			resourceLabel),
		objects: describe("ttlgc_objects", "Finished objects now.", m.scoped(namespaceLabel, resourceLabel, "state", "reason")...),
		inGrace: describe("ttlgc_objects_in_grace", "Overdue objects that wait for a change to be taken back or approved.",
			resourceLabel),
		inGraceByNamespace: describe("ttlgc_namespace_objects_in_grace", "Objects that wait in grace, for each namespace that has some.",
			namespaceLabel),
		due:         describe("ttlgc_oldest_due_seconds", "How far past its deadline the oldest due object is.", resourceLabel),
		terminating: describe("ttlgc_oldest_terminating_seconds", "How long the oldest terminating object has been so.", resourceLabel),
		unfinished:  describe("ttlgc_oldest_unfinished_seconds", "How long the oldest top-level run has been unfinished.", resourceLabel),
		stuck:       describe("ttlgc_stuck_runs", "Top-level runs that have been unfinished for over a week.", resourceLabel),
		unsaved:     describe("ttlgc_archive_unsaved_objects", "Finished objects that wait for their record.", resourceLabel),
		unsavedFor:  describe("ttlgc_archive_oldest_unsaved_seconds", "How long the first of them has waited.", resourceLabel),
	}
	g.all = all
	m.registry.MustRegister(g)
}

type gauges struct {
	all                                                               []*prometheus.Desc
	metrics                                                           *Metrics
	take                                                              func() Snapshot
	leader, paused, dryRun, ready, objects, inGrace, due, terminating *prometheus.Desc
	inGraceByNamespace, unsaved, unsavedFor, unfinished, stuck        *prometheus.Desc
}

func (g *gauges) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range g.all {
		out <- desc
	}
}

func (g *gauges) Collect(out chan<- prometheus.Metric) {
	emit := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	snapshot := g.take()
	emit(g.leader, oneIf(snapshot.Leader))
	emit(g.paused, oneIf(snapshot.Paused))
	emit(g.dryRun, oneIf(snapshot.DryRun))
	for _, resource := range snapshot.FailingInputs {
		// A config can also define the resource as a kind, which then has the series.
		if !slices.ContainsFunc(snapshot.Resources, func(r ResourceSnapshot) bool { return r.Name == resource }) {
			emit(g.ready, 0, resource)
		}
	}
	for namespace, count := range snapshot.InGrace {
		if snapshot.Leader {
			emit(g.inGraceByNamespace, float64(count), namespace)
		}
	}
	for _, resource := range snapshot.Resources {
		emit(g.ready, oneIf(resource.Ready), resource.Name)
		if !snapshot.Leader { // A standby sees the same objects, and a sum would count them twice.
			continue
		}
		emit(g.inGrace, float64(resource.InGrace), resource.Name)
		emit(g.due, resource.OldestDue.Seconds(), resource.Name)
		emit(g.terminating, resource.OldestTerminating.Seconds(), resource.Name)
		emit(g.unsaved, float64(resource.Unsaved), resource.Name)
		emit(g.unsavedFor, resource.OldestUnsaved.Seconds(), resource.Name)
		if runs := resource.Unfinished; runs != nil {
			emit(g.unfinished, runs.Oldest.Seconds(), resource.Name)
			emit(g.stuck, float64(runs.Stuck), resource.Name)
		}
		counts := map[ObjectClass]int{}
		for class, count := range resource.Objects {
			if !g.metrics.byNamespace {
				class.Namespace = ""
			}
			counts[class] += count
		}
		for class, count := range counts {
			emit(g.objects, float64(count), g.metrics.scoped(class.Namespace, resource.Name, class.State, class.Reason)...)
		}
	}
}
