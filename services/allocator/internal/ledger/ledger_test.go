package ledger

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/bus/bustest"
	"github.com/handover-dev/handover/services/internal/wire"
)

type rig struct {
	*testing.T
	conn  *bus.Conn
	js    jetstream.JetStream
	clock *clocktesting.FakeClock
}

func newRig(t *testing.T, b *bustest.Bus) rig {
	js, err := jetstream.New(b.User())
	require.NoError(t, err)
	return rig{t, b.Service("allocator"), js, clocktesting.NewFakeClock(time.Now())}
}

func (r rig) book(namespace string) *Book { return newBook(namespace, r.clock) }

// open tries again, as an owner does: a stream that was just made may have no leader yet.
func (r rig) open(book *Book) (writer *Writer, opening Opening) {
	require.EventuallyWithT(r, func(c *assert.CollectT) {
		var err error
		writer, opening, err = book.Open(r.Context(), r.conn)
		assert.NoError(c, err)
	}, bustest.Patience, bustest.Tick)
	return writer, opening
}

func (r rig) stream() jetstream.Stream {
	stream, err := r.js.Stream(r.Context(), events.LedgerStream)
	require.NoError(r, err)
	return stream
}

func seat(request, server string) []events.ServerChange {
	return []events.ServerChange{{Cause: events.CauseAllocated, Request: request, Server: &events.GameServer{Name: server, State: events.ServerAllocated}}}
}

// deaf stores a write, and loses its acknowledgement.
type deaf struct{ bus.Store }

func (d deaf) Append(ctx context.Context, msg *nats.Msg, after uint64) (uint64, error) {
	_, _ = d.Store.Append(ctx, msg, after)
	return 0, context.DeadlineExceeded
}

func TestTheFence(t *testing.T) {
	bustest.OnOneAndThree(t, func(t *testing.T, b *bustest.Bus) {
		r, ctx := newRig(t, b), t.Context()

		paused, _ := r.open(r.book("deposed"))
		require.NoError(t, paused.Append(ctx, seat("first", "a")))
		_, opening := r.open(r.book("deposed"))
		assert.Contains(t, opening.Servers, "a")
		assert.ErrorIs(t, paused.Append(ctx, seat("late", "b")), bus.ErrConflict, "a new owner fences out the old before it decides anything")

		book := r.book("timeout")
		writer, _ := r.open(book)
		writer.store = deaf{r.conn}
		require.Error(t, writer.Append(ctx, seat("unheard", "a")))
		_, opening = r.open(book)
		assert.False(t, opening.Fresh)
		receipt, found := book.Receipt("unheard")
		require.True(t, found, "a write that timed out is found by reading")
		assert.Equal(t, "a", receipt.Server.Name)
	})
}

func TestTheFenceOutlastsTheStream(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t, bustest.Start(t, 1)), t.Context()
	paused, _ := r.open(r.book("demo"))

	require.NoError(t, r.js.DeleteStream(ctx, events.LedgerStream))
	require.NoError(t, r.conn.EnsureStreams(ctx, 0))
	r.open(r.book("demo")) // As many entries as the paused owner knows of.
	assert.ErrorIs(t, paused.Append(ctx, seat("late", "a")), bus.ErrConflict)
}

func TestALostLedgerLeavesEveryServerPresumed(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t, bustest.Start(t, 1)), t.Context()
	for namespace, lose := range map[string]func(subject string) error{
		"purged":  func(subject string) error { return r.stream().Purge(ctx, jetstream.WithPurgeSubject(subject)) },
		"damaged": func(subject string) error { return r.conn.Publish(ctx, &nats.Msg{Subject: subject, Data: []byte("?")}) },
	} {
		book := r.book(namespace)
		writer, _ := r.open(book)
		require.NoError(t, writer.Append(ctx, append(seat("match", "busy"), events.ServerChange{Server: &events.GameServer{Name: "idle", State: events.ServerReady}})))
		views, stop := book.Watch(wire.PodRef{Name: "idle"})
		defer stop()

		require.NoError(t, lose(book.subject))
		_, opening := r.open(book)
		assert.True(t, opening.Fresh)
		assert.True(t, (<-views).Server.Presumed, "its sidecar is asked")
		_, found := book.Receipt("match")
		assert.True(t, found)

		_, opening = r.open(r.book(namespace))
		assert.False(t, opening.Fresh, "what the replica remembered is in the new ledger")
		assert.Equal(t, &events.GameServer{Name: "idle", State: events.ServerAllocated, Presumed: true}, opening.Servers["idle"])
	}

	newer := r.book("newer")
	require.NoError(t, r.conn.Publish(ctx, &nats.Msg{Subject: newer.subject, Data: []byte(
		`{"specversion":"1.0","id":"1","source":"x","type":"dev.handover.allocation.v1","data":{"format":2,"changes":"anything"}}`)}))
	_, _, err := newer.Open(ctx, r.conn)
	assert.ErrorIs(t, err, events.ErrNewerFormat, "that is no loss, and must not be written over")
}

func TestTrimmingKeepsTheStateAndTheWindow(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t, bustest.Start(t, 1)), t.Context()
	book := r.book("demo")
	writer, _ := r.open(book)
	// These are too large for one message, even in a snapshot.
	heavy := func(request string) (changes []events.ServerChange) {
		for i := range 3 {
			change := seat(request, fmt.Sprint("server-", i))[0]
			change.Server.Annotations = map[string]string{"blob": strings.Repeat("\x01", 60<<10)}
			changes = append(changes, change)
		}
		return changes
	}
	require.NoError(t, writer.Append(ctx, heavy("old")))
	require.NoError(t, writer.SnapshotIfDue(ctx))
	stored := func() uint64 { return r.stream().CachedInfo().State.Msgs }
	before := stored()
	require.NoError(t, writer.SnapshotIfDue(ctx))
	require.NoError(t, book.Trim(ctx, r.conn))
	require.Equal(t, before, stored(), "no second snapshot is due, and all is within the window")

	r.clock.Step(events.IdempotencyWindow)
	_, found := book.Receipt("old")
	assert.True(t, found)
	require.NoError(t, writer.Append(ctx, seat("recent", "server-3")))
	r.clock.Step(time.Second)
	require.NoError(t, book.Trim(ctx, r.conn))
	assert.EqualValues(t, 3, stored(), "the two parts of the snapshot, and what came after")

	cold := r.book("demo")
	_, opening := r.open(cold)
	assert.False(t, opening.Fresh)
	assert.Len(t, opening.Servers, 4)
	for _, b := range []*Book{book, cold} {
		_, old := b.Receipt("old")
		_, recent := b.Receipt("recent")
		assert.Equal(t, []bool{false, true}, []bool{old, recent})
	}
}

func TestAnEmptiedLedgerIsTrimmedToOneEntry(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t, bustest.Start(t, 1)), t.Context()
	library := NewLibrary(r.clock, nil)
	book := library.Book("demo")
	writer, _ := r.open(book)
	require.NoError(t, writer.Append(ctx, seat("match", "a")))
	require.NoError(t, writer.Append(ctx, []events.ServerChange{{Cause: events.CauseGone, Server: &events.GameServer{Name: "a"}}}))
	require.NoError(t, writer.SnapshotIfDue(ctx))
	assert.Positive(t, book.RecentBytes())

	r.clock.Step(events.IdempotencyWindow + time.Second)
	require.NoError(t, library.TrimEmpty(ctx, r.conn))
	assert.EqualValues(t, 1, r.stream().CachedInfo().State.Msgs)
	assert.Zero(t, book.RecentBytes())
}

func TestNewsOfAQuietWriteWaitsForALaterOne(t *testing.T) {
	const quiet = time.Second
	r, ctx := newRig(t, bustest.Start(t, 1)), t.Context()
	book := r.book("demo")
	writer, _ := r.open(book)
	watch := func(name string) <-chan wire.ServerView {
		views, stop := book.Watch(wire.PodRef{Name: name})
		t.Cleanup(stop)
		return views
	}
	a, b, c := watch("a"), watch("b"), watch("c")

	require.NoError(t, writer.AppendQuietly(ctx, seat("first", "a"), quiet))
	first := writer.Sequence()
	require.Empty(t, a)
	require.Len(t, watch("a"), 1, "who comes later starts from the book as it is")

	r.clock.Step(quiet / 2)
	require.NoError(t, writer.AppendQuietly(ctx, seat("second", "b"), quiet))
	require.Empty(t, a)

	r.clock.Step(quiet / 2)
	require.NoError(t, writer.AppendQuietly(ctx, nil, quiet))
	require.Len(t, a, 1)
	require.Equal(t, first, (<-a).Version)
	require.Empty(t, b)

	book.TellHeld()
	require.Len(t, b, 1)

	require.NoError(t, writer.AppendQuietly(ctx, seat("third", "c"), quiet))
	require.NoError(t, writer.Append(ctx, seat("fourth", "a")))
	require.Len(t, c, 1)
	require.Len(t, a, 1)
}
