package bus

import (
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	deadLetters      prometheus.Counter
	lag              *prometheus.GaugeVec
	bytes, byteLimit *prometheus.GaugeVec
}

func newMetrics(registerer prometheus.Registerer, conn *nats.Conn) metrics {
	factory := promauto.With(registerer)
	factory.NewCounterFunc(prometheus.CounterOpts{Name: "handover_bus_reconnects_total", Help: "Times that the connection to NATS was made again."},
		func() float64 { return float64(conn.Stats().Reconnects) })
	return metrics{
		deadLetters: factory.NewCounter(prometheus.CounterOpts{Name: "handover_dead_letters_total", Help: "Messages that could not be acted on."}),
		lag: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "handover_consumer_lag_messages", Help: "Messages that waited for an inbox or a mirror when NATS last told, by the subjects that it reads.",
		}, []string{"subjects"}),
		bytes: factory.NewGaugeVec(prometheus.GaugeOpts{Name: "handover_stream_bytes", Help: "What a stream holds."}, []string{"stream"}),
		byteLimit: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "handover_stream_limit_bytes", Help: "The size at which a stream refuses writes. One that drops old messages instead, or has no limit, is left out.",
		}, []string{"stream"}),
	}
}

func (m metrics) measure(stream *jetstream.StreamInfo) {
	m.bytes.WithLabelValues(stream.Config.Name).Set(float64(stream.State.Bytes))
	if stream.Config.MaxBytes > 0 && stream.Config.Discard == jetstream.DiscardNew {
		m.byteLimit.WithLabelValues(stream.Config.Name).Set(float64(stream.Config.MaxBytes))
	} else {
		m.byteLimit.DeleteLabelValues(stream.Config.Name)
	}
}
