package events

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/handover-dev/handover/internal/denial"
)

const (
	// attemptTimeout is how soon a request that a dying allocator swallowed is sent again.
	attemptTimeout = time.Second
	attemptPause   = 50 * time.Millisecond
)

// Allocate asks for a game server. Until ctx ends, or for [DefaultAllocationTimeout] if that has no deadline, it
// asks again under the same id whenever the outcome is unknown, so a failover neither fails it nor leaks a seat.
//
// The error is [Allocation.Err], or [ErrDenied]. The result always has the id: after [ErrNoAnswer], use it to ask again.
func (c *Client) Allocate(ctx context.Context, r AllocationRequest) (Allocation, error) {
	if r.ID == "" {
		r.ID = NewAllocationID()
	}
	// Most calls take one attempt, and a context for the whole would be a tenth of their cost.
	deadline, bounded := ctx.Deadline()
	if !bounded {
		deadline = time.Now().Add(DefaultAllocationTimeout)
	}
	unknown := Allocation{ID: r.ID, Outcome: OutcomeUnavailable, Message: "no answer came in time"}
	for ctx.Err() == nil && (bounded || time.Now().Before(deadline)) {
		answer, err := c.attempt(ctx, r, time.Until(deadline))
		switch {
		case errors.Is(err, nats.ErrNoResponders):
			unknown.Message = fmt.Sprintf("nobody serves namespace %s: check that it has a Fleet, and that the allocator runs", r.Namespace)
		case errors.Is(err, ErrDenied), errors.Is(err, nats.ErrConnectionClosed):
			return unknown, err
		case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
			continue
		case err != nil:
			unknown.Message = err.Error()
		case answer.Outcome == OutcomeUnavailable:
			unknown.Message = answer.Message
		case answer.Outcome != OutcomeExpired || r.TimeoutMillis != 0:
			return answer, answer.Err()
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(attemptPause, time.Until(deadline))):
		}
	}
	return unknown, fmt.Errorf("%w (%w)", unknown.Err(), cmp.Or(context.Cause(ctx), context.DeadlineExceeded))
}

// NewAllocationID returns a fresh idempotency key.
func NewAllocationID() string { return nuid.Next() }

func (c *Client) attempt(ctx context.Context, r AllocationRequest, left time.Duration) (Allocation, error) {
	if r.TimeoutMillis == 0 {
		r.TimeoutMillis = min(max(left.Milliseconds(), 1), maxTimeoutMillis)
	}
	msg, err := r.Message(ctx)
	if err == nil && len(msg.Data) > maxAllocationRequest {
		_, err = ReadAllocationRequest(msg)
	}
	if err != nil {
		return Allocation{ID: r.ID, Outcome: OutcomeRejected, Message: err.Error()}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, min(attemptTimeout, left))
	defer cancel()
	msg, err = denial.Watch(ctx, c.js.Conn(), msg.Subject, func(ctx context.Context) (*nats.Msg, error) {
		return c.js.Conn().RequestMsgWithContext(ctx, msg)
	})
	if err != nil {
		return Allocation{}, err
	}
	return ReadAllocation(msg)
}
