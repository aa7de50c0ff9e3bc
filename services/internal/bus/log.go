package bus

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/handover-dev/handover/internal/tail"
)

// Follow gives apply every message that matches filter, in order, until ctx ends. After an
// interruption it starts over. What apply cannot read goes to the dead letters.
func (c *Conn) Follow(ctx context.Context, filter string, apply func(Stored) error) {
	lag := c.metrics.lag.WithLabelValues(filter)
	reader := tail.Reader{
		Stream: streamOf(filter), Filter: filter,
		Start: func() { lag.Set(0) },
		Message: func(msg *nats.Msg, meta *jetstream.MsgMetadata) bool {
			lag.Set(float64(meta.NumPending))
			if cause := apply(Stored{Msg: msg, Sequence: meta.Sequence.Stream}); cause != nil {
				if err := c.bury(ctx, msg, meta, cause); err != nil {
					c.log.Error().Err(err).Msg("cannot store a dead letter")
				}
			}
			return true
		},
	}
	for ok := true; ok; ok = pause(ctx, callTimeout) {
		if err := reader.Run(ctx, c.js); ctx.Err() == nil {
			c.log.Warn().Err(err).Str("filter", filter).Msg("cannot follow a stream")
		}
	}
}

// Trim removes the messages of a subject that come before the given sequence.
func (c *Conn) Trim(ctx context.Context, subject string, before uint64) error {
	name := streamOf(subject)
	_, err := call(ctx, c, name, func(ctx context.Context) (struct{}, error) {
		stream, err := c.handle(ctx, name)
		// To NATS, a sequence of 0 or 1 is no limit.
		if err == nil && before > 1 {
			err = stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(before))
		}
		return struct{}{}, err
	})
	if err != nil {
		return fmt.Errorf("trimming %s: %w", subject, err)
	}
	return nil
}
