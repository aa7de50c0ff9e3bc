package bus

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"
)

const (
	// heardFor is how long one answer of a replica counts for all of its claims.
	heardFor = 250 * time.Millisecond
	// missedFor is the same for its silence, which takes far longer to hear again.
	missedFor = time.Second
	// KnownFor is the least time for which a claim is not read again while its holder lives. A holder that
	// released it takes it back when there is work, so this matters only if its mirrors are stuck.
	KnownFor = 20 * time.Second
)

// Standby is [Claims] for a replica that waits on many at once. It watches their few holders, and not each claim.
type Standby struct {
	claims *Claims
	// holders has the rival that holds each claim, and answers whether a rival has just answered.
	holders, answers *cache.Expiring
	asking           singleflight.Group
	rivals           sync.Map // of the holders that were found, until they are missed
}

// NewStandby returns a standby that knows no holder yet.
func NewStandby(claims *Claims, clock clock.Clock) *Standby {
	return &Standby{claims: claims, holders: cache.NewExpiringWithClock(clock), answers: cache.NewExpiringWithClock(clock)}
}

// Hold is [Claims.Hold], but its no can be a moment old. A yes is always read from the bus.
// It fails with [ErrConflict] if another was quicker to take the claim, as it has yet to learn whom to watch.
func (s *Standby) Hold(ctx context.Context, name string) (bool, error) {
	if rival, known := s.holders.Get(name); known {
		if alive, err := s.alive(ctx, rival.(string)); alive || err != nil {
			return false, err
		}
		s.holders.Delete(name)
	}
	mine, rival, err := s.claims.contest(ctx, name, s.alive)
	if rival != "" {
		s.holders.Set(name, rival, KnownFor)
	} else if !mine && err == nil {
		err = ErrConflict
	}
	return mine, err
}

// Release is [Claims.Release].
func (s *Standby) Release(ctx context.Context, name string) error { return s.claims.Release(ctx, name) }

// RollCall asks each rival that Hold has found, and reports whether one has gone, so that its claims are free.
func (s *Standby) RollCall(ctx context.Context) (gone bool) {
	var missed atomic.Bool
	var calling sync.WaitGroup
	for rival := range s.rivals.Range {
		calling.Go(func() {
			if alive, err := s.alive(ctx, rival.(string)); !alive && err == nil {
				s.rivals.Delete(rival)
				missed.Store(true)
			}
		})
	}
	calling.Wait()
	return missed.Load()
}

func (s *Standby) alive(ctx context.Context, rival string) (bool, error) {
	answer, known := s.answers.Get(rival)
	if !known {
		var err error
		if answer, err, _ = s.asking.Do(rival, func() (any, error) { return s.ask(ctx, rival) }); err != nil {
			return false, err
		}
	}
	if answer.(bool) {
		s.rivals.LoadOrStore(rival, true)
	}
	return answer.(bool), nil
}

func (s *Standby) ask(ctx context.Context, rival string) (bool, error) {
	alive, err := s.claims.alive(ctx, rival)
	if alive {
		s.answers.Set(rival, true, heardFor)
	} else if err == nil {
		s.answers.Set(rival, false, missedFor)
	}
	return alive, err
}
