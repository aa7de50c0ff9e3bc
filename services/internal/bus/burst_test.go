package bus_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/bus/bustest"
)

// bursts is a journal that also takes messages together, unless one is poison.
type bursts struct {
	journal
	sizes []int
	// during is called once, in the middle of the first burst.
	during func()
}

func (b *bursts) inbox() bus.Inbox {
	return bus.Inbox{Filter: "handover.request.>", Handle: b.handle, Together: func(ctx context.Context, msgs []*nats.Msg) error {
		b.mu.Lock()
		b.sizes = append(b.sizes, len(msgs))
		during := b.during
		b.during = nil
		b.mu.Unlock()
		if during != nil {
			during()
		}
		if slices.ContainsFunc(msgs, func(msg *nats.Msg) bool { return string(msg.Data) == "poison" }) {
			return errors.New("one is poison")
		}
		for _, msg := range msgs {
			if err := b.handle(ctx, msg); err != nil {
				return err
			}
		}
		return nil
	}}
}

func (b *bursts) offered() []int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.sizes)
}

func TestABurstIsHandledTogetherAcrossGapsAndWithItsStragglers(t *testing.T) {
	bustest.OnOneAndThree(t, func(t *testing.T, b *bustest.Bus) {
		conn, js := b.Service("planner"), jetStream(t, b)
		want := slices.Concat(request(t, conn, "a", 40), request(t, conn, "b", 40))
		stream, err := js.Stream(t.Context(), events.RequestStream)
		require.NoError(t, err)
		for _, i := range []int{50, 2, 1} {
			require.NoError(t, stream.DeleteMsg(t.Context(), stream.CachedInfo().State.FirstSeq+uint64(i)))
			want = slices.Delete(want, i, i+1)
		}

		begun, sent := make(chan struct{}), make(chan struct{})
		seen := &bursts{during: func() {
			close(begun)
			<-sent
		}}
		background(t, func(ctx context.Context) { conn.Consume(ctx, seen.inbox()) })
		<-begun
		want = append(want, request(t, conn, "late", 3)...)
		close(sent)

		awaitNoRequests(t, js)
		require.Equal(t, want, seen.of(""))
		require.Equal(t, []int{77, 3}, seen.offered())

		alone := request(t, conn, "alone", 1)
		awaitNoRequests(t, js)
		require.Equal(t, alone, seen.of("alone"))
	})
}

func TestABurstThatIsRefusedIsOfferedOnceAndThenHandledOneByOne(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, 1)
	conn, seen := b.Service("planner"), &bursts{}
	before := request(t, conn, "before", 10)
	publish(t, conn, "handover.request.before.scale", "poison")
	after := request(t, conn, "after", 10)
	background(t, func(ctx context.Context) { conn.Consume(ctx, seen.inbox()) })

	awaitNoRequests(t, jetStream(t, b))
	require.Equal(t, before, seen.of("before"))
	require.Equal(t, after, seen.of("after"))
	require.Equal(t, []int{21}, seen.offered())
}

func TestABurstKeepsToItsPaceAndLosesNothingBehindIt(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, 1)
	conn, seen := b.Service("planner"), &bursts{}
	flood, quiet := request(t, conn, "flood", 10), request(t, conn, "quiet", 3)
	inbox := seen.inbox()
	inbox.Pace = bus.Pace{Burst: 4}
	background(t, func(ctx context.Context) { conn.Consume(ctx, inbox) })

	eventually(t, func() bool { return slices.Equal(seen.of("quiet"), quiet) }, "the other namespace is served")
	require.Equal(t, flood[:4], seen.of("flood"))
	waiting, err := conn.Next(t.Context(), "handover.request.flood.>", 0)
	require.NoError(t, err)
	require.Equal(t, flood[4], string(waiting.Msg.Data))
}

func TestAFloodIsNoBurstAndReplicasKeepItsOrder(t *testing.T) {
	bustest.OnOneAndThree(t, func(t *testing.T, b *bustest.Bus) {
		conn, seen := b.Service("planner"), &bursts{}
		flood, quiet := request(t, conn, "flood", 550), request(t, conn, "quiet", 5)
		for range 2 {
			replica := b.Service("planner")
			background(t, func(ctx context.Context) { replica.Consume(ctx, seen.inbox()) })
		}
		awaitNoRequests(t, jetStream(t, b))
		require.Equal(t, flood, seen.of("flood"))
		require.Equal(t, quiet, seen.of("quiet"))
		require.Less(t, slices.Index(seen.of(""), quiet[4]), 25)
	})
}

func TestSubjectsAreBegunAllOrNoneEvenInTheStreamOfAnEarlierVersion(t *testing.T) {
	bustest.OnOneAndThree(t, func(t *testing.T, b *bustest.Bus) {
		conn, js := b.Service("planner"), jetStream(t, b)
		publish(t, conn, events.ProgressSubject("demo", "taken"), "first")
		begin := func(ids ...string) (uint64, error) {
			var msgs []*nats.Msg
			for _, id := range ids {
				msgs = append(msgs, nats.NewMsg(events.ProgressSubject("demo", id)))
			}
			return conn.BeginAll(t.Context(), msgs)
		}
		last := func(id string) bus.Stored {
			stored, err := conn.Last(t.Context(), events.ProgressSubject("demo", id))
			require.NoError(t, err)
			return stored
		}

		stream, err := js.Stream(t.Context(), events.ProgressStream)
		require.NoError(t, err)
		earlier := stream.CachedInfo().Config
		earlier.AllowAtomicPublish = false
		_, err = js.UpdateStream(t.Context(), earlier)
		require.NoError(t, err)
		_, err = begin("a", "b")
		require.Error(t, err)
		require.NoError(t, conn.EnsureStreams(t.Context(), 0))

		for _, ids := range [][]string{{"a", "taken", "b"}, {"a", "b", "a"}} {
			_, err = begin(ids...)
			require.ErrorIs(t, err, bus.ErrConflict, ids)
			require.Zero(t, last("a"))
		}
		first, err := begin("a", "b")
		require.NoError(t, err)
		require.Equal(t, []uint64{first, first + 1}, []uint64{last("a").Sequence, last("b").Sequence})
		require.True(t, last("a").InBatch())
		require.False(t, last("taken").InBatch())
	})
}

func TestAReplicaThatWakesAfterTheStreamWasLostRemovesNothingFromTheNewOne(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, 1)
	conn, js := b.Service("planner"), jetStream(t, b)
	request(t, conn, "old", 5)
	paused, woken := make(chan struct{}), make(chan struct{})
	seen := &bursts{during: func() {
		close(paused)
		<-woken
	}}
	background(t, func(ctx context.Context) { conn.Consume(ctx, seen.inbox()) })
	<-paused

	// Its sequences are lower, as when a planner with a slower clock makes it.
	stream, err := js.Stream(t.Context(), events.RequestStream)
	require.NoError(t, err)
	config := stream.CachedInfo().Config
	config.FirstSeq = 0
	require.NoError(t, js.DeleteStream(t.Context(), config.Name))
	_, err = js.CreateStream(t.Context(), config)
	require.NoError(t, err)
	sent := request(t, conn, "new", 3)
	close(woken)

	awaitNoRequests(t, js)
	require.Equal(t, sent, seen.of("new"))
}

func TestWithoutTheRightToPurgeABurstIsStillServedInOrder(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, 1, func(o *server.Options) {
		o.NoAuthUser = "limited"
		o.Users = []*server.User{{Username: "limited", Permissions: &server.Permissions{
			Publish: &server.SubjectPermission{Deny: []string{"$JS.API.STREAM.PURGE.*"}},
		}}}
	})
	conn, seen := b.Service("planner"), &bursts{}
	sent := request(t, conn, "demo", 20)
	background(t, func(ctx context.Context) { conn.Consume(ctx, seen.inbox()) })
	awaitNoRequests(t, jetStream(t, b))
	require.Equal(t, sent, seen.of(""))
	require.Equal(t, []int{20}, seen.offered())
}
