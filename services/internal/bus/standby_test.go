package bus_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/bus/bustest"
)

// tally counts the calls that a standby makes while it waits.
type tally struct {
	bus.Store
	reads, questions int
}

func (t *tally) Last(ctx context.Context, subject string) (bus.Stored, error) {
	t.reads++
	return t.Store.Last(ctx, subject)
}

func (t *tally) Ask(ctx context.Context, msg *nats.Msg) (*nats.Msg, error) {
	t.questions++
	return t.Store.Ask(ctx, msg)
}

func TestAStandbyWatchesTheHolderAndNotEachClaim(t *testing.T) {
	t.Parallel()
	const keys = 50
	b, clock := bustest.Start(t, 1), clocktesting.NewFakeClock(time.Now())
	conn, calls := b.Service("planner"), &tally{Store: b.Service("planner")}
	holder, standby := bus.NewClaims(conn, "planner"), bus.NewStandby(bus.NewClaims(calls, "planner"), clock)
	background(t, func(ctx context.Context) { assert.NoError(t, conn.Respond(ctx, holder.Responder())) })
	eventually(t, func() bool {
		_, err := calls.Ask(t.Context(), message(holder.Responder().Subject, ""))
		return err == nil
	}, "the holder answers")
	held := func(hold func(context.Context, string) (bool, error)) (count int) {
		for key := range keys {
			mine, err := hold(t.Context(), fmt.Sprint("work-", key))
			require.NoError(t, err)
			if mine {
				count++
			}
		}
		return count
	}
	require.Equal(t, keys, held(holder.Hold))
	require.Zero(t, held(standby.Hold))

	calls.reads, calls.questions = 0, 0
	clock.Step(time.Second)
	require.Zero(t, held(standby.Hold))
	require.Equal(t, [2]int{1, 1}, [2]int{calls.reads, calls.questions})

	require.NoError(t, holder.Release(t.Context(), "work-7"))
	require.Zero(t, held(standby.Hold))
	clock.Step(time.Minute)
	require.Equal(t, 1, held(standby.Hold), "a claim that was released is found in the end")

	conn.Close()
	clock.Step(time.Second)
	eventually(t, func() bool { return held(standby.Hold) == keys }, "it takes over, long before it would read the claims again")
}
