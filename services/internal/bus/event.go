package bus

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/handover-dev/handover/internal/envelope"
)

// Event ties a private CloudEvents type to the Go type of its data.
type Event[T any] struct {
	Type string
	// Source is the service that sends it.
	Source string
}

// Seal returns the message for data, in the trace of ctx.
func (e Event[T]) Seal(ctx context.Context, subject string, data T) (*nats.Msg, error) {
	return envelope.Seal(subject, envelope.Envelope{
		ID: rand.Text(), Source: "handover/" + e.Source, Type: e.Type, Time: time.Now(), TraceParent: envelope.TraceParent(ctx),
	}, data)
}

// Open reads a message, ignoring fields that it does not know.
func (e Event[T]) Open(msg *nats.Msg) (T, error) {
	if data, _, ok := envelope.OpenQuickly[*T](msg, e.Type); ok && data != nil {
		return *data, nil
	}
	data, _, err := envelope.OpenAs[T](msg, e.Type)
	return data, err
}

// Last reads the subject's last event from the stream's leader. With none, the sequence is 0.
// An event that cannot be read counts as the zero value, so that it can be written over.
func (e Event[T]) Last(ctx context.Context, store Store, subject string) (data T, sequence uint64, err error) {
	last, err := store.Last(ctx, subject)
	if err != nil || last.Msg == nil {
		return data, 0, err
	}
	data, _ = e.Open(last.Msg)
	return data, last.Sequence, nil
}
