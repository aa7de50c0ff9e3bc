package bus

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"
)

const (
	// heardFor is how long one answer of a replica counts for all of its claims.
	heardFor = 250 * time.Millisecond
	// knownFor is how long a claim is not read again while its holder lives. A holder that
	// released it takes it back when there is work, so this matters only if its mirrors are stuck.
	knownFor = 20 * time.Second
)

// Standby is [Claims] for a replica that waits on many at once. It watches their few holders, and not each claim.
type Standby struct {
	*Claims
	// rivals has the holder of each claim, and heard those that have just answered.
	rivals, heard *cache.Expiring
}

// NewStandby returns a standby that knows no holder yet.
func NewStandby(claims *Claims, clock clock.Clock) *Standby {
	return &Standby{Claims: claims, rivals: cache.NewExpiringWithClock(clock), heard: cache.NewExpiringWithClock(clock)}
}

// Hold is [Claims.Hold], but its no can be a moment old. A yes is always read from the bus.
func (s *Standby) Hold(ctx context.Context, name string) (bool, error) {
	if rival, known := s.rivals.Get(name); known {
		if _, heard := s.heard.Get(rival); heard {
			return false, nil
		}
	}
	s.rivals.Delete(name)
	mine, rival, err := s.contest(ctx, name)
	if rival != "" {
		s.rivals.Set(name, rival, knownFor)
		s.heard.Set(rival, struct{}{}, heardFor)
	}
	return mine, err
}
