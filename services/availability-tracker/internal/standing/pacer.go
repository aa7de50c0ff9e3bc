package standing

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/handover-dev/handover/services/internal/bus"
)

const (
	// pace is the shortest time between two writes of a budget's status, however fast its pods change.
	pace = 250 * time.Millisecond
	// Writes of new counts share these. No decision reads them, so they must not crowd out the pods' conditions.
	writesPerSecond = 4
	writesAtOnce    = 20
	// soonest lets a pod's going and its replacement's coming share one.
	soonest = 50 * time.Millisecond
	// lookInterval is how often a budget that waits for its turn is looked at, in case more than its counts has changed.
	lookInterval = 5 * time.Second
)

// pacer spaces the writes of the budgets' status.
type pacer struct {
	mu      sync.Mutex
	limiter *rate.Limiter
	// rested has the time from which each budget may be looked at again, and turns the time booked for its next write.
	rested, turns map[bus.Key]time.Time
}

func newPacer() *pacer {
	return &pacer{limiter: rate.NewLimiter(writesPerSecond, writesAtOnce), rested: map[bus.Key]time.Time{}, turns: map[bus.Key]time.Time{}}
}

// rest returns how long it is too early to look at a budget again. What is urgent does not wait for a turn.
func (p *pacer) rest(key bus.Key, now time.Time, urgent bool) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, booked := p.turns[key]; booked && urgent {
		return 0
	}
	return max(0, p.rested[key].Sub(now))
}

// untilTurn books a budget's turn, unless it has one, and returns the time until then.
func (p *pacer) untilTurn(key bus.Key, now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, booked := p.turns[key]; !booked {
		p.turns[key] = now.Add(max(soonest, p.limiter.ReserveN(now, 1).DelayFrom(now)))
	}
	wait := max(0, p.turns[key].Sub(now))
	p.rested[key] = now.Add(min(wait, lookInterval))
	return wait
}

func (p *pacer) wrote(key bus.Key, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rested[key] = now.Add(pace)
	delete(p.turns, key)
}

func (p *pacer) forget(key bus.Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.rested, key)
	delete(p.turns, key)
}
