package jetstream

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

// Drain gives the turn to one member at a time: an emptied server draws the next
// one's streams, so it must be gone first. Cordoned members draw none, and need no turn.
func (d *jetStream) Drain(ctx context.Context, excluded []driver.Member) ([]driver.Draining, error) {
	look := d.look
	if slices.ContainsFunc(excluded, d.outgoing) { // Its streams move only while they are current.
		look = func(ctx context.Context) (*view, error) { return d.lookClosely(ctx) }
	}
	v, err := look(ctx)
	if err != nil {
		return nil, err
	}
	progress := make([]driver.Draining, len(excluded))
	turnTaken := false
	for i, member := range excluded {
		s := v.member(member.Name)
		switch {
		case s == nil:
			progress[i] = driver.Draining{Synced: v.leader != nil, Pending: v.leaderless()}
			// New moves would hold up the last proof for a member that is forgotten but not yet stopped.
			_, hasPod := d.cluster.Pod(member.Name)
			turnTaken = turnTaken || hasPod && !member.Stays && !d.outgoing(member)
		case d.outgoing(member):
			if progress[i], err = d.vacate(ctx, v, s, nil, record{}); err != nil {
				return nil, err
			}
		case turnTaken && !s.cordoned():
			progress[i] = driver.Draining{Queued: true, Holds: v.holds(s.name)}
		default:
			turnTaken = turnTaken || !s.cordoned()
			if progress[i], err = v.evacuate(ctx, s, excluded); err != nil {
				return nil, err
			}
		}
	}
	return progress, nil
}

func (v *view) evacuate(ctx context.Context, s *server, excluded []driver.Member) (driver.Draining, error) {
	progress := driver.Draining{Holds: v.holds(s.name), Pending: v.incomplete()}
	if progress.Pending != nil {
		return progress, nil
	}
	// EVACUATE is sent only for a stream that is not on its way yet, since it renews the others' moves too.
	if slices.ContainsFunc(v.streams, func(st *stream) bool { return slices.Contains(st.destination(), s.name) }) {
		if progress.Pending = v.verdict(excluded).Refusal; progress.Pending != nil {
			return progress, nil
		}
		if err := order(ctx, v.leader, subjectEvacuate, peerRequest{Peer: s.name}); err != nil {
			return progress, fmt.Errorf("evacuating %s: %w", s.name, err)
		}
	}
	progress.Synced, progress.Pending = true, v.remains(s.name)
	return progress, nil
}

// remains names something that is still on a server, by anybody's word.
func (v *view) remains(name string) *events.Blocker {
	var moving, staying *events.Blocker
	// Streams sort last, and say more about a stall than their consumers do.
	for _, g := range slices.Backward(v.groups) {
		switch {
		case !g.named[name]:
		case g.move != nil && moving == nil:
			moving = g.moving()
		case g.move == nil && staying == nil:
			staying = notEmpty(g.title + " is still on " + name)
		}
	}
	if s := v.servers[name]; staying == nil && s != nil && s.err == nil && s.Streams+s.Consumers > 0 {
		staying = notEmpty(fmt.Sprintf("%s reports %d streams and %d consumers", name, s.Streams, s.Consumers))
	}
	return cmp.Or(moving, staying)
}

func notEmpty(message string) *events.Blocker {
	return &events.Blocker{
		Reason: "NotEmpty", Rule: events.ProvenEmpty,
		Message: message,
		Remedy:  "if this lasts, look for \"could not replace peer\" in the meta leader's log",
	}
}
