package bus_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/bus/bustest"
)

func message(subject, body string) *nats.Msg {
	return &nats.Msg{Subject: subject, Header: nats.Header{}, Data: []byte(body)}
}

// background runs work until the test ends, or stop is called.
func background(t *testing.T, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func eventually(t *testing.T, condition func() bool, what string) {
	t.Helper()
	require.Eventually(t, condition, bustest.Patience, bustest.Tick, what)
}

// publish outlasts an election.
func publish(t *testing.T, conn *bus.Conn, subject, body string) {
	t.Helper()
	msg := message(subject, body)
	msg.Header.Set(jetstream.MsgIDHeader, subject+body)
	eventually(t, func() bool { return conn.Publish(t.Context(), msg) == nil }, "publishing to "+subject)
}

func TestOfAllWhoAppendAfterTheSameMessageOneWins(t *testing.T) {
	bustest.OnOneAndThree(t, func(t *testing.T, b *bustest.Bus) {
		const subject = "handover.progress.demo.race"
		writers := []*bus.Conn{b.Service("a"), b.Service("b"), b.Service("c")}
		var last uint64
		for round := range 20 {
			var winners atomic.Int32
			var racing sync.WaitGroup
			for i := range 9 {
				racing.Go(func() {
					if _, err := writers[i%3].Append(t.Context(), message(subject, strconv.Itoa(round)), last); err == nil {
						winners.Add(1)
					} else {
						assert.ErrorIs(t, err, bus.ErrConflict)
					}
				})
			}
			racing.Wait()
			require.EqualValues(t, 1, winners.Load())

			// Both reads come from the leader, so neither can be behind the write.
			latest, err := writers[round%3].Last(t.Context(), subject)
			require.NoError(t, err)
			next, err := writers[round%3].Next(t.Context(), subject, last)
			require.NoError(t, err)
			require.Equal(t, strconv.Itoa(round), string(latest.Msg.Data))
			require.Equal(t, latest.Sequence, next.Sequence)
			last = latest.Sequence
		}
	})
}

func TestATableFollowsTheBusThroughARestartAndALoss(t *testing.T) {
	bustest.OnOneAndThree(t, func(t *testing.T, b *bustest.Bus) {
		conn := b.Service("planner")
		table := bus.NewTable("handover.fact.test.>", func(msg *nats.Msg) (bus.Key, string, bool, error) {
			return bus.KeyOf(msg.Subject), string(msg.Data), string(msg.Data) != "gone", nil
		})
		holds := func(want string) {
			t.Helper()
			eventually(t, func() bool {
				got := ""
				for _, row := range table.All() {
					got += fmt.Sprintf("%s=%s ", row.Key, row.Value)
				}
				return got == want
			}, want)
		}
		subject := func(name string) string {
			return "handover.fact.test." + bus.Tokens(bus.Key{Namespace: "demo", Name: name})
		}

		publish(t, conn, subject("a.b"), "1")
		publish(t, conn, subject("a.b"), "2")
		publish(t, conn, subject("c"), "3")
		background(t, func(ctx context.Context) { conn.KeepStreams(ctx, 0) })
		background(t, func(ctx context.Context) { conn.Mirror(ctx, table, func(error) {}) })
		holds("demo/a.b=2 demo/c=3 ")

		b.Restart(false)
		publish(t, conn, subject("c"), "gone")
		holds("demo/a.b=2 ")

		b.Restart(true)
		publish(t, conn, subject("d"), "4")
		holds("demo/d=4 ")
	})
}

func TestAnInboxKeepsOrderRetriesAndBuriesWhatIsUnusable(t *testing.T) {
	bustest.OnOneAndThree(t, func(t *testing.T, b *bustest.Bus) {
		var (
			mu       sync.Mutex
			handled  []string
			failures = 2
		)
		inbox := bus.Inbox{Filter: "handover.request.>", Handle: func(_ context.Context, msg *nats.Msg) error {
			mu.Lock()
			defer mu.Unlock()
			switch body := string(msg.Data); {
			case body == "poison":
				return bus.Unusable{Cause: errors.New("it is poison")}
			case body == "flaky" && failures > 0:
				failures--
				return errors.New("not now")
			case len(handled) == 0 || handled[len(handled)-1] != body: // Delivery is at least once.
				handled = append(handled, body)
			}
			return nil
		}}
		conn := b.Service("planner")
		for _, body := range []string{"first", "flaky", "poison", "last"} {
			publish(t, conn, "handover.request.demo.scale", body)
		}
		for range 2 {
			replica := b.Service("planner")
			background(t, func(ctx context.Context) { replica.Consume(ctx, inbox) })
		}
		eventually(t, func() bool {
			mu.Lock()
			defer mu.Unlock()
			return len(handled) == 3
		}, "three messages are handled")
		require.Equal(t, []string{"first", "flaky", "last"}, handled)

		stored, err := conn.Last(t.Context(), events.DeadSubject("planner"))
		require.NoError(t, err)
		require.EqualValues(t, 1, stored.Sequence)
		letter, err := events.ReadDeadLetter(stored.Msg)
		require.NoError(t, err)
		require.Equal(t, "it is poison", letter.Cause)
		require.Equal(t, "poison", string(letter.Body))
	})
}

func TestReplicasThatCannotReadAMessageBuryItOnce(t *testing.T) {
	bustest.OnOneAndThree(t, func(t *testing.T, b *bustest.Bus) {
		conn := b.Service("planner")
		publish(t, conn, "handover.fact.test.demo.a", "nonsense")
		for range 2 {
			table := bus.NewTable("handover.fact.test.>", func(*nats.Msg) (bus.Key, int, bool, error) {
				return bus.Key{}, 0, false, errors.New("unreadable")
			})
			var caughtUp atomic.Bool
			replica := b.Service("planner")
			background(t, func(ctx context.Context) { replica.Mirror(ctx, table, func(err error) { caughtUp.Store(err == nil) }) })
			eventually(t, caughtUp.Load, "the mirror gets past it")
		}
		letter, err := conn.Last(t.Context(), events.DeadSubject("planner"))
		require.NoError(t, err)
		require.EqualValues(t, 1, letter.Sequence)
	})
}

func TestAClaimLastsAsLongAsItsHolderAnswers(t *testing.T) {
	bustest.OnOneAndThree(t, func(t *testing.T, b *bustest.Bus) {
		observer := b.Service("observer")
		replica := func() (*bus.Claims, func()) {
			conn := b.Service("planner")
			claims := bus.NewClaims(conn, "planner")
			background(t, func(ctx context.Context) { assert.NoError(t, conn.Respond(ctx, claims.Responder())) })
			eventually(t, func() bool {
				_, err := observer.Ask(t.Context(), message(claims.Responder().Subject, ""))
				return err == nil
			}, "the replica answers")
			return claims, conn.Close
		}
		holds := func(claims *bus.Claims) bool {
			held, err := claims.Hold(t.Context(), "work")
			require.NoError(t, err)
			return held
		}
		first, killFirst := replica()
		second, _ := replica()
		third, _ := replica()

		require.True(t, holds(first))
		require.True(t, holds(first))
		require.NoError(t, second.Release(t.Context(), "work"), "only its holder can release it")
		require.False(t, holds(second))

		killFirst()
		eventually(t, func() bool { return holds(second) }, "another takes over")
		require.False(t, holds(third))
		require.NoError(t, second.Release(t.Context(), "work"))
		require.True(t, holds(third))
	})
}

func TestOnlyFinishedRecordsExpire(t *testing.T) {
	bustest.OnOneAndThree(t, func(t *testing.T, b *bustest.Bus) {
		conn := b.Service("planner")
		publish(t, conn, "handover.progress.demo.ended", "start")
		publish(t, conn, "handover.progress.demo.running", "start")
		publish(t, conn, "handover.progress.demo.ended", "end")
		kept := func(age time.Duration) (kept []string) {
			require.NoError(t, conn.Expire(t.Context(), "handover.progress.>", age, func(last *nats.Msg) bool { return string(last.Data) == "end" }))
			for _, id := range []string{"ended", "running"} {
				first, err := conn.Next(t.Context(), "handover.progress.demo."+id, 0)
				require.NoError(t, err)
				if first.Msg != nil {
					kept = append(kept, id)
				}
			}
			return kept
		}
		require.Equal(t, []string{"ended", "running"}, kept(time.Hour))
		require.Equal(t, []string{"running"}, kept(0))
	})
}

func TestADeniedPublishIsNoTimeOut(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, 1, func(o *server.Options) {
		o.NoAuthUser = "limited"
		o.Users = []*server.User{{Username: "limited", Permissions: &server.Permissions{
			Publish: &server.SubjectPermission{Deny: []string{"handover.command.>", "handover.request.other.>"}},
		}}}
	})
	require.ErrorIs(t, b.Service("watcher").Publish(t.Context(), message("handover.command.x", "")), events.ErrDenied)

	client, err := events.NewClient(b.User(nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))
	require.NoError(t, err)
	_, err = client.Send(t.Context(), events.Scale("other", "store", 3))
	require.ErrorIs(t, err, events.ErrDenied)
	_, err = client.Send(t.Context(), events.Scale("demo", "store", 3))
	require.NoError(t, err, "an earlier denial is not held against a later request")
}

// The real window lasts microseconds, so a subscriber stands in for the stream.
func TestASubjectThatIsStillBusyWithTheLastWriteIsNoConflict(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, 1)
	conn, user := b.Service("allocator"), b.User()
	require.NoError(t, jetStream(t, b).DeleteStream(t.Context(), events.LedgerStream))
	const busy, rival, stored = `{"error":{"code":400,"err_code":10164}}`, `{"error":{"code":400,"err_code":10071}}`, `{"stream":"S","seq":8}`
	answers := []string{busy, busy, stored, busy, rival}
	_, err := user.Subscribe(events.LedgerSubject("demo"), func(msg *nats.Msg) {
		_ = msg.Respond([]byte(answers[0]))
		answers = answers[1:]
	})
	require.NoError(t, errors.Join(err, user.Flush()))

	sequence, err := conn.Append(t.Context(), message(events.LedgerSubject("demo"), ""), 7)
	require.NoError(t, err)
	require.EqualValues(t, 8, sequence)
	_, err = conn.Append(t.Context(), message(events.LedgerSubject("demo"), ""), 8)
	require.ErrorIs(t, err, bus.ErrConflict)
}
