package conversion

import (
	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/services/planner/internal/record"
)

// decideChild is the plan for one node of a rollout.
func decideChild(s *situation) action {
	name, role := s.op.Target, s.op.Request.Data.Role
	if s.node == nil {
		return s.finish(end(events.Cancelled, "%s has left the cluster", name))
	}
	if s.config == nil {
		if r := yurt.RecordOf(s.node); s.cluster != nil && r != nil && r.Change != nil {
			return s.follow(r.Change)
		}
		return s.finish(end(events.Cancelled, "the YurtCluster is gone, or no longer valid"))
	}
	node := s.config.Assess(s.node)
	wanted := wire.NodeCommand{Operation: s.op.ID, Node: s.node.UID, Edition: yurt.Edition(s.cluster)}
	switch {
	case node.State == yurt.Changing:
		return s.follow(node.Record.Change)
	case node.Goal.Role == role && node.Settled():
		return s.finish(end(events.Succeeded, "%s is %s", name, noun(role)))
	case node.State == yurt.Refused:
		return s.finish(write{record.Blocked(events.Rejected, troubleOf(node))})
	case node.Trouble != nil:
		return s.finish(write{record.Blocked(events.Failed, troubleOf(node))})
	case node.Goal.Role != role || !s.current():
		return s.finish(end(events.Cancelled, "the YurtCluster or the node's labels have changed, and a later turn serves %s", name))
	case node.State != yurt.Pending:
		return s.finish(end(events.Cancelled, "%s went offline or began to retire before its turn, and holds no slot", name))
	case s.ahead != "":
		return s.queue()
	case !s.command.Same(wanted):
		return command{&wanted}
	case s.silence != nil:
		return s.converterSilent()
	}
	if unprepared := yurt.Unprepared(s.cluster); unprepared != nil {
		return s.wait(*unprepared, recheck)
	}
	return idle{recheck}
}

// finish withdraws the command first, so that none outlives its operation.
func (s *situation) finish(ending action) action {
	if s.command != nil && s.command.Operation == s.op.ID {
		return command{}
	}
	return ending
}

// follow puts the converter's progress on the record.
func (s *situation) follow(change *yurt.Change) action {
	if change.Waiting != nil {
		return s.wait(*change.Waiting, recheck)
	}
	if message := s.op.Target + ": " + change.Stage.Explain(); s.op.Message != message {
		return step(events.StepChanging, s.op.Target, "%s", message)
	}
	return idle{recheck}
}
