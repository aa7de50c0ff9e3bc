package bus

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/internal/envelope"
)

// maxDeadBody keeps a letter, in which the body is base64, well under NATS's payload limit.
const maxDeadBody = 256 << 10

// Unusable is the error for a message that no retry will help.
type Unusable struct{ Cause error }

func (u Unusable) Error() string { return u.Cause.Error() }
func (u Unusable) Unwrap() error { return u.Cause }

// bury stores a dead letter. Its id comes from the message's place in its stream,
// so a redelivery, or another replica that trips over it too, adds no second one.
func (c *Conn) bury(ctx context.Context, msg *nats.Msg, meta *jetstream.MsgMetadata, cause error) error {
	id := fmt.Sprintf("%s.%s.%d.%d", c.service, meta.Stream, meta.Sequence.Stream, meta.Timestamp.UnixNano())
	letter, err := envelope.Seal(events.DeadSubject(c.service),
		envelope.Envelope{ID: id, Source: "handover/" + c.service, Type: events.DeadLetterType, Time: time.Now()},
		events.DeadLetter{
			Service: c.service, Cause: cause.Error(),
			Subject: msg.Subject, Header: msg.Header, Body: msg.Data[:min(len(msg.Data), maxDeadBody)],
		})
	if err != nil {
		return err
	}
	if _, err := c.publish(ctx, letter, jetstream.WithMsgID(id)); err != nil {
		return err
	}
	c.metrics.deadLetters.Inc()
	c.log.Warn().Str("subject", msg.Subject).AnErr("cause", cause).Msg("sent a message to the dead letters")
	return nil
}
