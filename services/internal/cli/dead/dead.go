// Package dead reads and removes dead letters, and recovers the requests in them.
package dead

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/internal/denial"
	"github.com/handover-dev/handover/internal/tail"
)

const callTimeout = 10 * time.Second

// ErrNotFound means that no dead letter has the number.
var ErrNotFound = errors.New("no such dead letter")

// Letter is a dead letter with its place in the stream.
type Letter struct {
	Number uint64    `json:"number"`
	Time   time.Time `json:"time"`
	events.DeadLetter
}

// letterOf takes the service from the subject, which is what permissions guard.
func letterOf(msg *nats.Msg, number uint64, stored time.Time) Letter {
	content, err := events.ReadDeadLetter(msg)
	if err != nil {
		content = events.DeadLetter{Cause: "this is no dead letter that can be read: " + err.Error(), Subject: msg.Subject, Header: msg.Header, Body: msg.Data}
	}
	content.Service = msg.Subject[len(events.DeadSubject("")):]
	return Letter{Number: number, Time: stored, DeadLetter: content}
}

// Box is the stream of dead letters.
type Box struct {
	js     jetstream.JetStream
	stream jetstream.Stream
}

// Open finds the stream.
func Open(ctx context.Context, conn *nats.Conn) (*Box, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	b := &Box{js: js}
	err = b.call(ctx, func(ctx context.Context) (err error) {
		b.stream, err = js.Stream(ctx, events.DeadStream)
		return err
	})
	if err != nil && !errors.Is(err, events.ErrDenied) {
		err = fmt.Errorf("%w (%w)", events.ErrUnavailable, err)
	}
	return b, err
}

// List returns every letter, oldest first.
func (b *Box) List(ctx context.Context) ([]Letter, error) {
	var letters []Letter
	err := tail.Reader{
		Stream: events.DeadStream, Filter: events.DeadSubject(events.Any),
		Message: func(msg *nats.Msg, meta *jetstream.MsgMetadata) bool {
			letters = append(letters, letterOf(msg, meta.Sequence.Stream, meta.Timestamp))
			return true
		},
		CaughtUp:    func() bool { return false },
		Interrupted: func(error) bool { return false },
	}.Run(ctx, b.js)
	return letters, err
}

// Get returns one letter, or [ErrNotFound].
func (b *Box) Get(ctx context.Context, number uint64) (letter Letter, err error) {
	err = b.call(ctx, func(ctx context.Context) error {
		raw, err := b.stream.GetMsg(ctx, number)
		if err == nil {
			letter = letterOf(&nats.Msg{Subject: raw.Subject, Header: raw.Header, Data: raw.Data}, number, raw.Time)
		}
		return err
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		err = fmt.Errorf("%w: %d", ErrNotFound, number)
	}
	return letter, err
}

// Discard removes one letter.
func (b *Box) Discard(ctx context.Context, number uint64) error {
	return b.call(ctx, func(ctx context.Context) error { return b.stream.DeleteMsg(ctx, number) })
}

// DiscardAll removes the letters that there were when the box was opened, and returns their count.
func (b *Box) DiscardAll(ctx context.Context) (uint64, error) {
	state := b.stream.CachedInfo().State
	if state.Msgs == 0 {
		return 0, nil
	}
	return state.Msgs, b.call(ctx, func(ctx context.Context) error {
		return b.stream.Purge(ctx, jetstream.WithPurgeSequence(state.LastSeq+1))
	})
}

func (b *Box) call(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := denial.Watch(ctx, b.js.Conn(), events.DeadStream, func(ctx context.Context) (struct{}, error) { return struct{}{}, do(ctx) })
	return err
}
