package bus

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/handover-dev/handover/internal/tail"
)

// Feed receives the last message of each subject, and then every later one.
// After an interruption it is fed again from the start. Its methods are called one at a time.
type Feed interface {
	Filter() string
	// Start begins a pass.
	Start()
	// Apply takes a message. One that it cannot read goes to the dead letters.
	Apply(Stored) error
	// CaughtUp says that the pass has reached the present.
	CaughtUp()
}

// Mirror feeds f until ctx ends, and tells current whenever it catches up (nil) or falls behind (the cause).
func (c *Conn) Mirror(ctx context.Context, f Feed, current func(error)) {
	lag := c.metrics.lag.WithLabelValues(f.Filter())
	reader := tail.Reader{
		Stream: streamOf(f.Filter()), Filter: f.Filter(), LatestOnly: true,
		Start: func() {
			lag.Set(0) // The stream may be a new and empty one.
			f.Start()
		},
		Message: func(msg *nats.Msg, meta *jetstream.MsgMetadata) bool {
			lag.Set(float64(meta.NumPending))
			if cause := f.Apply(Stored{Msg: msg, Sequence: meta.Sequence.Stream}); cause != nil {
				if err := c.bury(ctx, msg, meta, cause); err != nil {
					c.log.Error().Err(err).Msg("cannot store a dead letter")
				}
			}
			return true
		},
		CaughtUp: func() bool {
			f.CaughtUp()
			current(nil)
			return true
		},
		Interrupted: func(cause error) bool {
			current(cause)
			return true
		},
	}
	// Even a denial may pass: permissions are reloaded while servers run.
	for ok := true; ok; ok = pause(ctx, callTimeout) {
		current(reader.Run(ctx, c.js))
	}
}
