package bus_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/bus/bustest"
)

func TestLagAndSizeAreMeasured(t *testing.T) {
	registry := prometheus.NewRegistry()
	conn, err := bus.Connect(bus.Options{URL: bustest.Start(t, 1).URL()}, "planner", zerolog.Nop(), registry)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	eventually(t, func() bool { return conn.EnsureStreams(t.Context(), 0) == nil }, "the streams are made")
	const absent = -1.0
	gauge := func(name, label string) float64 {
		families, _ := registry.Gather()
		for _, family := range families {
			for _, series := range family.GetMetric() {
				if family.GetName() == name && series.GetLabel()[0].GetValue() == label {
					return series.GetGauge().GetValue()
				}
			}
		}
		return absent
	}
	awaitLag := func(subjects string, want float64) {
		eventually(t, func() bool { return gauge("handover_consumer_lag_messages", subjects) == want }, "the lag of "+subjects+" is right")
	}
	for _, name := range []string{"a", "b", "c"} {
		publish(t, conn, "handover.request.demo.scale", name)
		publish(t, conn, "handover.fact.pod.demo."+name, name)
	}

	require.NoError(t, conn.EnsureStreams(t.Context(), 0))
	require.Positive(t, gauge("handover_stream_bytes", events.RequestStream))
	require.EqualValues(t, 512<<20, gauge("handover_stream_limit_bytes", events.RequestStream))
	require.Equal(t, absent, gauge("handover_stream_limit_bytes", events.DeadStream), "it is never full")

	var mended atomic.Bool
	inbox := bus.Inbox{Filter: "handover.request.>", Handle: func(context.Context, *nats.Msg) error {
		if !mended.Load() {
			return errors.New("not now")
		}
		return nil
	}}
	background(t, func(ctx context.Context) { conn.Consume(ctx, inbox) })
	awaitLag(inbox.Filter, 3)
	mended.Store(true)
	awaitLag(inbox.Filter, 0)

	holding, release := context.WithCancel(t.Context())
	defer release()
	slow := bus.NewTable("handover.fact.pod.>", func(msg *nats.Msg) (bus.Key, struct{}, bool, error) {
		<-holding.Done()
		return bus.KeyOf(msg.Subject), struct{}{}, true, nil
	})
	background(t, func(ctx context.Context) { conn.Mirror(ctx, slow, func(error) {}) })
	awaitLag(slow.Filter(), 2)
	release()
	awaitLag(slow.Filter(), 0)
}
