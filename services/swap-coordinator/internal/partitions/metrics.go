package partitions

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/swap-coordinator/internal/partitions/control"
)

type metrics struct {
	partitions *prometheus.GaugeVec
	passes     prometheus.Histogram
	unreadable prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer) metrics {
	factory := promauto.With(registerer)
	return metrics{
		partitions: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "handover_partitions", Help: "Managed partitions, by state: whole, moving, under_replicated or unavailable.",
		}, []string{"namespace", "cluster", "state"}),
		passes: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "handover_partitions_pass_seconds", Help: "How long it takes to decide for a cluster, store that and send the orders.",
		}),
		unreadable: factory.NewCounter(prometheus.CounterOpts{
			Name: "handover_partitions_unreadable_reports_total", Help: "Reports of members that could not be read.",
		}),
	}
}

func (m metrics) tally(key bus.Key, t control.Tally) {
	for state, n := range map[string]int{"whole": t.Whole, "moving": t.Moving, "under_replicated": t.UnderReplicated, "unavailable": t.Unavailable} {
		m.partitions.WithLabelValues(key.Namespace, key.Name, state).Set(float64(n))
	}
}

func (m metrics) forget(key bus.Key) {
	m.partitions.DeletePartialMatch(prometheus.Labels{"namespace": key.Namespace, "cluster": key.Name})
}
