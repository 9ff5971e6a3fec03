package metrics

import "github.com/prometheus/client_golang/prometheus"

// These are the causes for which saving a record can fail.
const (
	CauseStore   = "store"
	CauseCluster = "cluster"
)

type archiveMetrics struct{ records, bytes, errors, logs, lost, lostPods *prometheus.CounterVec }

func newArchiveMetrics(counter func(name, help string, labels ...string) *prometheus.CounterVec) archiveMetrics {
	return archiveMetrics{
		records: counter("ttlgc_archive_records_total", "Records written to the archive.", resourceLabel),
		bytes:   counter("ttlgc_archive_bytes_total", "Size of the records written.", resourceLabel),
		errors:  counter("ttlgc_archive_errors_total", "Attempts to save or to find a record that failed.", resourceLabel, "cause"),
		logs: counter("ttlgc_archive_logs_total", "Containers in the records written, by how much of their log is there.",
			resourceLabel, "state"),
		lost: counter("ttlgc_archive_lost_total", "Finished runs that went, and could not be saved from their last watched state.",
			resourceLabel),
		lostPods: counter("ttlgc_archive_lost_pods_total", "Pods of saved runs whose manifest or log was gone before it could be read.",
			resourceLabel),
	}
}

func (a archiveMetrics) start(resource string, logStates []string) {
	for _, vec := range []*prometheus.CounterVec{a.records, a.bytes, a.lost, a.lostPods} {
		vec.WithLabelValues(resource)
	}
	for _, cause := range []string{CauseStore, CauseCluster} {
		a.errors.WithLabelValues(resource, cause)
	}
	for _, state := range logStates {
		a.logs.WithLabelValues(resource, state)
	}
}

// Saved counts a record, with the state of each of its logs.
func (r *Resource) Saved(bytes int64, logStates []string) {
	r.update(func(m *Metrics) {
		m.archive.records.WithLabelValues(r.name).Inc()
		m.archive.bytes.WithLabelValues(r.name).Add(float64(bytes))
		for _, state := range logStates {
			m.archive.logs.WithLabelValues(r.name, state).Inc()
		}
	})
}

// SavingFailed counts a failed attempt.
func (r *Resource) SavingFailed(cause string) {
	r.update(func(m *Metrics) { m.archive.errors.WithLabelValues(r.name, cause).Inc() })
}

// Lost counts an object that went without its record.
func (r *Resource) Lost() {
	r.update(func(m *Metrics) { m.archive.lost.WithLabelValues(r.name).Inc() })
}

// LostPods counts the Pods that a record lacks, or whose log it lacks because they went.
func (r *Resource) LostPods(count int) {
	r.update(func(m *Metrics) { m.archive.lostPods.WithLabelValues(r.name).Add(float64(count)) })
}
