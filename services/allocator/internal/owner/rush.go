package owner

import (
	"context"
	"sync"
	"time"
)

// rush tells background work to stand aside for a burst of callers, but never for lasting traffic.
type rush struct {
	// A rush ends when nobody has come for gap. Work stands aside for its first limit.
	gap, limit time.Duration

	mu          sync.Mutex
	began, last time.Time
}

// note says that callers have come.
func (r *rush) note(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.last) > r.gap {
		r.began = now
	}
	r.last = now
}

// remaining returns how long work is to wait before it asks again, or 0.
func (r *rush) remaining(now time.Time) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return max(0, min(r.last.Add(r.gap).Sub(now), r.began.Add(r.limit).Sub(now)))
}

// waitOut returns when remaining has nothing more to wait for, or ctx has ended.
func (o *owner) waitOut(ctx context.Context, remaining func(now time.Time) time.Duration) error {
	for {
		left := remaining(o.env.Clock.Now())
		if left == 0 {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(left):
		}
	}
}
