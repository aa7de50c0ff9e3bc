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
	require.False(t, standby.RollCall(t.Context()))
	require.Equal(t, [2]int{0, 1}, [2]int{calls.reads, calls.questions})

	require.NoError(t, holder.Release(t.Context(), "work-7"))
	require.Zero(t, held(standby.Hold))
	clock.Step(time.Minute)
	require.Equal(t, 1, held(standby.Hold), "a claim that was released is found in the end")

	conn.Close()
	eventually(t, func() bool {
		clock.Step(250 * time.Millisecond)
		return standby.RollCall(t.Context())
	}, "the holder is missed")
	calls.questions = 0
	require.Equal(t, keys, held(standby.Hold))
	require.False(t, standby.RollCall(t.Context()), "it is missed once")
	require.Zero(t, calls.questions, "a holder that hangs would take seconds over each")
}

// overtaken has a rival take each claim just after it is read.
type overtaken struct {
	bus.Store
	meanwhile func()
}

func (o overtaken) Last(ctx context.Context, subject string) (bus.Stored, error) {
	defer o.meanwhile()
	return o.Store.Last(ctx, subject)
}

func TestAStandbyThatLosesARaceMustLookAgain(t *testing.T) {
	t.Parallel()
	conn := bustest.Start(t, 1).Service("planner")
	quicker := bus.NewClaims(conn, "planner")
	slower := bus.NewClaims(overtaken{conn, func() {
		mine, err := quicker.Hold(t.Context(), "work")
		require.NoError(t, err)
		require.True(t, mine)
	}}, "planner")

	_, err := bus.NewStandby(slower, clocktesting.NewFakeClock(time.Now())).Hold(t.Context(), "work")
	require.ErrorIs(t, err, bus.ErrConflict, "or it would wait on a holder whom it does not watch")
}
