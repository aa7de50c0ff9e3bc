package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
)

// holderTimeout is how long a silent replica keeps its claims. One that has disconnected loses them at once.
const holderTimeout = 3 * time.Second

type claim struct {
	Holder string `json:"holder,omitempty"`
}

// Claims shares work among a service's replicas.
//
// A claim is taken by compare-and-set, and is kept for as long as its holder
// answers when asked. So it needs no renewal and no clock but the asker's own.
// It is not a lock: a holder that was paused may finish one more pass. Whatever
// that pass writes must be conditional on what it read.
type Claims struct {
	store   Store
	service string
	replica string
	event   Event[claim]
}

// NewClaims returns the claims of a new replica of the service.
func NewClaims(store Store, service string) *Claims {
	return &Claims{
		store: store, service: service, replica: rand.Text(),
		event: Event[claim]{Type: "dev.handover.claim.v1", Source: service},
	}
}

// Responder must be served for this replica to keep what it claims.
func (c *Claims) Responder() Responder {
	return Responder{Subject: c.aliveSubject(c.replica), Answer: func(context.Context, *nats.Msg) (*nats.Msg, error) {
		return &nats.Msg{}, nil
	}}
}

// Hold reports whether this replica holds the claim, and takes it if no living replica does.
func (c *Claims) Hold(ctx context.Context, name string) (bool, error) {
	mine, _, err := c.contest(ctx, name, c.alive)
	return mine, err
}

// contest is Hold, and also names the living replica that it found to hold the claim.
func (c *Claims) contest(ctx context.Context, name string, lives func(context.Context, string) (bool, error)) (mine bool, rival string, _ error) {
	current, sequence, err := c.event.Last(ctx, c.store, c.subject(name))
	if err != nil || current.Holder == c.replica {
		return err == nil, "", err
	}
	if current.Holder != "" {
		if alive, err := lives(ctx, current.Holder); err != nil {
			return false, "", err
		} else if alive {
			return false, current.Holder, nil
		}
	}
	mine, err = c.write(ctx, name, claim{Holder: c.replica}, sequence)
	return mine, "", err
}

// Release gives the claim up, if this replica holds it.
func (c *Claims) Release(ctx context.Context, name string) error {
	current, sequence, err := c.event.Last(ctx, c.store, c.subject(name))
	if err == nil && current.Holder == c.replica {
		_, err = c.write(ctx, name, claim{}, sequence)
	}
	return err
}

func (c *Claims) write(ctx context.Context, name string, next claim, after uint64) (bool, error) {
	msg, err := c.event.Seal(ctx, c.subject(name), next)
	if err != nil {
		return false, err
	}
	if next.Holder == "" {
		Expiring(msg)
	}
	if _, err = c.store.Append(ctx, msg, after); errors.Is(err, ErrConflict) {
		return false, nil
	}
	return err == nil, err
}

func (c *Claims) alive(ctx context.Context, replica string) (bool, error) {
	asking, cancel := context.WithTimeout(ctx, holderTimeout)
	defer cancel()
	_, err := c.store.Ask(asking, &nats.Msg{Subject: c.aliveSubject(replica)})
	if errors.Is(err, ErrNoResponders) || errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return false, nil
	}
	return err == nil, err
}

func (c *Claims) subject(name string) string { return "handover.claim." + c.service + "." + name }

func (c *Claims) aliveSubject(replica string) string {
	return "handover.ask." + c.service + ".alive." + replica
}
