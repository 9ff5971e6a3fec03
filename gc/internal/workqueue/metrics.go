package workqueue

import (
	"sync"
	"time"

	clientqueue "k8s.io/client-go/util/workqueue"
)

// gaugePeriod is how often the gauges of work in progress are set, as in client-go.
const gaugePeriod = 500 * time.Millisecond

// Metrics keeps client-go's workqueue metrics under one name. A nil Metrics keeps none.
type Metrics struct {
	depth               clientqueue.GaugeMetric
	adds                clientqueue.CounterMetric
	waited, worked      clientqueue.HistogramMetric
	unfinished, longest clientqueue.SettableGaugeMetric

	mu         sync.Mutex
	inProgress map[*work]struct{}
	updating   bool // a timer will set the gauges
}

// NewMetrics starts the series of that name.
func NewMetrics(name string, provider clientqueue.MetricsProvider) *Metrics {
	return &Metrics{
		depth:      provider.NewDepthMetric(name),
		adds:       provider.NewAddsMetric(name),
		waited:     provider.NewLatencyMetric(name),
		worked:     provider.NewWorkDurationMetric(name),
		unfinished: provider.NewUnfinishedWorkSecondsMetric(name),
		longest:    provider.NewLongestRunningProcessorSecondsMetric(name),
		inProgress: map[*work]struct{}{},
	}
}

func (m *Metrics) added() {
	if m != nil {
		m.adds.Inc()
		m.depth.Inc()
	}
}

// left is for an item that no longer waits, be it started or removed.
func (m *Metrics) left() {
	if m != nil {
		m.depth.Dec()
	}
}

func (m *Metrics) started(w *work, waited time.Duration) {
	if m == nil {
		return
	}
	m.waited.Observe(waited.Seconds())
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inProgress[w] = struct{}{}
	if !m.updating {
		m.updating = true
		time.AfterFunc(gaugePeriod, m.setGauges)
	}
}

func (m *Metrics) finished(w *work) {
	if m == nil {
		return
	}
	m.worked.Observe(time.Since(w.started).Seconds())
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.inProgress, w)
}

// setGauges repeats itself for as long as anything is in progress.
func (m *Metrics) setGauges() {
	m.mu.Lock()
	defer m.mu.Unlock()
	var total, longest time.Duration
	for w := range m.inProgress {
		total, longest = total+time.Since(w.started), max(longest, time.Since(w.started))
	}
	m.unfinished.Set(total.Seconds())
	m.longest.Set(longest.Seconds())
	m.updating = len(m.inProgress) > 0
	if m.updating {
		time.AfterFunc(gaugePeriod, m.setGauges)
	}
}
