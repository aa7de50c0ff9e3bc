package record

import (
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
)

func TestAStandstillLastsUntilTheNextStep(t *testing.T) {
	clock, registry := clocktesting.NewFakeClock(time.Now()), prometheus.NewPedanticRegistry()
	store := NewStore(nil, clock, registry)
	// A minute passes after each event. Their own times, which are another machine's, are all zero.
	hear := func(p events.Progress) map[string]float64 {
		p.Namespace = "demo"
		msg, err := p.Encode()
		require.NoError(t, err)
		require.NoError(t, store.Apply(bus.Stored{Msg: msg}))
		clock.Step(time.Minute)

		families, err := registry.Gather()
		require.NoError(t, err)
		minutes := map[string]float64{}
		for _, family := range families {
			for _, series := range family.GetMetric() {
				if labels := series.GetLabel(); family.GetName() == "handover_operation_standstill_seconds" {
					minutes[labels[2].GetValue()+" "+labels[1].GetValue()] = series.GetGauge().GetValue() / 60
				}
			}
		}
		return minutes
	}
	parent := func(number int, kind events.Kind, blocker *events.Blocker) events.Progress {
		return events.Progress{Operation: "all", Verb: events.VerbReplace, Number: number, Kind: kind, Blocker: blocker}
	}
	child := func(number int, kind events.Kind) events.Progress {
		return events.Progress{Operation: "one", Parent: "all", Verb: events.VerbSwap, Number: number, Kind: kind}
	}
	type minutes = map[string]float64

	require.Equal(t, minutes{"replace None": 1}, hear(parent(1, events.Accepted, nil)))
	require.Equal(t, minutes{"replace NoRoom": 2}, hear(parent(2, events.Waiting, &events.Blocker{Reason: "NoRoom"})))
	require.Equal(t, minutes{"replace NoPermit": 3}, hear(parent(3, events.Waiting, &events.Blocker{Reason: "NoPermit"})), "waiting is no step")
	require.Equal(t, minutes{"replace None": 1}, hear(parent(4, events.Stepped, nil)))
	store.Start()
	require.Equal(t, minutes{"replace None": 2}, hear(parent(4, events.Stepped, nil)), "nor is reading one again")
	require.Equal(t, minutes{"replace None": 1, "swap None": 1}, hear(child(1, events.Accepted)), "a child's step counts")
	require.Equal(t, minutes{"replace None": 1}, hear(child(2, events.Succeeded)))
	require.Empty(t, hear(parent(5, events.Succeeded, nil)))
}
