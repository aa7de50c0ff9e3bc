// Package bus is the services' side of NATS JetStream: the streams, fenced
// writes, mirrors, durable inboxes, questions, claims and dead letters.
//
// It promises at-least-once delivery and nothing about timing. What makes a
// repeat harmless is [Store.Append]: of all who write after the same message, one wins.
package bus

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/synadia-io/orbit.go/jetstreamext"
	"k8s.io/apimachinery/pkg/types"

	"github.com/handover-dev/handover/events"
)

var (
	// ErrConflict means that someone else wrote to the subject first. Read it again.
	ErrConflict = errors.New("the subject has changed since it was read")
	// ErrNoResponders means that nobody listens for a question.
	ErrNoResponders = nats.ErrNoResponders
)

// Stored is a message in a stream. The zero value stands for none.
type Stored struct {
	Msg      *nats.Msg
	Sequence uint64
}

// InBatch reports whether the message was stored by [Store.BeginAll].
func (s Stored) InBatch() bool { return s.Msg.Header.Get(jetstreamext.BatchIDHeader) != "" }

// Store is what decision loops need of the bus. After any error but ErrConflict, a write may still have happened.
type Store interface {
	// Publish stores a message.
	Publish(ctx context.Context, msg *nats.Msg) error
	// Append stores a message if the last one on its subject has the given sequence (0 for none), and returns its own.
	Append(ctx context.Context, msg *nats.Msg, after uint64) (uint64, error)
	// BeginAll stores the first message of several subjects of one stream, and returns the first one's sequence. The
	// others' follow it. It stores all or none, and none if any of the subjects has a message.
	BeginAll(ctx context.Context, msgs []*nats.Msg) (uint64, error)
	// Last reads a subject's last message from the stream's leader.
	Last(ctx context.Context, subject string) (Stored, error)
	// Next reads a subject's first message after the given sequence from the stream's leader.
	Next(ctx context.Context, subject string, after uint64) (Stored, error)
	// Ask puts a question that is not stored, and waits for the answer until ctx ends.
	Ask(ctx context.Context, question *nats.Msg) (*nats.Msg, error)
}

// Key names an object or an operation. That of a cluster-wide object has no namespace.
type Key = types.NamespacedName

// Tokens returns an object's key as two subject tokens. Object names
// have dots but never underscores, so [KeyOf] can reverse it.
func Tokens(key Key) string {
	return cmp.Or(key.Namespace, events.ClusterScope) + "." + strings.ReplaceAll(key.Name, ".", "_")
}

// KeyOf returns the object that the last two tokens of a subject name.
func KeyOf(subject string) Key {
	tokens := strings.Split("."+subject, ".")
	return Key{Namespace: strings.TrimPrefix(tokens[len(tokens)-2], events.ClusterScope), Name: strings.ReplaceAll(tokens[len(tokens)-1], "_", ".")}
}

// tombstoneLife need only outlast the readers that are behind: one that starts over sweeps what it no longer finds.
const tombstoneLife = time.Hour

// Expiring marks a message as the last that its subject needs, so that the subject goes away in time.
func Expiring(msg *nats.Msg) *nats.Msg {
	msg.Header.Set("Nats-TTL", tombstoneLife.String())
	return msg
}
