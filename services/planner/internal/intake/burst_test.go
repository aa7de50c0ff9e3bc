package intake_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/internal/envelope"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/bus/bustest"
	"github.com/handover-dev/handover/services/planner/internal/intake"
	"github.com/handover-dev/handover/services/planner/internal/record"
)

// scalings returns requests for one DataCluster, whose ids are numbered after a prefix.
func scalings(t *testing.T, prefix string, count int) (msgs []*nats.Msg) {
	for n := range count {
		r := events.Scale("demo", "store", 3)
		r.ID, r.Source = fmt.Sprint(prefix, n), "test"
		msg, err := r.Message(envelope.InTrace(t.Context(), trace))
		require.NoError(t, err)
		msgs = append(msgs, msg)
	}
	return msgs
}

func load(t *testing.T, records *record.Store, id string) *record.Record {
	r, err := records.Load(t.Context(), bus.Key{Namespace: "demo", Name: id})
	require.NoError(t, err)
	return r
}

func TestABurstIsAcceptedInItsOrderOrNotAtAll(t *testing.T) {
	bustest.OnOneAndThree(t, func(t *testing.T, b *bustest.Bus) {
		records := newRecords(b)
		inbox, burst := intake.Inbox(records), scalings(t, "a", 3)
		require.NoError(t, inbox.Together(t.Context(), burst))

		fresh := newRecords(b)
		for n := range burst {
			r := load(t, fresh, fmt.Sprint("a", n))
			require.Equal(t, load(t, records, "a0").Order+uint64(n), r.Order)
			require.Equal(t, "scale store to 3", r.Message)
			require.Equal(t, trace, r.Events[0].TraceParent)
			require.NoError(t, inbox.Handle(t.Context(), burst[n]), "a redelivery is no second request")
		}
		require.NoError(t, records.Append(t.Context(), load(t, records, "a1"), events.Progress{Kind: events.Succeeded}))

		flawed := &nats.Msg{Subject: "handover.request.demo.scale", Data: []byte(`{"id":"flawed"}`)}
		for _, odd := range []*nats.Msg{burst[0], flawed} {
			require.Error(t, inbox.Together(t.Context(), append(scalings(t, "b", 2), odd)))
			require.False(t, load(t, records, "b0").Exists())
		}
	})
}

func TestBurstsPassNoLimitWhileTheMirrorIsBehind(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, 1)
	records := newRecords(b)
	inbox := intake.Inbox(records)
	require.ErrorContains(t, inbox.Together(t.Context(), scalings(t, "a", 101)), "limit of 100")
	require.NoError(t, inbox.Together(t.Context(), scalings(t, "a", 60)))
	require.ErrorContains(t, inbox.Together(t.Context(), scalings(t, "b", 41)), "limit of 100")

	for n := range 30 {
		stored, err := b.Service("planner").Last(t.Context(), events.ProgressSubject("demo", fmt.Sprint("a", n)))
		require.NoError(t, err)
		require.NoError(t, records.Apply(stored))
	}
	require.NoError(t, inbox.Together(t.Context(), scalings(t, "b", 40)), "none is counted twice")
	require.NoError(t, inbox.Handle(t.Context(), scalings(t, "c", 1)[0]))
	require.Equal(t, events.Rejected, load(t, records, "c0").State)
}

func TestOperationsPauseForABurstButNotForEach(t *testing.T) {
	t.Parallel()
	conn, clock := bustest.Start(t, 1).Service("planner"), clocktesting.NewFakePassiveClock(time.Now())
	accepting, other := record.NewStore(conn, clock, prometheus.NewRegistry()), record.NewStore(conn, clock, prometheus.NewRegistry())
	inbox := intake.Inbox(accepting)
	mirror := func(id string) {
		stored, err := conn.Last(t.Context(), events.ProgressSubject("demo", id))
		require.NoError(t, err)
		require.NoError(t, other.Apply(stored))
	}

	require.NoError(t, inbox.Handle(t.Context(), scalings(t, "alone", 1)[0]))
	mirror("alone0")
	require.Zero(t, accepting.Lull.Left(clock.Now())+other.Lull.Left(clock.Now()))

	require.NoError(t, inbox.Together(t.Context(), scalings(t, "a", 2)))
	mirror("a0")
	require.Positive(t, accepting.Lull.Left(clock.Now()))
	require.Positive(t, other.Lull.Left(clock.Now()))

	clock.SetTime(clock.Now().Add(accepting.Lull.Left(clock.Now())))
	require.NoError(t, inbox.Together(t.Context(), scalings(t, "b", 2)))
	require.Zero(t, accepting.Lull.Left(clock.Now()))
}
