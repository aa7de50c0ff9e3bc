package owner

import (
	"math"
	"sync"
	"time"
)

// rounds holds work to a rate, and lets a backlog through a second's worth at a time. The API server, the watcher
// and NATS all spend less on writes that come together, and between two rounds callers have the bus to themselves.
type rounds struct {
	size   float64
	length time.Duration

	mu    sync.Mutex
	began time.Time
	left  float64
}

func newRounds(perSecond float64) *rounds {
	size := math.Ceil(min(perSecond, math.MaxInt32))
	return &rounds{size: size, length: time.Duration(min(size/perSecond, math.MaxInt32) * float64(time.Second))}
}

// take uses up a place in this round and returns 0, or else returns how long it is until the next.
func (r *rounds) take(now time.Time) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if wait := r.began.Add(r.length).Sub(now); wait <= 0 {
		r.began, r.left = now, r.size
	} else if r.left == 0 {
		return wait
	}
	r.left--
	return 0
}
