package owner

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/utils/clock"

	"github.com/handover-dev/handover/services/allocator/internal/pool"
)

var caller = job{decide: func(*pool.Pool) {}, answers: true}

func emptyBatch() *batch { return &batch{pool: &pool.Pool{}, clock: clock.RealClock{}} }

// Agones' issue 2586: a caller who comes alone meets no timer.
func TestABatchWaitsOnlyAfterACrowd(t *testing.T) {
	t.Parallel()
	require.Zero(t, (&batch{callers: queueBatch - 1}).expectedNext(100))
	require.Equal(t, 60, (&batch{callers: 60}).expectedNext(40))
}

func TestABatchTakesAllWhoWaitAndThenThoseWhomItExpects(t *testing.T) {
	t.Parallel()
	b, waiting := emptyBatch(), make(chan job, maxBatch+1)
	for range cap(waiting) {
		waiting <- caller
	}
	b.fill(waiting, 0, nil)
	require.Equal(t, maxBatch, b.callers)

	b, coming := emptyBatch(), make(chan job)
	go func() {
		for _, j := range []job{caller, {decide: caller.decide}, caller} {
			coming <- j
		}
	}()
	b.fill(coming, 2, nil)
	require.Len(t, b.jobs, 3, "a worker's news is no caller")
}

func TestABatchGivesUpOnCallersWhoDoNotCome(t *testing.T) {
	t.Parallel()
	b, jobs, limit := emptyBatch(), make(chan job, 1), make(chan time.Time, 1)
	jobs <- caller
	limit <- time.Now()
	b.fill(jobs, 100, limit)
	require.Equal(t, 1, b.callers)
}

func TestACrowdIsFollowedAtOnce(t *testing.T) {
	t.Parallel()
	now, never := time.Now(), time.Time{}
	require.Equal(t, now, (&batch{callers: queueBatch}).successorDue(never, now))
	require.Equal(t, now, (&batch{callers: queueBatch}).successorDue(now.Add(time.Second), now))
	require.Equal(t, never, (&batch{callers: 1}).successorDue(never, now))

	tail := &batch{callers: 1, afterCrowd: true}
	require.Equal(t, now.Add(fillLimit), tail.successorDue(never, now), "or the crowd's sidecars would never be told")
	require.Equal(t, now.Add(fillLimit), tail.successorDue(now.Add(time.Second), now))
	require.Equal(t, now, tail.successorDue(now, now))
	require.Equal(t, never, (&batch{afterCrowd: true}).successorDue(never, now))
}
