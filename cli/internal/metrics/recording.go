package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
)

var (
	recordedDesc      = describe("recorded_jobs_total", "Jobs that the watch recorded, and Jobs and orphan pods that passes saved.")
	logsLostTotalDesc = describe("logs_lost_total", "Logs that no longer existed when the watch or a pass came to save them.")
)

func (m *Metrics) collectRecording(out chan<- prometheus.Metric) {
	m.mu.Lock()
	defer m.mu.Unlock()
	out <- prometheus.MustNewConstMetric(recordedDesc, prometheus.CounterValue, float64(m.saved))
	out <- prometheus.MustNewConstMetric(logsLostTotalDesc, prometheus.CounterValue, float64(m.logsLost))
}
