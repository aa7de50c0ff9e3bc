package intake_test

import (
	"context"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/clock"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/internal/envelope"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/bus/bustest"
	"github.com/handover-dev/handover/services/planner/internal/intake"
	"github.com/handover-dev/handover/services/planner/internal/record"
)

const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

func newRecords(b *bustest.Bus) *record.Store {
	return record.NewStore(b.Service("planner"), clock.RealClock{}, prometheus.NewRegistry())
}

func TestEveryRequestGetsExactlyOneAnswer(t *testing.T) {
	bustest.OnOneAndThree(t, func(t *testing.T, b *bustest.Bus) {
		records := newRecords(b)
		handle := intake.Inbox(records).Handle
		load := func(id string) *record.Record { return load(t, records, id) }
		scale := func(replicas int32, source string) *nats.Msg {
			r := events.Scale("demo", "store", replicas)
			r.ID, r.Source = "shrink-1", source
			msg, err := r.Message(envelope.InTrace(t.Context(), trace))
			require.NoError(t, err)
			return msg
		}

		require.NoError(t, handle(t.Context(), scale(3, "ci")))
		require.NoError(t, handle(t.Context(), scale(3, "someone-else")), "the same request joins the operation")
		err := handle(t.Context(), scale(2, "ci"))
		require.ErrorAs(t, err, &bus.Unusable{})
		require.ErrorIs(t, err, events.ErrIDTaken)
		require.Len(t, load("shrink-1").Events, 1)
		require.Equal(t, "scale store to 3", load("shrink-1").Message)
		require.Equal(t, trace, load("shrink-1").Events[0].TraceParent)

		flawed := &nats.Msg{Subject: "handover.request.demo.scale", Data: []byte(`{"id":"flawed"}`)}
		require.NoError(t, handle(t.Context(), flawed))
		require.NoError(t, handle(t.Context(), flawed), "a redelivery is no second request")
		require.Len(t, load("flawed").Events, 1)
		require.Equal(t, events.Rejected, load("flawed").State)

		// A record that cannot be read must not hold up the requests behind this one.
		require.NoError(t, b.Service("planner").Publish(t.Context(), &nats.Msg{Subject: events.ProgressSubject("demo", "shrink-1"), Data: []byte("?")}))
		require.ErrorAs(t, handle(t.Context(), scale(3, "ci")), &bus.Unusable{})

		for body, cause := range map[string]string{`scale it`: "not JSON", `{"id":"a.b"}`: "is no operation id", `{}`: "a request needs"} {
			err := handle(t.Context(), &nats.Msg{Subject: "handover.request.demo.scale", Data: []byte(body)})
			require.ErrorAs(t, err, &bus.Unusable{})
			require.ErrorContains(t, err, cause)
		}
	})
}

func TestAFollowerSeesEachEventOnceThroughARestartAndALoss(t *testing.T) {
	bustest.OnOneAndThree(t, func(t *testing.T, b *bustest.Bus) {
		request := events.Scale("demo", "store", 3)
		request.ID = "child"
		// write adds the event with that number, unless an attempt whose answer was lost has done so.
		write := func(number int, p events.Progress) {
			records := newRecords(b)
			require.Eventually(t, func() bool {
				r, err := records.Load(t.Context(), bus.Key{Namespace: "demo", Name: "child"})
				switch {
				case err != nil || len(r.Events) == number:
					return err == nil
				case number == 1:
					return records.Accept(t.Context(), request, "parent", p.Message) == nil
				}
				return records.Append(t.Context(), r, p) == nil
			}, bustest.Patience, bustest.Tick)
		}
		client, err := events.NewClient(b.User())
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 3*bustest.Patience)
		defer cancel()
		seen := make(chan string, 10)
		var op *events.Operation
		go func() {
			defer close(seen)
			op, err = client.Follow(ctx, "demo", "child", func(p events.Progress) { seen <- p.Message })
		}()

		write(1, events.Progress{})
		require.Equal(t, "scale store to 3", <-seen)
		b.Restart(false)
		write(2, record.Step(events.Step{Name: events.StepChildStarted, Child: "grandchild"}, "second"))
		require.Equal(t, "second", <-seen)
		b.Restart(true)
		write(1, events.Progress{Message: "again"})
		require.Equal(t, "scale store to 3, again", <-seen)
		write(2, events.Progress{Kind: events.Succeeded, Message: "done"})
		require.Equal(t, "done", <-seen)

		require.Empty(t, <-seen)
		require.NoError(t, err)
		require.Len(t, op.Events, 2)
		require.Equal(t, "parent", op.Parent)
	})
}
