package simulation

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
)

const (
	ackWait  = 3 * time.Second
	nakDelay = 250 * time.Millisecond
)

// memoryBus stands in for JetStream. A stream is named by its subjects' second token, as in "progress".
type memoryBus struct {
	world     *world
	sequences map[string]uint64
	subjects  map[string][]bus.Stored
	requests  []*delivery
}

// delivery is a request that has not been acknowledged.
type delivery struct {
	msg *nats.Msg
	due time.Time
}

// newMemoryBus has the ledger count from the time of its creation, as the planner does.
func newMemoryBus(w *world) *memoryBus {
	return &memoryBus{world: w, sequences: map[string]uint64{"allocation": uint64(time.Now().UnixMicro())}, subjects: map[string][]bus.Stored{}}
}

func streamOf(subject string) string { return strings.SplitN(subject, ".", 3)[1] }

// matches is enough for filters whose wildcards all come last.
func matches(filter, subject string) bool {
	return strings.HasPrefix(subject, strings.TrimRight(filter, "*>.")+".") || filter == subject
}

func (b *memoryBus) store(msg *nats.Msg) uint64 {
	stream := streamOf(msg.Subject)
	b.sequences[stream]++
	stored := bus.Stored{Msg: msg, Sequence: b.sequences[stream]}
	b.subjects[msg.Subject] = append(b.subjects[msg.Subject], stored)
	for _, r := range b.world.replicas {
		for _, f := range r.feeds {
			f.receive(stored)
		}
	}
	if !strings.HasPrefix(msg.Subject, "handover.fact.heartbeat") {
		b.world.wrote()
	}
	switch stream {
	case "request":
		b.requests = append(b.requests, &delivery{msg: msg})
	case "allocation":
		b.world.games.read(msg, stored.Sequence)
	case "progress":
		if p, err := events.ReadProgress(msg); err != nil {
			b.world.fail(err)
		} else {
			b.world.recorded(p)
		}
	}
	return stored.Sequence
}

func (b *memoryBus) last(subject string) bus.Stored {
	if all := b.subjects[subject]; len(all) > 0 {
		return all[len(all)-1]
	}
	return bus.Stored{}
}

// latest returns the last message of each subject that matches, oldest first.
func (b *memoryBus) latest(filter string) []bus.Stored {
	var found []bus.Stored
	for subject := range maps.Keys(b.subjects) {
		if matches(filter, subject) {
			found = append(found, b.last(subject))
		}
	}
	slices.SortFunc(found, func(a, b bus.Stored) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return found
}

// wipe loses everything. The new streams count from 1 again, and readers take a moment to notice.
func (b *memoryBus) wipe() {
	*b = *newMemoryBus(b.world)
	for _, r := range b.world.replicas {
		for _, f := range r.feeds {
			f.backlog, f.cutOff = nil, true
			f.restartIn(time.Duration(200+b.world.pick(2000)) * time.Millisecond)
		}
	}
}

// offerRequest offers the oldest request, unless a replica has it and may still acknowledge it.
func (b *memoryBus) offerRequest(a *agenda, r *replica, inbox bus.Inbox) {
	if len(b.requests) == 0 || !matches(inbox.Filter, b.requests[0].msg.Subject) || !a.due(b.requests[0].due) {
		return
	}
	d := b.requests[0]
	a.add(func() {
		d.due = time.Now().Add(ackWait)
		r.spawn("inbox", d.msg.Subject, func(ctx context.Context) error {
			if burst := slices.Clone(b.requests); len(burst) > 1 && burst[0] == d && b.world.pick(2) == 0 && inbox.Together(ctx, messagesOf(burst)) == nil {
				b.requests = slices.DeleteFunc(b.requests, func(other *delivery) bool { return !r.crashed && slices.Contains(burst, other) })
				return nil
			}
			err := inbox.Handle(ctx, d.msg)
			switch {
			case r.crashed:
			case err == nil || errors.As(err, &bus.Unusable{}):
				b.requests = slices.DeleteFunc(b.requests, func(other *delivery) bool { return other == d })
			default:
				d.due = time.Now().Add(nakDelay)
			}
			return err
		}).resume()
	})
}

func messagesOf(deliveries []*delivery) (msgs []*nats.Msg) {
	for _, d := range deliveries {
		msgs = append(msgs, d.msg)
	}
	return msgs
}

// busClient is a service's [bus.Store].
type busClient struct{ *memoryBus }

func (c busClient) Publish(ctx context.Context, msg *nats.Msg) error {
	if b := backgroundOf(ctx); b != nil {
		return b.run(ctx, msg.Subject, func() error {
			c.store(msg)
			return nil
		})
	}
	return c.world.write(ctx, streamOf(msg.Subject), func() error {
		c.store(msg)
		return nil
	})
}

func (c busClient) Append(ctx context.Context, msg *nats.Msg, after uint64) (sequence uint64, err error) {
	err = c.world.write(ctx, streamOf(msg.Subject), func() error {
		if c.last(msg.Subject).Sequence != after {
			return bus.ErrConflict
		}
		sequence = c.store(msg)
		return nil
	})
	return sequence, err
}

func (c busClient) BeginAll(ctx context.Context, msgs []*nats.Msg) (first uint64, err error) {
	err = c.world.write(ctx, streamOf(msgs[0].Subject), func() error {
		begun := map[string]bool{}
		for _, msg := range msgs {
			if c.last(msg.Subject).Msg != nil || begun[msg.Subject] {
				return bus.ErrConflict
			}
			begun[msg.Subject] = true
		}
		for _, msg := range msgs {
			first = cmp.Or(first, c.store(msg))
		}
		return nil
	})
	return first, err
}

func (c busClient) Last(ctx context.Context, subject string) (last bus.Stored, err error) {
	err = c.world.read(ctx, func() error {
		last = c.last(subject)
		return nil
	})
	return last, err
}

func (c busClient) Next(ctx context.Context, subject string, after uint64) (next bus.Stored, err error) {
	err = c.world.read(ctx, func() error {
		if i := slices.IndexFunc(c.subjects[subject], func(s bus.Stored) bool { return s.Sequence > after }); i >= 0 {
			next = c.subjects[subject][i]
		}
		return nil
	})
	return next, err
}

// Ask hands the question to any replica that listens, even one that is paused.
func (c busClient) Ask(ctx context.Context, question *nats.Msg) (*nats.Msg, error) {
	var (
		answer  *nats.Msg
		failure error
	)
	err := c.world.read(ctx, func() error {
		var listeners []func()
		for _, r := range c.world.replicas {
			if !r.listens() {
				continue
			}
			for _, responder := range r.parts.Responders {
				if responder.Subject != question.Subject {
					continue
				}
				listeners = append(listeners, func() {
					r.spawn("question", question.Subject, func(ctx context.Context) error {
						if msg, err := responder.Answer(ctx, question); !r.crashed {
							answer, failure = msg, err
						}
						return failure
					})
				})
			}
		}
		if len(listeners) == 0 {
			return bus.ErrNoResponders
		}
		listeners[c.world.pick(len(listeners))]()
		return c.world.running.wait(ctx, func() bool { return answer == nil && failure == nil })
	})
	if err != nil {
		return nil, err
	}
	return answer, failure
}
