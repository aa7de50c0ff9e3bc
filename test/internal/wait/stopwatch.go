package wait

import (
	"context"
	"sync"
	"time"
)

const samplePace = 250 * time.Millisecond

// Stopwatch samples a condition until stop is called, which returns for how long it held.
// Only the time between two samples that both found it counts, since a sample that asks several servers is no snapshot.
func Stopwatch(ctx context.Context, holds func(context.Context) bool) (stop func() time.Duration) {
	ctx, cancel := context.WithCancel(ctx)
	var total time.Duration
	var sampling sync.WaitGroup
	sampling.Go(func() {
		ticker := time.NewTicker(samplePace)
		defer ticker.Stop()
		for since := (time.Time{}); ctx.Err() == nil; <-ticker.C {
			if !holds(ctx) || ctx.Err() != nil {
				since = time.Time{}
				continue
			}
			now := time.Now()
			if !since.IsZero() {
				total += now.Sub(since)
			}
			since = now
		}
	})
	return func() time.Duration {
		cancel()
		sampling.Wait()
		return total
	}
}
