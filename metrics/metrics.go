// Package metrics defines every metric of the daemon, and serves them with the health endpoints.
package metrics

import (
	"runtime"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const (
	resourceLabel = "resource"
	// Prometheus gives every target in a cluster its own "namespace" label.
	namespaceLabel = "object_namespace"
)

// Metrics is a registry with all the daemon's metrics.
type Metrics struct {
	registry    *prometheus.Registry
	byNamespace bool
	configValid prometheus.Gauge
	expirations *prometheus.CounterVec
	deletions   *prometheus.CounterVec
	byRule      *prometheus.CounterVec
	byPodTTL    *prometheus.CounterVec
	recreations *prometheus.CounterVec
	averted     *prometheus.CounterVec
	errors      *prometheus.CounterVec
	delay       *prometheus.HistogramVec
	removal     *prometheus.HistogramVec
	queues      *queueMetrics
	archive     archiveMetrics
	// byResource lists all the counters and histograms above but those of the queues. Each has the label "resource".
	byResource []*prometheus.MetricVec
}

// New builds the registry. With byNamespace, the metrics of objects carry their namespace.
func New(version string, byNamespace bool) *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry(), byNamespace: byNamespace}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(m.registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		vec := with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		m.byResource = append(m.byResource, vec.MetricVec)
		return vec
	}
	histogram := func(name, help string, buckets ...float64) *prometheus.HistogramVec {
		vec := with.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{resourceLabel})
		m.byResource = append(m.byResource, vec.MetricVec)
		return vec
	}
	m.expirations = counter("ttlgc_expirations_total", "Objects that became due, once each per process, in a dry run too.",
		m.scoped(namespaceLabel, resourceLabel, "outcome")...)
	m.deletions = counter("ttlgc_deletions_total", "Deletes that the API server accepted, not counting the Pods that go with their owner.",
		m.scoped(namespaceLabel, resourceLabel, "outcome", "source")...)
	m.byRule = counter("ttlgc_rule_deletions_total", "Accepted deletes whose TTL came from a rule of the config.", resourceLabel, "rule")
	m.byPodTTL = counter("ttlgc_pod_ttl_deletions_total", "Accepted deletes of Pods by a podTTL, under the resource of their run.",
		m.scoped(namespaceLabel, resourceLabel)...)
	m.averted = counter("ttlgc_deletions_averted_total", "Deletions that the fresh read or a precondition stopped.",
		resourceLabel, "reason")
	m.recreations = counter("ttlgc_recreations_total", "Objects whose name came back soon after ttlgc deleted it, at least twice running.",
		resourceLabel)
	m.errors = counter("ttlgc_deletion_errors_total", "Attempts to delete that failed.", resourceLabel, "code")
	m.delay = histogram("ttlgc_deletion_delay_seconds", "Time from an object's deadline until its delete was accepted.",
		.01, .025, .05, .1, .25, .5, 1, 2, 5, 15, 60, 300, 1800, 7200, 86400)
	m.removal = histogram("ttlgc_removal_duration_seconds", "Time from an accepted delete until the object was gone.",
		.05, .25, .5, 1, 2, 5, 15, 60, 300, 1800)
	m.configValid = with.NewGauge(prometheus.GaugeOpts{Name: "ttlgc_config_valid",
		Help: "0 while the latest config is refused and an older one is in force."})
	m.configValid.Set(1)
	with.NewGauge(prometheus.GaugeOpts{
		Name: "ttlgc_build_info", Help: "Always 1; the labels describe the build.",
		ConstLabels: prometheus.Labels{"version": version, "go_version": runtime.Version()},
	}).Set(1)
	m.queues, m.archive = newQueueMetrics(with), newArchiveMetrics(counter)
	return m
}

// scoped appends namespace to labels if metrics are kept by namespace.
func (m *Metrics) scoped(namespace string, labels ...string) []string {
	if m.byNamespace {
		return append(slices.Clip(labels), namespace)
	}
	return labels
}

// SetConfigValid records whether the latest config was accepted.
func (m *Metrics) SetConfigValid(valid bool) { m.configValid.Set(oneIf(valid)) }

// ForgetNamespace drops the series of a Namespace that is gone.
func (m *Metrics) ForgetNamespace(namespace string) {
	if m.byNamespace {
		m.expirations.DeletePartialMatch(prometheus.Labels{namespaceLabel: namespace})
		m.deletions.DeletePartialMatch(prometheus.Labels{namespaceLabel: namespace})
		m.byPodTTL.DeletePartialMatch(prometheus.Labels{namespaceLabel: namespace})
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
