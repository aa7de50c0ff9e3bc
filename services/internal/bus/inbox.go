package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// ackWait is how long the death of a replica holds up the inbox.
	ackWait       = 3 * time.Second
	pullWait      = 2 * time.Second
	maxRetryDelay = 5 * time.Second
)

// Inbox is a durable queue that a service's replicas share. A namespace's messages are handled one at
// a time and in order, so that the last of two wishes is also served last. Namespaces take turns.
type Inbox struct {
	// Filter ends in ">", whose first token is the namespace.
	Filter string
	// Pace bounds what one replica handles of one namespace. The rest waits in the stream.
	Pace Pace
	// Handle must be safe to repeat. An [Unusable] error sends the message to the
	// dead letters; after any other it is tried again, for as long as it takes.
	Handle func(context.Context, *nats.Msg) error
	// Together, if set, is offered the messages of a burst, oldest first. It must handle all of them or none,
	// and be safe to repeat. After an error they go to Handle.
	Together func(context.Context, []*nats.Msg) error
}

// Consume works through the inbox until ctx ends.
func (c *Conn) Consume(ctx context.Context, inbox Inbox) {
	queue := newLanes(c, inbox)
	for ok := true; ok; ok = pause(ctx, retryDelay) {
		if err := c.consume(ctx, queue); ctx.Err() == nil {
			c.log.Debug().Err(err).Str("filter", inbox.Filter).Msg("the inbox was interrupted")
		}
	}
}

// Open reports why a message sent to the inbox would not be kept, if it would not.
func (c *Conn) Open(ctx context.Context, inbox Inbox) error {
	name := streamOf(inbox.Filter)
	if _, err := call(ctx, c, name, func(ctx context.Context) (jetstream.Stream, error) { return c.js.Stream(ctx, name) }); err != nil {
		return fmt.Errorf("cannot take %s yet: %w", inbox.Filter, err)
	}
	return nil
}

func (c *Conn) consume(ctx context.Context, inbox *lanes) error {
	stream := streamOf(inbox.Filter)
	consumer, err := call(ctx, c, stream, func(ctx context.Context) (jetstream.Consumer, error) {
		return c.js.CreateOrUpdateConsumer(ctx, stream, jetstream.ConsumerConfig{
			Durable: c.service, FilterSubject: inbox.Filter, AckWait: ackWait, MaxAckPending: 1,
		})
	})
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		msg, err := pull(ctx, consumer)
		if err != nil {
			return err
		}
		if msg != nil {
			c.deliver(ctx, inbox, msg)
			continue
		}
		info, err := call(ctx, c, stream, consumer.Info)
		if err != nil {
			return err // A lost consumer can look like an idle one.
		}
		c.metrics.lag.WithLabelValues(inbox.Filter).Set(float64(info.NumPending) + float64(info.NumAckPending))
	}
	return ctx.Err()
}

func pull(ctx context.Context, consumer jetstream.Consumer) (jetstream.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, pullWait)
	defer cancel()
	msg, err := consumer.Next(jetstream.FetchContext(ctx))
	if errors.Is(err, nats.ErrTimeout) || errors.Is(err, context.DeadlineExceeded) {
		return nil, nil
	}
	return msg, err
}

func (c *Conn) deliver(ctx context.Context, inbox *lanes, delivery jetstream.Msg) {
	msg := &nats.Msg{Subject: delivery.Subject(), Header: delivery.Headers(), Data: delivery.Data()}
	meta, err := delivery.Metadata()
	if err != nil {
		c.log.Error().Err(err).Msg("a delivery has no metadata")
		return
	}
	lag := c.metrics.lag.WithLabelValues(inbox.Filter)
	lag.Set(float64(meta.NumPending + 1))
	err = inbox.serve(ctx, msg, meta, func() { _ = delivery.InProgress() })
	// If the acknowledgement is lost, the message comes again, which is safe.
	if err == nil {
		_ = delivery.Ack()
		lag.Dec()
		return
	}
	c.log.Warn().Err(err).Str("subject", msg.Subject).Uint64("attempt", meta.NumDelivered).Msg("will try a message again")
	_ = delivery.NakWithDelay(min(time.Duration(meta.NumDelivered)*retryDelay, maxRetryDelay))
}
