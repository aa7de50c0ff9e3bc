package valkey

import (
	"context"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

// Admit gives out no role until every joining member is in, since their number decides the layout.
func (d *valkeyDriver) Admit(ctx context.Context, joining, excluded []driver.Member) (*events.Blocker, error) {
	if len(joining) == 0 {
		return nil, nil
	}
	t, err := d.observe(ctx)
	if err != nil {
		return nil, err
	}
	if len(t.serving()) == 0 {
		return t.unsettled(), nil
	}
	var waiting *events.Blocker
	for _, member := range joining {
		blocker, err := t.bringIn(ctx, member)
		if err != nil {
			return nil, err
		}
		if waiting == nil {
			waiting = blocker
		}
	}
	if waiting != nil {
		return waiting, nil
	}
	return t.apply(ctx, newLayout(t, d.declaredCopies, joining, excluded).next())
}

// bringIn takes the next step in making a pod a member, and returns nil if it is one.
func (t *topology) bringIn(ctx context.Context, member driver.Member) (*events.Blocker, error) {
	s := t.byName(member.Name)
	if s == nil {
		return &events.Blocker{Reason: "MemberDown", Message: member.Name + " does not answer yet", Remedy: "if this lasts, look at its pod"}, nil
	}
	if slices.Contains(t.members, s) {
		return nil, nil
	}
	// The cluster reaches out, so that a newcomer never knows a member that has not heard of it.
	// That is what tells it from a server with an old nodes.conf.
	invite := pair{t.serving()[0].primary, s}
	switch {
	case t.shakingHands(s):
		return meeting(invite), nil
	case s.keys > 0 && !t.isCopyOfOurs(s):
		return foreignData(s), nil
	case len(s.peers) > 0 || s.holdsData():
		// Its old claims on slots must not reach the cluster, and its old id may be banned.
		return doing("Resetting", "%s is dropping its old identity", s.name()), s.do(ctx, "CLUSTER", "RESET", "HARD")
	}
	return t.apply(ctx, &step{meet: []pair{invite}, status: meeting(invite)})
}

func foreignData(s *server) *events.Blocker {
	return &events.Blocker{
		Reason: "ForeignData", Rule: events.OnlyOurs,
		Message: fmt.Sprintf("%s is not in the cluster, and has %d keys of its own", s.name(), s.keys),
		Remedy:  "if nobody needs them, delete its PersistentVolumeClaim and its pod",
	}
}
