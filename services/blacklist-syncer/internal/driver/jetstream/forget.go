package jetstream

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

// Forget takes the member out of the meta group, whose quorum would otherwise stay at the old size.
// One that Returns stays in, since it would be kept out for five minutes.
func (d *jetStream) Forget(ctx context.Context, member driver.Member) (*events.Blocker, error) {
	v, err := d.lookToProve(ctx, member)
	if err != nil {
		return nil, err
	}
	s := v.member(member.Name)
	if s == nil {
		if blocker := v.leaderless(); blocker != nil {
			return blocker, nil
		}
		return nil, d.endRemoval(ctx, v, member.Name)
	}
	if proof, err := d.prove(ctx, v, member); err != nil || proof.Doubt != nil {
		return proof.Doubt, err
	}
	if member.Returns {
		if doubt := v.quorumWithout(s.name, len(v.members)); doubt != nil || s != v.leader {
			return doubt, nil
		}
		return d.stepDown(ctx, v)
	}
	if refusal := v.verdict([]driver.Member{member}).Refusal; refusal != nil {
		return refusal, nil
	}
	return d.leave(ctx, v, s)
}

// leave takes an empty server out of the meta group.
func (d *jetStream) leave(ctx context.Context, v *view, s *server) (*events.Blocker, error) {
	if doubt := v.quorumWithout(s.name, len(v.members)-1); doubt != nil {
		return doubt, nil
	}
	if err := v.refreshReports(); err != nil {
		return nil, err
	}
	// The smaller group must have a quorum that is up to date.
	if _, doubt, err := v.caughtUp(ctx, v.live()...); err != nil || doubt != nil {
		return doubt, err
	}
	switch {
	case s == v.leader:
		return d.stepDown(ctx, v)
	case !s.running():
		return nil, v.expel(ctx, s)
	}
	return d.remove(ctx, v, s)
}

func leaving(s *server) *events.Blocker {
	return &events.Blocker{Reason: "Leaving", Message: s.name + " is leaving the meta group"}
}

// stepDown hands the meta group to the lowest ordinal, which is the last to leave.
func (d *jetStream) stepDown(ctx context.Context, v *view) (*events.Blocker, error) {
	var body stepDownRequest
	if i := slices.IndexFunc(d.cluster.Pods, func(pod driver.Pod) bool {
		s := v.member(pod.Name)
		return s != nil && s.running() && !s.idle && s != v.leader
	}); i >= 0 {
		body.Placement.Preferred = d.cluster.Pods[i].Name
	}
	if err := order(ctx, v.leader, subjectStepDown, body); err != nil {
		return nil, fmt.Errorf("moving the meta leader off %s: %w", v.leader.name, err)
	}
	return &events.Blocker{Reason: "SteppingDown", Message: v.leader.name + " is handing over the lead of the meta group"}, nil
}

// remove keeps the last look and REMOVE back to back; removal.go has what may still come between them.
func (d *jetStream) remove(ctx context.Context, v *view, s *server) (*events.Blocker, error) {
	if err := d.note(ctx, v.leader, s, noteBegan); err != nil {
		return nil, err
	}
	if proof, err := v.proveMember(ctx, s); err != nil || proof.Doubt != nil {
		return proof.Doubt, err
	}
	d.beforeRemove()
	if err := v.expel(ctx, s); err != nil {
		return nil, err
	}
	return nil, d.note(ctx, v.leader, s, noteEnded)
}

func (v *view) expel(ctx context.Context, s *server) error {
	err := order(ctx, v.leader, subjectRemove, peerRequest{Peer: s.name})
	if refused := (*apiError)(nil); err != nil && (!errors.As(err, &refused) || refused.ErrCode != errNotMember) {
		return fmt.Errorf("removing %s from the meta group: %w", s.name, err)
	}
	return nil
}

// Clear has no exclusion to remove. It makes sure that the member did not rejoin before its pod stopped.
func (d *jetStream) Clear(ctx context.Context, member driver.Member) (*events.Blocker, error) {
	v, err := d.look(ctx)
	if err != nil {
		return nil, err
	}
	switch s := v.member(member.Name); {
	case v.leader == nil || s == nil:
	case member.Returns:
		return d.clearReturning(ctx, v, member)
	case s.running():
	case d.outgoing(member): // A stand-in may have joined just as it was dropped.
		if progress, err := d.vacate(ctx, v, s, nil, record{}); err != nil || progress.Pending != nil {
			return progress.Pending, err
		}
		return d.leave(ctx, v, s)
	default:
		return &events.Blocker{
			Reason: "StillInMetaGroup", Rule: events.ProvenEmpty,
			Message: s.name + " is stopped but in the meta group, so nothing can show that no stream is assigned to it",
			Remedy:  "if `nats stream report` shows no stream missing in any account, run `nats server cluster peer-remove " + s.name + "`",
		}, nil
	}
	return v.leaderless(), nil
}

// clearReturning makes sure that a stopped server, which is still in the meta group, may lose its disk.
func (d *jetStream) clearReturning(ctx context.Context, v *view, member driver.Member) (*events.Blocker, error) {
	s := v.member(member.Name)
	if s.running() {
		return &events.Blocker{Reason: "StillRunning", Rule: events.ProvenEmpty, Message: s.name + " still answers", Remedy: "see why its server does not stop"}, nil
	}
	s.excused = true
	if blocker := v.incomplete(); blocker != nil {
		return blocker, nil
	}
	// It will forget the entries that it acknowledged, so all others must have them.
	if _, behind, err := v.caughtUp(ctx, v.live()...); err != nil || behind != nil {
		return behind, err
	}
	v, err := d.lookPast(ctx, v)
	if err != nil {
		return nil, err
	}
	v.excuse(s.name)
	if blocker := v.incomplete(); blocker != nil {
		return blocker, nil
	}
	for _, g := range slices.Backward(v.groups) {
		if g.named[s.name] {
			return nil, driver.StillHolds(member, g.title)
		}
	}
	if doubt, err := d.rollCall(ctx, v, s); err != nil {
		return nil, err
	} else if doubt != nil {
		return nil, driver.StillHolds(member, "what may be a new stream")
	}
	return nil, nil
}
