package jetstream

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
)

func (d *jetStream) Prove(ctx context.Context, member driver.Member) (driver.Proof, error) {
	v, err := d.lookToProve(ctx, member)
	if err != nil {
		return driver.Proof{}, err
	}
	return d.prove(ctx, v, member)
}

func (d *jetStream) lookToProve(ctx context.Context, member driver.Member) (*view, error) {
	if d.outgoing(member) {
		return d.lookClosely(ctx, member.Name)
	}
	return d.lookClosely(ctx)
}

func (d *jetStream) prove(ctx context.Context, v *view, member driver.Member) (driver.Proof, error) {
	if doubt := cmp.Or(v.incomplete(), v.remains(member.Name), v.unhealthy()); doubt != nil {
		return driver.Proof{Doubt: doubt}, nil
	}
	var own driver.Proof
	var err error
	switch s := v.member(member.Name); {
	case s == nil:
		own, err = d.proveRemoved(ctx, v, member)
	case !s.running():
		own, err = d.proveDown(ctx, v, s)
	case d.notCordoned(s) != nil:
		own.Doubt = d.notCordoned(s) // As a doubt, this comes before the point of no return.
	default:
		own, err = v.proveMember(ctx, s)
	}
	if err != nil || own.Doubt != nil {
		return own, err
	}
	answered := fmt.Sprint("all ", len(v.members))
	if v.isDown(member.Name) {
		answered = fmt.Sprint("the other ", len(v.members)-1)
	}
	own.Evidence = append(own.Evidence,
		fmt.Sprintf("%s servers of the meta group answered, and follow %s", answered, v.leader.name),
		fmt.Sprintf("none of the %d streams and %d consumers in any account names %s", len(v.streams), len(v.groups)-len(v.streams), member.Name),
		"each of them has a leader and all its replicas current, and none is moving",
	)
	return own, nil
}

func (d *jetStream) notCordoned(s *server) *events.Blocker {
	if !d.cluster.Spec.JetStream.RequireCordon || s.cordoned() {
		return nil
	}
	return &events.Blocker{
		Reason: "NotCordoned", Rule: events.ProvenEmpty,
		Message: s.name + " is empty, but could still be given a new stream",
		Remedy:  fmt.Sprintf("add %q to its server_tags and reload it, or unset requireCordon", cordonTag),
	}
}

// proveDown is for an outgoing member that cannot speak for itself.
func (d *jetStream) proveDown(ctx context.Context, v *view, s *server) (driver.Proof, error) {
	state, _, err := d.readRollCall(ctx, v, s.name)
	if doubt := state.doubt(s.name); err != nil || doubt != nil {
		return driver.Proof{Doubt: doubt}, err
	}
	return driver.Proof{
		Evidence:    []string{s.name + " is down, and the meta leader found no stream to move off it"},
		KeepVolumes: s.name + " did not answer, so nothing shows what it has on disk",
	}, nil
}

// proveMember takes the server's own word, having made sure that it knows of every assignment so far.
func (v *view) proveMember(ctx context.Context, s *server) (driver.Proof, error) {
	index, doubt, err := v.caughtUp(ctx, s)
	if err != nil || doubt != nil {
		return driver.Proof{Doubt: doubt}, err
	}
	// JSZ leaves out a stream that is assigned to the server but failed to start there.
	if doubt, err := s.checkHealth(ctx); err != nil || doubt != nil {
		return driver.Proof{Doubt: doubt}, err
	}
	state, err := ask[jsz](ctx, s, "JSZ", query{})
	if err != nil {
		return driver.Proof{}, err
	}
	if state.Data.Disabled || state.Data.Streams+state.Data.Consumers > 0 {
		return driver.Proof{Doubt: notEmpty(s.name + " has changed since it was seen empty")}, nil
	}
	return driver.Proof{Evidence: []string{
		fmt.Sprintf("%s has applied the meta log up to its end, entry %d, and passes its health check", s.name, index),
		s.name + " reports 0 streams and 0 consumers",
	}}, nil
}

// checkHealth doubts unless the server, by its own account, runs all that is assigned to it and has caught up.
func (s *server) checkHealth(ctx context.Context) (*events.Blocker, error) {
	health, err := ask[healthz](ctx, s, "HEALTHZ", query{})
	if err != nil || health.Data.Status == "ok" {
		return nil, err
	}
	return &events.Blocker{
		Reason: "ServerUnhealthy", Rule: events.ProvenEmpty,
		Message: fmt.Sprintf("%s fails its health check: %s", s.name, health.Data.Error),
		Remedy:  "if this lasts, read its log",
	}, nil
}

// caughtUp doubts unless the servers have applied all that the meta leader has written. It returns the last entry's index.
func (v *view) caughtUp(ctx context.Context, servers ...*server) (uint64, *events.Blocker, error) {
	end, err := v.leader.metaLog(ctx)
	if err != nil {
		return 0, nil, err
	}
	goal := end.Last + uint64(end.Proposed)
	for _, s := range servers {
		log, err := s.metaLog(ctx)
		for looks := 0; err == nil && log.Applied < goal && looks < secondLooks; looks++ {
			time.Sleep(lookPause)
			log, err = s.metaLog(ctx)
		}
		if err != nil {
			return 0, nil, err
		}
		if log.Applied < goal {
			return 0, &events.Blocker{
				Reason: "MetaLogBehind", Rule: events.ProvenEmpty,
				Message: fmt.Sprintf("%s has applied %d of the meta log's %d entries", s.name, log.Applied, goal),
				Remedy:  "if it does not catch up, check its disk and routes",
			}, nil
		}
	}
	return goal, nil, nil
}

func (s *server) metaLog(ctx context.Context) (raftLog, error) {
	reply, err := ask[raftz](ctx, s, "RAFTZ", query{Group: metaGroup})
	if err != nil {
		return raftLog{}, err
	}
	for _, groups := range reply.Data {
		if log, ok := groups[metaGroup]; ok {
			return log, nil
		}
	}
	return raftLog{}, fmt.Errorf("%s reports no meta log", s.name)
}

// proveRemoved is for a server that is out of the meta group.
func (d *jetStream) proveRemoved(ctx context.Context, v *view, member driver.Member) (driver.Proof, error) {
	evidence := []string{member.Name + " is not in the meta group"}
	s := v.servers[member.Name]
	switch {
	case s == nil, s.err != nil && (member.ID == "" || d.outgoing(member)): // It has no pod, was never in the group, or died in a swap.
		return driver.Proof{Evidence: evidence, KeepVolumes: member.Name + " did not answer, so nothing shows what it has on disk"}, nil
	case s.err != nil:
		doubt := s.down()
		doubt.Remedy = "bring it back, so that it can say that it holds nothing"
		return driver.Proof{Doubt: doubt}, nil
	case s.Disabled:
		evidence = append(evidence, s.name+" has turned JetStream off")
	default:
		evidence = append(evidence, s.name+" reports 0 streams and 0 consumers")
	}

	if s.cordoned() {
		return driver.Proof{Evidence: append(evidence, s.name+" has the tag "+cordonTag+", so it was given no new stream")}, nil
	}
	removal, noted, err := d.readRemoval(ctx, s)
	if err != nil {
		return driver.Proof{}, err
	}
	if !noted { // It was removed by hand, or has restarted since.
		return driver.Proof{Evidence: evidence, KeepVolumes: "nothing shows that " + s.name + " was empty when it left the meta group"}, nil
	}
	// A stream that lost its server shows only once the meta leader has given it another.
	if _, doubt, err := v.caughtUp(ctx, v.members...); err != nil || doubt != nil {
		return driver.Proof{Doubt: doubt}, err
	}
	if v, err = d.look(ctx); err != nil {
		return driver.Proof{}, err
	}
	if doubt := v.incomplete(); doubt != nil {
		return driver.Proof{Doubt: doubt}, nil
	}
	if doubt := removal.casualty(v, s.name); doubt != nil {
		return driver.Proof{Doubt: doubt, KeepVolumes: doubt.Message}, nil
	}
	return driver.Proof{Evidence: append(evidence, "no stream with a single replica was created while "+s.name+" was being removed")}, nil
}
