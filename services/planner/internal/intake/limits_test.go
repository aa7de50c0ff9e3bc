package intake_test

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/bus/bustest"
	"github.com/handover-dev/handover/services/planner/internal/intake"
)

func TestPastItsLimitsANamespaceIsRefusedButCanStillCancel(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, 1)
	records := newRecords(b)
	client, err := events.NewClient(b.User())
	require.NoError(t, err)

	running := 0
	mirror := func(count int, target func(int) string) {
		for range count {
			running++
			msg, err := events.Progress{Namespace: "demo", Operation: fmt.Sprint("op-", running), Kind: events.Accepted, Target: target(running)}.Encode()
			require.NoError(t, err)
			require.NoError(t, records.Apply(bus.Stored{Msg: msg}))
		}
	}
	send := func(request events.Request) (events.Request, *events.Operation) {
		request.ID, request.Source = events.NewID(request.Verb), "test"
		msg, err := request.Message(t.Context())
		require.NoError(t, err)
		for range 2 { // A redelivery changes nothing.
			require.NoError(t, intake.Inbox(records).Handle(t.Context(), msg))
		}
		op, err := client.Get(t.Context(), request.Namespace, request.ID)
		require.NoError(t, err)
		require.Len(t, op.Events, 1)
		return request, op
	}
	accepted := func(request events.Request) {
		_, op := send(request)
		require.Equal(t, events.Accepted, op.State, op.Message)
	}
	refused := func(request events.Request, message string) {
		request, _ = send(request)
		op, err := client.Await(t.Context(), request, nil)
		require.NoError(t, err)
		require.Equal(t, events.Rejected, op.State)
		require.Equal(t, "TooManyOperations", op.Blocker.Reason)
		require.Equal(t, message, op.Blocker.Message)
	}

	mirror(99, func(int) string { return "store" })
	accepted(events.Scale("demo", "store", 3))
	mirror(1, func(int) string { return "store" })
	refused(events.Scale("demo", "store", 3), "store has reached its limit of 100 unfinished operations")

	mirror(899, func(n int) string { return fmt.Sprint("store-", n) })
	accepted(events.Scale("demo", "other", 3))
	mirror(1, func(int) string { return "last" })
	refused(events.Scale("demo", "other", 3), "namespace demo has reached its limit of 1000 unfinished operations")
	accepted(events.Cancel("demo", "op-1"))
	accepted(events.Scale("neighbour", "store", 3))
}

func TestANamespaceThatHasNearlyFilledTheRecordsLeavesTheRestToOthers(t *testing.T) {
	t.Parallel()
	b, ctx := bustest.Start(t, 1), t.Context()
	records, conn := newRecords(b), b.Service("planner")
	client, err := events.NewClient(b.User())
	require.NoError(t, err)
	js, err := jetstream.New(b.User())
	require.NoError(t, err)
	send := func(request events.Request) (op *events.Operation, lifetime string) {
		request.ID, request.Source = events.NewID(request.Verb), "test"
		msg, err := request.Message(ctx)
		require.NoError(t, err)
		if inbox := intake.Inbox(records); inbox.Together(ctx, []*nats.Msg{msg}) != nil {
			require.NoError(t, inbox.Handle(ctx, msg))
		}
		op, err = client.Get(ctx, request.Namespace, request.ID)
		require.NoError(t, err)
		stored, err := conn.Last(ctx, events.ProgressSubject(request.Namespace, request.ID))
		require.NoError(t, err)
		require.NoError(t, records.Apply(stored))
		return op, stored.Msg.Header.Get("Nats-TTL")
	}
	fillTo := func(percent uint64) {
		stream, err := js.Stream(ctx, events.ProgressStream)
		require.NoError(t, err)
		config := stream.CachedInfo().Config
		config.MaxBytes = int64(stream.CachedInfo().State.Bytes * 100 / percent)
		_, err = js.UpdateStream(ctx, config)
		require.NoError(t, err)
		require.NoError(t, records.MeasureRoom(ctx, conn))
	}
	accepted := func(request events.Request) string {
		op, lifetime := send(request)
		require.Equal(t, events.Accepted, op.State, op.Message)
		require.Empty(t, lifetime)
		return op.ID
	}

	accepted(events.Scale("quiet", "store", 3))
	for i := range 100 {
		accepted(events.Scale("flood", fmt.Sprint("store-", i), 3))
	}
	fillTo(75)
	running := accepted(events.Scale("flood", "store", 3))

	fillTo(85)
	for _, request := range []events.Request{events.Scale("flood", "store", 3), events.Cancel("flood", "none")} {
		op, lifetime := send(request)
		require.Equal(t, events.Rejected, op.State)
		require.Equal(t, "TooManyRecords", op.Blocker.Reason)
		require.NotEmpty(t, lifetime, "a refusal takes room only for a while")
	}
	accepted(events.Cancel("flood", running))
	accepted(events.Scale("quiet", "store", 3))

	fillTo(50)
	accepted(events.Scale("flood", "store", 3))
}
