package datacluster

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/clock"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/bus/bustest"
	"github.com/handover-dev/handover/services/internal/service"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

func TestAZoneHasOnlySoManySwapsAtOnce(t *testing.T) {
	bustest.OnOneAndThree(t, func(t *testing.T, b *bustest.Bus) {
		env := service.Env{Bus: b.Service("planner")}
		records := record.NewStore(env.Bus, clock.RealClock{}, prometheus.NewRegistry())
		sh := NewShell(env, records, nil, 2)
		swap := func(namespace, id string) *record.Record {
			request := events.Swap(namespace, id+"-0", "new-0")
			request.ID = id
			require.NoError(t, records.Accept(t.Context(), request, "", ""))
			op, err := records.Load(t.Context(), bus.Key{Namespace: namespace, Name: id})
			require.NoError(t, err)
			return op
		}
		mayStart := func(op *record.Record, zone string) bool {
			s := &Situation{Op: op}
			for {
				action := s.takeTurn(&v1alpha1.SwapStatus{Identity: v1alpha1.Identity{Zone: zone}})
				if _, waits := action.(Idle); waits || action == nil {
					return !waits
				}
				require.NoError(t, action.apply(t.Context(), sh, s))
			}
		}

		first, second, third := swap("demo", "first"), swap("demo", "second"), swap("demo", "third")
		require.True(t, mayStart(first, "a"))
		require.True(t, mayStart(first, "a"), "asking again takes no second place")
		require.True(t, mayStart(second, "a"))
		require.False(t, mayStart(third, "a"))
		require.Equal(t, "zone a has as many swaps as it may: demo/first and demo/second", third.Blocker.Message)
		require.True(t, mayStart(swap("demo", "elsewhere"), "b"))
		require.True(t, mayStart(swap("other", "tenant"), "a"))

		require.NoError(t, records.Append(t.Context(), second, events.Progress{Kind: events.Cancelled}))
		require.True(t, mayStart(third, "a"))
	})
}
