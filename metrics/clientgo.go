package metrics

import (
	"context"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	clientmetrics "k8s.io/client-go/tools/metrics"
	"k8s.io/client-go/util/workqueue"
)

// queueMetrics gives work queues the metrics that Kubernetes' own controllers have.
type queueMetrics struct {
	depth, unfinished, longest *prometheus.GaugeVec
	adds, retries              *prometheus.CounterVec
	wait, work                 *prometheus.HistogramVec
}

func newQueueMetrics(with promauto.Factory) *queueMetrics {
	labels, buckets := []string{"name"}, prometheus.ExponentialBuckets(0.001, 10, 7)
	gauge := func(name, help string) *prometheus.GaugeVec {
		return with.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	counter := func(name, help string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string) *prometheus.HistogramVec {
		return with.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	return &queueMetrics{
		depth:      gauge("workqueue_depth", "Items waiting in a work queue."),
		unfinished: gauge("workqueue_unfinished_work_seconds", "Time spent so far on all items in progress."),
		longest:    gauge("workqueue_longest_running_processor_seconds", "Time spent so far on the oldest item in progress."),
		adds:       counter("workqueue_adds_total", "Items added to a work queue."),
		retries:    counter("workqueue_retries_total", "Items put back for another attempt."),
		wait:       histogram("workqueue_queue_duration_seconds", "Time an item waited in a work queue."),
		work:       histogram("workqueue_work_duration_seconds", "Time spent on an item."),
	}
}

// Queues is the provider to give to work queues.
func (m *Metrics) Queues() workqueue.MetricsProvider { return m.queues }

func (q *queueMetrics) remove(name string) {
	for _, vec := range []*prometheus.MetricVec{
		q.depth.MetricVec, q.unfinished.MetricVec, q.longest.MetricVec, q.adds.MetricVec, q.retries.MetricVec,
		q.wait.MetricVec, q.work.MetricVec,
	} {
		vec.DeleteLabelValues(name)
	}
}

func (q *queueMetrics) NewDepthMetric(name string) workqueue.GaugeMetric {
	q.NewRetriesMetric(name) // The series starts here, since only client-go's own delaying queue would ask for it.
	return q.depth.WithLabelValues(name)
}

func (q *queueMetrics) NewAddsMetric(name string) workqueue.CounterMetric {
	return q.adds.WithLabelValues(name)
}

func (q *queueMetrics) NewLatencyMetric(name string) workqueue.HistogramMetric {
	return q.wait.WithLabelValues(name)
}

func (q *queueMetrics) NewWorkDurationMetric(name string) workqueue.HistogramMetric {
	return q.work.WithLabelValues(name)
}

func (q *queueMetrics) NewUnfinishedWorkSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return q.unfinished.WithLabelValues(name)
}

func (q *queueMetrics) NewLongestRunningProcessorSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return q.longest.WithLabelValues(name)
}

func (q *queueMetrics) NewRetriesMetric(name string) workqueue.CounterMetric {
	return q.retries.WithLabelValues(name)
}

type clientMetrics struct {
	requests *prometheus.CounterVec
	duration *prometheus.HistogramVec
}

// ObserveClients adds the rest_client metrics. client-go's hooks are global,
// so it must be called once, before any request is made.
func (m *Metrics) ObserveClients() {
	with := promauto.With(m.registry)
	c := clientMetrics{
		requests: with.NewCounterVec(prometheus.CounterOpts{Name: "rest_client_requests_total", Help: "Requests to the API server."},
			[]string{"code", "method", "host"}),
		duration: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "rest_client_request_duration_seconds", Help: "Duration of writes and Lease requests to the API server.",
			Buckets: []float64{.005, .025, .1, .25, 1, 4, 15},
		}, []string{"verb", "host"}),
	}
	clientmetrics.Register(clientmetrics.RegisterOpts{RequestResult: c, RequestLatency: c})
}

func (c clientMetrics) Increment(_ context.Context, code, method, host string) {
	c.requests.WithLabelValues(code, method, host).Inc()
}

func (c clientMetrics) Observe(_ context.Context, verb string, target url.URL, latency time.Duration) {
	c.duration.WithLabelValues(verb, target.Host).Observe(latency.Seconds())
}
