package owner

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestABacklogIsLetThroughInRoundsAtItsRate(t *testing.T) {
	for rate, want := range map[float64]struct {
		size   int
		length time.Duration
	}{50: {50, time.Second}, 2.5: {3, 1200 * time.Millisecond}, 0.25: {1, 4 * time.Second}} {
		r, now := newRounds(rate), time.Unix(0, 0)
		for range 3 {
			for range want.size {
				require.Zero(t, r.take(now))
			}
			require.Equal(t, want.length, r.take(now))
			require.Equal(t, time.Millisecond, r.take(now.Add(want.length-time.Millisecond)))
			now = now.Add(want.length)
		}
	}
}

func TestWorkUnderTheRateNeverWaits(t *testing.T) {
	r := newRounds(50)
	for i := range 500 {
		require.Zero(t, r.take(time.Unix(0, 0).Add(time.Duration(i)*21*time.Millisecond)))
	}
}
