package intake_test

import (
	"fmt"
	"testing"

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
