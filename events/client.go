package events

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/handover-dev/handover/internal/denial"
)

var (
	// ErrDenied means that the NATS user may not request or read in that namespace.
	ErrDenied = denial.ErrDenied
	// ErrIDTaken means that the id belongs to a different request. This one went to the dead letters.
	ErrIDTaken = errors.New("the id belongs to a different request")
	// ErrNotFound means that there is no record of the operation.
	ErrNotFound = errors.New("no such operation")
	// ErrQueueFull means that too many requests wait to be accepted. This one was not stored.
	ErrQueueFull = errors.New("too many requests are waiting: check that the planner runs, and send this one again later")
	// ErrUnavailable means that Handover's streams do not answer.
	ErrUnavailable = errors.New("the bus has no Handover streams that answer: check that the planner runs, and that this is its NATS")
)

const (
	// patience outlasts a JetStream election.
	patience    = 20 * time.Second
	sendTimeout = 3 * time.Second
	sendRetry   = 250 * time.Millisecond
)

// Client requests operations and follows them. It is safe for concurrent use.
type Client struct {
	js jetstream.JetStream
}

// NewClient returns a client that uses conn, which stays the caller's to close.
func NewClient(conn *nats.Conn) (*Client, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	return &Client{js: js}, nil
}

// NewID returns a fresh operation id that starts with the verb.
func NewID(verb Verb) string {
	return string(verb) + "-" + strings.ToLower(rand.Text()[:10])
}

// Send stores a request and returns it as sent, with an ID and Source if it had none.
// After an error it may still have been stored; sending the returned request again is safe.
func (c *Client) Send(ctx context.Context, r Request) (Request, error) {
	r.ID, r.Source = cmp.Or(r.ID, NewID(r.Verb)), cmp.Or(r.Source, "handover/client")
	msg, err := r.Message(ctx)
	if err != nil {
		return r, err
	}
	for started := time.Now(); ; {
		err := c.publish(ctx, msg)
		switch {
		case err == nil:
			return r, nil
		case ctx.Err() != nil:
			return r, fmt.Errorf("sending %s: %w", r.ID, context.Cause(ctx))
		case isFull(err):
			return r, fmt.Errorf("sending %s: %w (%w)", r.ID, ErrQueueFull, err)
		case !errors.Is(err, jetstream.ErrNoStreamResponse) && !errors.Is(err, context.DeadlineExceeded):
			return r, fmt.Errorf("sending %s: %w", r.ID, err)
		case time.Since(started) > patience:
			return r, fmt.Errorf("sending %s: %w", r.ID, ErrUnavailable)
		}
		select {
		case <-ctx.Done():
		case <-time.After(sendRetry):
		}
	}
}

// isFull tells a stream's limits from the other failures to store, which have the same code.
func isFull(err error) bool {
	var refusal *jetstream.APIError
	return errors.As(err, &refusal) && (strings.HasPrefix(refusal.Description, "maximum messages") || strings.HasPrefix(refusal.Description, "maximum bytes"))
}

func (c *Client) publish(ctx context.Context, msg *nats.Msg) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	_, err := denial.Watch(ctx, c.js.Conn(), msg.Subject, func(ctx context.Context) (*jetstream.PubAck, error) {
		return c.js.PublishMsg(ctx, msg)
	})
	return err
}

// Do sends a request and follows it to its end, as [Client.Await] does.
func (c *Client) Do(ctx context.Context, r Request, onProgress func(Progress)) (*Operation, error) {
	r, err := c.Send(ctx, r)
	if err != nil {
		return &Operation{Namespace: r.Namespace, ID: r.ID}, err
	}
	return c.Await(ctx, r, onProgress)
}

// Await follows a request that was sent, as [Client.Follow] does.
// It fails with [ErrIDTaken] if the record under its id is another request's.
func (c *Client) Await(ctx context.Context, r Request, onProgress func(Progress)) (*Operation, error) {
	return c.follow(ctx, r.Namespace, r.ID, onProgress, func(first Progress) error {
		if first.Request == nil || !first.Request.Same(r) {
			return fmt.Errorf("%s: %w (%s): send this one under a new id", r.ID, ErrIDTaken, first.Message)
		}
		return nil
	})
}
