package bus_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/bus/bustest"
)

// journal notes when each body is first handled. Delivery is at least once.
type journal struct {
	mu     sync.Mutex
	bodies []string
}

func (j *journal) handle(_ context.Context, msg *nats.Msg) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if body := string(msg.Data); body == "poison" {
		return bus.Unusable{Cause: errors.New("it is poison")}
	} else if !slices.Contains(j.bodies, body) {
		j.bodies = append(j.bodies, body)
	}
	return nil
}

func (j *journal) of(namespace string) []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(j.bodies), func(body string) bool { return !strings.HasPrefix(body, namespace) })
}

// request publishes numbered bodies under two verbs, since order must hold across subjects.
func request(t *testing.T, conn *bus.Conn, namespace string, count int) (bodies []string) {
	for n := range count {
		bodies = append(bodies, namespace+strconv.Itoa(n))
		publish(t, conn, events.RequestSubject(namespace, []events.Verb{events.VerbScale, events.VerbCancel}[n%2]), bodies[n])
	}
	return bodies
}

func jetStream(t *testing.T, b *bustest.Bus) jetstream.JetStream {
	js, err := jetstream.New(b.User())
	require.NoError(t, err)
	return js
}

func awaitNoRequests(t *testing.T, js jetstream.JetStream) {
	eventually(t, func() bool {
		stream, err := js.Stream(t.Context(), events.RequestStream)
		return err == nil && stream.CachedInfo().State.Msgs == 0
	}, "every request has left the stream")
}

func TestAFloodHoldsUpNoOtherNamespace(t *testing.T) {
	bustest.OnOneAndThree(t, func(t *testing.T, b *bustest.Bus) {
		conn, seen := b.Service("planner"), &journal{}
		flood, quiet := request(t, conn, "flood", 100), request(t, conn, "quiet", 5)
		publish(t, conn, "handover.request.third.scale", "poison")
		for range 2 {
			replica := b.Service("planner")
			background(t, func(ctx context.Context) {
				replica.Consume(ctx, bus.Inbox{Filter: "handover.request.>", Handle: seen.handle})
			})
		}
		awaitNoRequests(t, jetStream(t, b))

		require.Equal(t, flood, seen.of("flood"))
		require.Equal(t, quiet, seen.of("quiet"))
		require.Less(t, slices.Index(seen.of(""), quiet[4]), 25, "in the order of arrival it would be last")
		buried, err := conn.Last(t.Context(), events.DeadSubject("planner"))
		require.NoError(t, err)
		require.EqualValues(t, 1, buried.Sequence)
	})
}

func TestANamespaceThatIsHeldToItsPaceHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, 1)
	conn, seen := b.Service("planner"), &journal{}
	flood := request(t, conn, "flood", 10)
	background(t, func(ctx context.Context) {
		conn.Consume(ctx, bus.Inbox{Filter: "handover.request.>", Pace: bus.Pace{Burst: 3}, Handle: seen.handle})
	})
	eventually(t, func() bool { return len(seen.of("flood")) >= 3 }, "the burst is handled")

	quiet := request(t, conn, "quiet", 3)
	eventually(t, func() bool { return slices.Equal(seen.of("quiet"), quiet) }, "the other namespace is served")
	require.Equal(t, flood[:3], seen.of("flood"))
}

func TestTheRequestsOfAnEarlierVersionAreServedBesideItsPlanner(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, 1)
	js, seen := jetStream(t, b), &journal{}
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{
		Name: events.RequestStream, Subjects: []string{"handover.request.>"}, Retention: jetstream.WorkQueuePolicy,
		Discard: jetstream.DiscardNew, MaxBytes: 64 << 20, MaxMsgSize: 64 << 10,
	})
	require.NoError(t, err)
	earlier, err := js.CreateConsumer(t.Context(), events.RequestStream, jetstream.ConsumerConfig{
		Durable: "planner", FilterSubject: "handover.request.>", AckWait: 3 * time.Second, MaxAckPending: 1,
	})
	require.NoError(t, err)
	var backlog []string
	for n := range bus.MaxQueued + 1 {
		backlog = append(backlog, fmt.Sprint("flood", n))
		_, err := js.Publish(t.Context(), "handover.request.flood.scale", []byte(backlog[n]))
		require.NoError(t, err)
	}

	conn := b.Service("planner")
	quiet := request(t, conn, "quiet", 50)
	background(t, func(ctx context.Context) {
		conn.Consume(ctx, bus.Inbox{Filter: "handover.request.>", Handle: seen.handle})
	})
	background(t, func(ctx context.Context) {
		for ctx.Err() == nil {
			if msg, err := earlier.Next(jetstream.FetchMaxWait(time.Second)); err == nil && seen.handle(ctx, &nats.Msg{Data: msg.Data()}) == nil {
				_ = msg.Ack()
			}
		}
	})
	awaitNoRequests(t, js)
	require.Equal(t, backlog, seen.of("flood"), "the new limit drops none")
	require.Equal(t, quiet, seen.of("quiet"))

	require.NoError(t, conn.EnsureStreams(t.Context(), 0))
	stream, err := js.Stream(t.Context(), events.RequestStream)
	require.NoError(t, err)
	require.EqualValues(t, bus.MaxQueued, stream.CachedInfo().Config.MaxMsgsPerSubject)
	require.True(t, stream.CachedInfo().Config.DiscardNewPerSubject)
}

func TestAFullQueueRefusesOnlyItsOwnNamespace(t *testing.T) {
	bustest.OnOneAndThree(t, func(t *testing.T, b *bustest.Bus) {
		conn := b.Service("planner")
		for n := range bus.MaxQueued {
			publish(t, conn, "handover.request.flood.scale", strconv.Itoa(n))
		}
		client, err := events.NewClient(b.User())
		require.NoError(t, err)
		_, err = client.Send(t.Context(), events.Scale("flood", "store", 3))
		require.ErrorIs(t, err, events.ErrQueueFull)

		for _, other := range []events.Request{events.Scale("quiet", "store", 3), events.Cancel("flood", "shrink-1")} {
			_, err = client.Send(t.Context(), other)
			require.NoError(t, err)
		}
		oldest, err := conn.Next(t.Context(), "handover.request.flood.scale", 0)
		require.NoError(t, err)
		require.Equal(t, "0", string(oldest.Msg.Data))
	})
}
