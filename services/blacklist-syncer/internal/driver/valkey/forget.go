package valkey

import (
	"context"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

// Forget takes the member out of the cluster, and leaves its volume as that of a new server.
func (d *valkeyDriver) Forget(ctx context.Context, member driver.Member) (*events.Blocker, error) {
	t, err := d.observe(ctx)
	if err != nil {
		return nil, err
	}
	if doubt := t.prove(member, t.copies(d.declaredCopies)).Doubt; doubt != nil {
		return doubt, nil
	}
	s := t.byName(member.Name)
	if s == nil {
		return nil, nil
	}
	return t.dismiss(ctx, s, member.ID)
}

// dismiss takes the next step in making a new server of an empty one, which was recorded under that id.
func (t *topology) dismiss(ctx context.Context, s *server, id string) (*events.Blocker, error) {
	// The others forget it first, while it still has the id by which a later call would know to go on.
	listed, err := t.forget(ctx, id, s.id)
	if err != nil {
		return nil, err
	}
	if listed || len(s.peers) > 0 || s.id == id {
		// Without the reset it would remember the others, and come back when their ban runs out.
		return doing("Forgetting", "the cluster is forgetting %s", s.name()), s.do(ctx, "CLUSTER", "RESET", "HARD")
	}
	if t.shakingHands(s) {
		return doing("Forgetting", "a server is still trying to meet %s", s.name()), nil
	}
	if done, err := s.scrub(ctx); !done {
		return doing("Scrubbing", "%s is rewriting its files", s.name()), err
	}
	return nil, nil
}

// forget tells every server that lists one of the ids to drop it, and reports whether any did.
func (t *topology) forget(ctx context.Context, ids ...string) (listed bool, err error) {
	for _, s := range t.servers() {
		for _, id := range ids {
			if !s.knows(id) {
				continue
			}
			listed = true
			// Forgetting spreads by gossip, which may have been quicker.
			if err := unless(s.do(ctx, "CLUSTER", "FORGET", id), "Unknown node"); err != nil {
				return listed, err
			}
		}
	}
	return listed, nil
}

// shakingHands reports whether a member is meeting s, and so may be about to list it.
func (t *topology) shakingHands(s *server) bool {
	return slices.ContainsFunc(t.members, func(member *server) bool {
		return slices.ContainsFunc(member.peers, func(n node) bool {
			return n.handshake && n.ip == s.pod.IP && n.busPort == s.busPort
		})
	})
}

// Clear forgets the member again, should a server that was cut off have brought back word of it.
func (d *valkeyDriver) Clear(ctx context.Context, member driver.Member) (*events.Blocker, error) {
	t, err := d.observe(ctx)
	if err != nil {
		return nil, err
	}
	if s := t.byID(member.ID); s != nil {
		return &events.Blocker{
			Reason: "StillRunning", Message: s.name() + " still runs as node " + member.ID, Remedy: "wait for its pod to stop",
		}, nil
	}
	if slices.ContainsFunc(t.strangers, func(n node) bool { return n.id == member.ID && n.holdsData() }) {
		return t.unaccounted(), nil
	}
	listed, err := t.forget(ctx, member.ID)
	if err != nil || !listed {
		return nil, err
	}
	return doing("Forgetting", "the cluster is forgetting %s", member.Name), nil
}
