// Package record reads and writes operation records.
//
// A record is the events on an operation's progress subject. Each is appended by
// compare-and-set after the last one read, so two planners cannot both write a
// step, a cancellation cannot slip past a point of no return, and a record ends once.
package record

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
)

const maxMessage = 2000

// Record is an operation as it was read. It may have no events yet.
type Record struct {
	events.Operation
	// Order is the place of its first event among all records.
	Order uint64
	// Seen is when this process learned of its last event, by its own clock.
	Seen time.Time
	// FirstSeen is when it learned of the first. A planner that takes over starts afresh, so no deadline comes early.
	FirstSeen time.Time

	// last and lastData are the sequence and the body of its last event.
	last     uint64
	lastData []byte
	seen     []time.Time
}

// SeenAt is Seen for the event at an index.
func (r *Record) SeenAt(index int) time.Time {
	if index >= len(r.seen) {
		return r.Seen
	}
	return r.seen[index]
}

// Key returns the operation's key.
func (r *Record) Key() bus.Key { return bus.Key{Namespace: r.Namespace, Name: r.ID} }

// Exists reports whether the record has begun.
func (r *Record) Exists() bool { return len(r.Events) > 0 }

// Unfinished reports whether the record has begun, and not ended.
func (r *Record) Unfinished() bool { return r.Exists() && !r.Ended() }

func (r *Record) clone() *Record {
	twin := *r
	// Clipped, so that appending to one copy never writes into another.
	twin.Events, twin.Children, twin.seen = slices.Clip(r.Events), slices.Clip(r.Children), slices.Clip(r.seen)
	return &twin
}

// Accept begins the record of a request. It fails with [bus.ErrConflict] if the id is in use.
// A parent is the id of the operation that starts this one, or "".
func (s *Store) Accept(ctx context.Context, request events.Request, parent, note string) error {
	r, p := acceptance(request, parent, note)
	return s.Append(ctx, r, p)
}

func acceptance(request events.Request, parent, note string) (*Record, events.Progress) {
	r := &Record{Operation: events.Operation{
		Namespace: request.Namespace, ID: request.ID, Verb: request.Verb, Target: request.Target, Parent: parent,
	}}
	message := request.String()
	if note != "" {
		message += ", " + note
	}
	return r, events.Progress{Kind: events.Accepted, Message: message, Request: &request}
}

// Append adds an event to a record, and fills in what all its events share.
// It fails with [bus.ErrConflict] if the record has grown since it was read.
func (s *Store) Append(ctx context.Context, r *Record, p events.Progress) error {
	if r.Ended() {
		return errors.New("operation " + r.ID + " has ended")
	}
	msg, err := s.seal(ctx, r, &p)
	if err != nil {
		return err
	}
	if !r.Exists() && p.Kind == events.Rejected && s.IsCrowding(r.Namespace) {
		bus.Expiring(msg) // Or the refusals would fill the stream in their turn.
	}
	sequence, err := s.bus.Append(ctx, msg, r.last)
	if err != nil {
		return err
	}
	s.appended(ctx, r, p, bus.Stored{Msg: msg, Sequence: sequence})
	return nil
}

// seal completes the record's next event, and returns its message.
func (s *Store) seal(ctx context.Context, r *Record, p *events.Progress) (*nats.Msg, error) {
	p.Format, p.Number, p.Time = events.RecordFormat, len(r.Events)+1, s.clock.Now().UTC()
	p.Namespace, p.Operation, p.Verb, p.Target, p.Parent = r.Namespace, r.ID, r.Verb, r.Target, r.Parent
	p.Message = kube.Shorten(p.Message, maxMessage)
	p.TraceParent = r.traceParent(ctx)
	return p.Encode()
}

func (s *Store) appended(ctx context.Context, r *Record, p events.Progress, stored bus.Stored) {
	s.fold(r, p, stored)
	s.remember(r)

	zerolog.Ctx(ctx).Info().Stringer("operation", r.Key()).Str("kind", string(p.Kind)).Str("traceparent", p.TraceParent).Msg(p.Message)
	r.traceLatest(ctx)
	if p.Kind.Ends() {
		s.metrics.count(r)
	}
}
