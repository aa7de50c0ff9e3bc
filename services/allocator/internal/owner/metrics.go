package owner

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/allocator/internal/pool"
)

type metrics struct {
	allocations           *prometheus.CounterVec
	waits, writes, widths prometheus.Histogram
	terms                 prometheus.Counter
	servers, pendingMarks *prometheus.GaugeVec
	nodes                 *prometheus.GaugeVec
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory, latencies := promauto.With(registerer), prometheus.ExponentialBuckets(0.00025, 2, 15)
	return &metrics{
		allocations: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "handover_allocations_total", Help: "Answers to requests for a game server, by outcome. A retry that gets its earlier answer is repeated.",
		}, []string{"outcome"}),
		waits: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "handover_allocation_seconds", Help: "Time from a request's arrival to its answer.", Buckets: latencies,
		}),
		writes: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "handover_ledger_write_seconds", Help: "How long a batch takes to become durable.", Buckets: latencies,
		}),
		widths: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "handover_ledger_write_changes", Help: "Changes in a batch.", Buckets: prometheus.ExponentialBuckets(1, 4, 6),
		}),
		terms: factory.NewCounter(prometheus.CounterOpts{
			Name: "handover_ledger_openings_total", Help: "Times that this replica began to serve a namespace: at a takeover, and after a failed write.",
		}),
		servers: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "handover_game_servers", Help: "Game servers by state, from the replica that owns their namespace. Starting includes those out of reach.",
		}, []string{"namespace", "fleet", "state"}),
		nodes: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "handover_fleet_nodes", Help: "Nodes with a Fleet's servers, by use: held by an Allocated or Reserved one, or idle.",
		}, []string{"namespace", "fleet", "use"}),
		pendingMarks: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "handover_pod_updates_pending", Help: "Pods whose labels may be behind the ledger.",
		}, []string{"namespace"}),
	}
}

func (m *metrics) answered(answer events.Allocation, after time.Duration) {
	outcome := string(answer.Outcome)
	if answer.Repeated {
		outcome = "repeated"
	}
	m.allocations.WithLabelValues(outcome).Inc()
	m.waits.Observe(after.Seconds())
}

func (m *metrics) wrote(changes int, took time.Duration) {
	m.widths.Observe(float64(changes))
	m.writes.Observe(took.Seconds())
}

func (m *metrics) behind(namespace string, pods int) {
	m.pendingMarks.WithLabelValues(namespace).Set(float64(pods))
}

func (m *metrics) count(namespace string, r pool.Report) {
	s := r.Status
	if r.Fleet == nil && s.Replicas == 0 {
		m.servers.DeletePartialMatch(prometheus.Labels{"namespace": namespace, "fleet": r.Name})
		m.nodes.DeletePartialMatch(prometheus.Labels{"namespace": namespace, "fleet": r.Name})
		return
	}
	m.nodes.WithLabelValues(namespace, r.Name, "held").Set(float64(r.HeldNodes))
	m.nodes.WithLabelValues(namespace, r.Name, "idle").Set(float64(int(s.Nodes) - r.HeldNodes))
	for state, count := range map[events.ServerState]int32{
		events.ServerStarting: s.Replicas - s.ReadyReplicas - s.ReservedReplicas - s.AllocatedReplicas,
		events.ServerReady:    s.ReadyReplicas, events.ServerReserved: s.ReservedReplicas, events.ServerAllocated: s.AllocatedReplicas,
	} {
		m.servers.WithLabelValues(namespace, r.Name, string(state)).Set(float64(count))
	}
}

func (m *metrics) forget(namespace string) {
	m.servers.DeletePartialMatch(prometheus.Labels{"namespace": namespace})
	m.nodes.DeletePartialMatch(prometheus.Labels{"namespace": namespace})
	m.pendingMarks.DeleteLabelValues(namespace)
}
