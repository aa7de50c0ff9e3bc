package valkey

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

// patience bounds the time that one call spends on work that it could also leave to the next.
const patience = 1500 * time.Millisecond

// apply takes a step, and returns what to tell the user.
func (t *topology) apply(ctx context.Context, s *step) (*events.Blocker, error) {
	if s == nil {
		return nil, nil
	}
	var errs []error
	for _, p := range s.meet {
		errs = append(errs, p.first.meet(ctx, p.second))
	}
	for _, source := range s.cancel {
		errs = append(errs, unless(source.do(ctx, "CLUSTER", "CANCELSLOTMIGRATIONS"), "No migrations ongoing"))
	}
	for _, replica := range s.detach {
		err := replica.detach(ctx, t.serving())
		if err == nil {
			_, err = replica.scrub(ctx) // done again before it matters
		}
		errs = append(errs, err)
	}
	if s.promote != nil {
		errs = append(errs, s.promote.promote(ctx))
	}
	for _, p := range s.follow {
		errs = append(errs, p.first.do(ctx, "CLUSTER", "REPLICATE", p.second.id))
	}
	if len(s.forget) > 0 {
		_, err := t.forget(ctx, s.forget...)
		errs = append(errs, err)
	}
	if s.reset != nil {
		errs = append(errs, s.reset.do(ctx, "CLUSTER", "RESET", "HARD"))
	}
	errs = append(errs, startMoves(ctx, s.moves))

	// Most refusals, such as "Unknown node", only mean that gossip is behind or that the cluster has moved on.
	status := s.status
	for _, err := range errs {
		var r *refusal
		switch {
		case err == nil:
		case errors.As(err, &r) && !driver.IsFault(err):
			status = &events.Blocker{Reason: "CommandRefused", Message: r.Error(), Remedy: remedyLogs}
		default:
			return nil, err
		}
	}
	return status, nil
}

// unless drops a refusal that means there was nothing to do.
func unless(err error, phrases ...string) error {
	if refused(err, phrases...) {
		return nil
	}
	return err
}

func (s *server) meet(ctx context.Context, other *server) error {
	return s.do(ctx, "CLUSTER", "MEET", other.pod.IP, other.node.port, other.busPort)
}

// detach turns a replica into an empty primary that is still in the cluster.
// Neither way can harm a replica that has meanwhile been promoted and has keys.
func (s *server) detach(ctx context.Context, serving []*shard) error {
	err := s.do(ctx, "CLUSTER", "REPLICATE", "NO", "ONE")
	if !refused(err, "wrong number of arguments") {
		return err
	}
	// Before Valkey 9 only a reset will do. A soft one keeps the id, but forgets the other nodes.
	if err := s.do(ctx, "CLUSTER", "RESET", "SOFT"); err != nil {
		return err
	}
	for _, sh := range serving {
		if err := s.meet(ctx, sh.primary); err != nil {
			return err
		}
	}
	return nil
}

// promote asks for a plain failover, in which the old primary pauses writes until the replica has them all.
// Asking again starts it afresh, so it is given a moment to finish.
func (s *server) promote(ctx context.Context) error {
	if err := s.do(ctx, "CLUSTER", "FAILOVER"); err != nil {
		return err
	}
	_, err := s.await(ctx, patience, func(now *server) bool { return !now.replica })
	return err
}

// await looks at the server until it is as wanted or the time is up, and returns the last look.
func (s *server) await(ctx context.Context, limit time.Duration, wanted func(*server) bool) (*server, error) {
	deadline := time.Now().Add(limit)
	for {
		now, err := s.inspect(ctx)
		if err != nil || wanted(now) || time.Now().After(deadline) {
			return now, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// startMoves hands each move to its source as an atomic migration, or else begins on it key by key.
func startMoves(ctx context.Context, moves []move) error {
	scrubbed := map[*server]bool{}
	for _, m := range moves {
		if first := len(m.to.slots) == 0 && !m.resumed; first && !scrubbed[m.to] {
			if done, err := m.to.scrub(ctx); !done {
				return err
			}
			scrubbed[m.to] = true
		}
	}

	var byKey []move
	for _, m := range moves {
		if m.resumed || !m.from.atomic || !m.to.atomic {
			byKey = append(byKey, m)
			continue
		}
		// An ACL, or a module that cannot take part, may rule the command out on a server that has it.
		switch err := m.from.do(ctx, m.migrateSlots()...); {
		case refused(err, "NOPERM", "does not support atomic"):
			byKey = append(byKey, m)
		case err != nil:
			return err
		}
	}
	return moveByKey(ctx, byKey)
}

func (m move) migrateSlots() command {
	var ranges []string
	for _, r := range m.slots {
		ranges = append(ranges, strconv.Itoa(r.first), strconv.Itoa(r.last))
	}
	return slices.Concat(command{"CLUSTER", "MIGRATESLOTS", "SLOTSRANGE"}, ranges, command{"NODE", m.to.id})
}
