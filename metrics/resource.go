package metrics

import (
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Vocabulary lists the label values whose counters start at 0, so that rate() sees a first increase.
type Vocabulary struct{ Outcomes, Sources, AvertedReasons, ErrorCodes, LogStates []string }

// Resource is the counters and histograms of one watched resource.
type Resource struct {
	metrics *Metrics
	name    string

	mu      sync.Mutex
	rules   []string
	removed bool // A worker that finishes late must not bring a series back.
}

// AddResource starts the series of a resource.
func (m *Metrics) AddResource(name string, vocabulary Vocabulary) *Resource {
	for _, outcome := range vocabulary.Outcomes {
		m.expirations.WithLabelValues(m.scoped("", name, outcome)...)
		for _, source := range vocabulary.Sources {
			m.deletions.WithLabelValues(m.scoped("", name, outcome, source)...)
		}
	}
	for _, reason := range vocabulary.AvertedReasons {
		m.averted.WithLabelValues(name, reason)
	}
	for _, code := range vocabulary.ErrorCodes {
		m.errors.WithLabelValues(name, code)
	}
	m.archive.start(name, vocabulary.LogStates)
	m.byPodTTL.WithLabelValues(m.scoped("", name)...)
	m.recreations.WithLabelValues(name)
	m.delay.WithLabelValues(name)
	m.removal.WithLabelValues(name)
	return &Resource{metrics: m, name: name}
}

// Remove drops every series of the resource, and those of the queue that bears its name.
func (r *Resource) Remove() {
	r.update(func(m *Metrics) {
		r.removed = true
		for _, vec := range m.byResource {
			vec.DeletePartialMatch(prometheus.Labels{resourceLabel: r.name})
		}
		m.queues.remove(r.name)
	})
}

// update applies a change unless the resource has been removed.
func (r *Resource) update(change func(*Metrics)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.removed {
		change(r.metrics)
	}
}

// Expired counts an object that became due.
func (r *Resource) Expired(namespace, outcome string) {
	r.update(func(m *Metrics) { m.expirations.WithLabelValues(m.scoped(namespace, r.name, outcome)...).Inc() })
}

// Deleted counts an accepted delete, which came delay after the deadline.
func (r *Resource) Deleted(namespace, outcome, source string, delay time.Duration) {
	r.update(func(m *Metrics) {
		m.deletions.WithLabelValues(m.scoped(namespace, r.name, outcome, source)...).Inc()
		m.delay.WithLabelValues(r.name).Observe(delay.Seconds())
	})
}

// PodDeleted counts an accepted delete of a Pod, by the podTTL of one of the resource's runs.
func (r *Resource) PodDeleted(namespace string) {
	r.update(func(m *Metrics) { m.byPodTTL.WithLabelValues(m.scoped(namespace, r.name)...).Inc() })
}

// SetRules starts the series of the config's rules at 0, and drops those of rules that are gone.
// A series with no rule stays at 0, so that the metric exists before there is any.
func (r *Resource) SetRules(names []string) {
	r.update(func(m *Metrics) {
		for _, name := range r.rules {
			if !slices.Contains(names, name) {
				m.byRule.DeleteLabelValues(r.name, name)
			}
		}
		for _, name := range append([]string{""}, names...) {
			m.byRule.WithLabelValues(r.name, name)
		}
		r.rules = names
	})
}

// DeletedByRule counts an accepted delete for the rule that gave its TTL.
func (r *Resource) DeletedByRule(rule string) {
	r.update(func(m *Metrics) {
		if slices.Contains(r.rules, rule) {
			m.byRule.WithLabelValues(r.name, rule).Inc()
		}
	})
}

// Averted counts a deletion that a last check stopped.
func (r *Resource) Averted(reason string) {
	r.update(func(m *Metrics) { m.averted.WithLabelValues(r.name, reason).Inc() })
}

// Recreated counts an object whose name keeps coming back.
func (r *Resource) Recreated() {
	r.update(func(m *Metrics) { m.recreations.WithLabelValues(r.name).Inc() })
}

// Failed counts a failed attempt.
func (r *Resource) Failed(code string) {
	r.update(func(m *Metrics) { m.errors.WithLabelValues(r.name, code).Inc() })
}

// Gone records how long an object took to go after its delete was accepted.
func (r *Resource) Gone(after time.Duration) {
	r.update(func(m *Metrics) { m.removal.WithLabelValues(r.name).Observe(after.Seconds()) })
}

// Retried counts a retry in the resource's queue.
func (r *Resource) Retried() {
	r.update(func(m *Metrics) { m.queues.retries.WithLabelValues(r.name).Inc() })
}
