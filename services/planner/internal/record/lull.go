package record

import (
	"sync"
	"time"
)

// When a burst of requests begins, operations pause so that its acceptance does not queue behind their first steps.
const (
	lullLength = 100 * time.Millisecond
	lullEvery  = time.Second
)

type lull struct {
	mu    sync.Mutex
	began time.Time
}

func (l *lull) begin(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.began) >= lullEvery {
		l.began = now
	}
}

// Lull returns how much longer operations should pause for a burst that any planner is accepting.
func (s *Store) Lull() time.Duration {
	s.lull.mu.Lock()
	defer s.lull.mu.Unlock()
	return max(0, s.lull.began.Add(lullLength).Sub(s.clock.Now()))
}
