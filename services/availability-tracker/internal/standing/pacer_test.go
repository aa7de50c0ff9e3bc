package standing

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/handover-dev/handover/services/internal/bus"
)

func TestBudgetsThatAllChangeTakeTurns(t *testing.T) {
	p, now := newPacer(), time.Unix(1, 0)
	for i := range writesAtOnce {
		key := bus.Key{Name: strconv.Itoa(i)}
		require.Zero(t, p.rest(key, now, false))
		require.Equal(t, soonest, p.untilTurn(key, now))
		p.wrote(key, now)
		require.Equal(t, pace, p.rest(key, now, true))
	}

	const gap = time.Second / writesPerSecond
	first, second := bus.Key{Name: "first"}, bus.Key{Name: "second"}
	require.Equal(t, gap, p.untilTurn(first, now))
	require.Equal(t, 2*gap, p.untilTurn(second, now))

	now = now.Add(gap)
	require.Equal(t, gap, p.rest(second, now, false))
	require.Zero(t, p.rest(second, now, true))
	require.Equal(t, gap, p.untilTurn(second, now), "asking again does not lose the turn")
	require.Zero(t, p.untilTurn(first, now))
	p.wrote(first, now)
	require.Equal(t, 2*gap, p.untilTurn(first, now), "its next turn is after the other's")
}
