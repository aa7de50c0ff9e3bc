package conversion

import (
	"fmt"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/yurt"
	"github.com/handover-dev/handover/services/planner/internal/record"
)

// decideRequest is the plan for a user's convert or revert.
func decideRequest(s *situation) action {
	op, role := s.op, s.op.Request.Data.Role
	assigning := op.Latest(events.StepAssigning, op.Target)
	refusal := s.refuse(role)
	switch {
	case op.CancelRequested():
		if assigning != nil && refusal == nil && assigning.Step.Was != role && s.config.GoalOf(s.node).Role == role {
			return assign{assigning.Step.Was}
		}
		return end(events.Cancelled, "the YurtCluster no longer asks for this; a rollout takes back what was done to %s", op.Target)
	case refusal != nil && assigning == nil:
		return write{record.Blocked(events.Rejected, *refusal)}
	case refusal != nil:
		return write{record.Blocked(events.Failed, *refusal)}
	}

	node := s.config.Assess(s.node)
	switch {
	case op.Plan == nil:
		return s.planRequest(node, role)
	case op.DryRun():
		return end(events.Succeeded, "dry run: nothing was changed")
	case op.Did(events.StepAssigned, op.Target):
		return s.await(node, role)
	case assigning == nil && s.ahead != "":
		return s.queue()
	case assigning == nil:
		return write{record.Step(events.Step{Name: events.StepAssigning, Member: op.Target, Was: node.Goal.Role},
			"the YurtCluster has %s as %s", op.Target, noun(node.Goal.Role))}
	case node.Goal.Role != role:
		return assign{role}
	}
	return s.afterRecheck(step(events.StepAssigned, op.Target, "the YurtCluster now asks for %s to be %s", op.Target, noun(role)))
}

func (s *situation) afterRecheck(then action) action {
	switch {
	case s.silence != nil:
		return s.converterSilent()
	case !s.rechecked:
		return askRecheck{}
	}
	return then
}

func (s *situation) refuse(role events.NodeRole) *events.Blocker {
	switch {
	case s.cluster == nil:
		return &events.Blocker{
			Reason: "NoYurtCluster", Message: "there is no YurtCluster that Handover may read",
			Remedy: "turn on the chart's services.node-converter.enabled, and apply a YurtCluster named cluster; its sets may be empty",
		}
	case s.node == nil:
		return &events.Blocker{Reason: "NodeNotFound", Message: "there is no node " + s.op.Target, Remedy: "list them with: handover get nodes"}
	case s.invalid != nil:
		return &events.Blocker{Reason: "InvalidConfiguration", Message: s.invalid.Error(), Remedy: yurt.MendSpec}
	case s.config.Deleting && role != "":
		return &events.Blocker{Reason: "Deleting", Message: "the YurtCluster is being deleted", Remedy: "apply a new one once it is gone"}
	case s.config.Deleting:
		return nil
	}
	if err := yurt.Assign(s.cluster.Spec.DeepCopy(), s.node, role); err != nil {
		return &events.Blocker{Reason: "Excluded", Message: err.Error(), Remedy: yurt.MendSpec}
	}
	return nil
}

func (s *situation) planRequest(node yurt.Standing, role events.NodeRole) action {
	name, plan := s.op.Target, &events.Plan{}
	if node.Goal.Role != role {
		plan.Steps = append(plan.Steps, fmt.Sprintf("edit the YurtCluster's node sets, which have %s as %s", name, noun(node.Goal.Role)))
	}
	switch {
	case role == "" && node.Record == nil:
		plan.Steps = append(plan.Steps, "leave "+name+" as it is: Handover has not changed it")
	case role == node.Goal.Role && node.State == yurt.Converted:
		plan.Steps = append(plan.Steps, "check "+name+", and repair it if it has drifted")
	default:
		plan.Steps = append(plan.Steps, fmt.Sprintf("make %s %s, in its turn", name, noun(role)))
		if s.op.DryRun() {
			plan.Blockers = s.obstacles()
		}
		if yurt.IsControlPlane(s.node) {
			plan.Warnings = append(plan.Warnings, name+" is a node of the control plane")
		}
	}
	return write{events.Progress{Kind: events.Planned, Message: fmt.Sprintf("make %s %s", name, noun(role)), Plan: plan}}
}

// obstacles are what keeps the node from having its turn.
func (s *situation) obstacles() (all []events.Blocker) {
	if unprepared := yurt.Unprepared(s.cluster); unprepared != nil && unprepared.Reason != yurt.ReasonNoNodes {
		all = append(all, *unprepared)
	}
	if !yurt.CanBegin(s.node) {
		all = append(all, offline([]string{s.node.Name}, s.config))
	}
	if s.config.Rollout.Paused {
		all = append(all, paused)
	}
	if held := s.rollout.Blocker; held != nil && (yurt.Halts(held.Reason) || held.Reason == yurt.ReasonSoaking) {
		all = append(all, *held)
	}
	return all
}

// await follows the node, which a rollout changes.
func (s *situation) await(node yurt.Standing, role events.NodeRole) action {
	name := s.op.Target
	switch {
	case node.Goal.Role != role:
		return write{record.Blocked(events.Failed, events.Blocker{
			Reason: "Superseded", Message: fmt.Sprintf("the YurtCluster has changed again, and now has %s as %s", name, noun(node.Goal.Role)),
			Remedy: "if a GitOps tool owns it, change the node sets there",
		})}
	case node.Settled() && !node.Record.CheckDue(s.node):
		return end(events.Succeeded, "%s is %s", name, noun(role))
	case node.State == yurt.Drifted && !s.op.Did(events.StepRepairing, name):
		// On the record first, since the recheck wipes out what was found.
		return step(events.StepRepairing, name, "%s has drifted: %s", name, node.Trouble.Message)
	case node.State == yurt.Drifted && !s.op.Did(events.StepChanging, name):
		return s.afterRecheck(write{record.Blocked(events.Failed, troubleOf(node))})
	case node.Trouble != nil:
		return write{record.Blocked(events.Failed, troubleOf(node))}
	case node.State == yurt.Changing:
		return s.follow(node.Record.Change)
	case node.State == yurt.Abandoned:
		return write{record.Blocked(events.Failed, events.Blocker{
			Reason: "Abandoned", Message: name + " is abandoned, and is left as it is", Remedy: "a new YurtCluster with empty sets reverts it once it is Ready",
		})}
	case node.Settled() && kube.IsNodeReady(s.node):
		return s.wait(events.Blocker{Reason: "Checking", Message: name + " is being checked for drift", Remedy: "if that lasts, look at its Job in kube-system"}, recheck)
	}
	if obstacles := s.obstacles(); len(obstacles) > 0 {
		return s.wait(obstacles[0], recheck)
	}
	return s.wait(events.Blocker{Reason: "AwaitingTurn", Message: name + " waits for its turn", Remedy: "see the others with: handover get nodes"}, recheck)
}
