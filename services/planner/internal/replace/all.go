package replace

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/planner/internal/datacluster"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/services/planner/internal/rollout"
	"github.com/handover-dev/handover/services/planner/internal/swap"
)

// Plan serves replace requests. One for all members only starts a child operation for each, in turn.
type Plan struct {
	Records  *record.Store
	Clusters *datacluster.Shell
}

// Advance implements plan.Plan.
func (p Plan) Advance(ctx context.Context, op *record.Record) (time.Duration, error) {
	if !op.Request.Data.All {
		return p.Clusters.Advance(ctx, op)
	}
	if op.Plan == nil {
		s, err := p.Clusters.Look(ctx, bus.Key{Namespace: op.Namespace, Name: op.Target})
		if err == nil {
			err = p.Records.Append(ctx, op, planAll(s, *op.Request))
		}
		if err != nil || op.Ended() {
			return 0, err
		}
	}
	children := make([]*record.Record, len(op.Plan.Leaving))
	for i, member := range op.Plan.Leaving {
		var err error
		if children[i], err = p.Records.Load(ctx, bus.Key{Namespace: op.Namespace, Name: childOf(op, member).ID}); err != nil {
			return 0, err
		}
	}
	for !op.Ended() {
		on, entry := walk(op, children)
		var err error
		switch {
		case on == nil:
			return datacluster.Recheck, nil
		case !on.Exists():
			return datacluster.Poll, p.Records.Accept(ctx, *entry.Request, op.ID, "as a part of "+op.ID)
		default:
			err = p.Records.Append(ctx, on, entry)
		}
		if err != nil {
			return 0, err
		}
	}
	return 0, nil
}

// planAll leaves out the members that have the class and the size already, so that asking again carries on where a failure stopped.
func planAll(s *datacluster.Situation, request events.Request) events.Progress {
	if s.Cluster == nil {
		return record.Blocked(events.Rejected, datacluster.NotFound(request.Namespace, request.Target))
	}
	if problem := s.Problem(); problem != nil {
		return record.Blocked(events.Rejected, *problem)
	}
	plan := events.Plan{}
	for index := s.Size() - 1; index >= 0; index-- {
		request.Target = kube.PodName(s.StatefulSet.Name, kube.FirstOrdinal(s.StatefulSet)+index)
		switch intent := s.Intent().Member(request.Target); {
		case (intent == nil || intent.Evacuation != "") && swap.CannotLeave(&s.View, request.Target) != nil:
			plan.Warnings = append(plan.Warnings, request.Target+" is left out, as it is evacuated or swapped out")
		case hasItsClaims(s, request):
			plan.Warnings = append(plan.Warnings, request.Target+" is left out, as it has such claims already")
		default:
			plan.Leaving = append(plan.Leaving, request.Target)
		}
	}
	if len(plan.Leaving) == 0 {
		return events.Progress{Kind: events.Succeeded, Message: "no member of " + s.Cluster.Name + " is left to replace"}
	}
	plan.Steps = []string{"replace " + record.List(plan.Leaving) + ", one at a time", "stop at the first that does not succeed"}
	return events.Progress{Kind: events.Planned, Message: plan.Steps[0], Plan: &plan}
}

func hasItsClaims(s *datacluster.Situation, request events.Request) bool {
	claims := newClaims(s, request)
	for _, wanted := range claims {
		if claim := s.Claim(kube.ClaimName(wanted.Template, request.Target)); claim == nil || !fits(claim, wanted) {
			return false
		}
	}
	return len(claims) > 0 && (request.Data.StorageClass != "" || request.Data.Size != "")
}

func childOf(parent *record.Record, member string) events.Request {
	child := *parent.Request
	child.ID, child.Target, child.Data.All = datacluster.WishID(child.Verb, member, fmt.Sprint(parent.ID, parent.Started.UnixNano())), member, false
	return child
}

// walk returns the next event and the record that it belongs on, or nil to wait. For a child that has not begun, that is its request.
func walk(op *record.Record, children []*record.Record) (*record.Record, events.Progress) {
	members := make([]rollout.Member, len(children))
	for i, child := range children {
		member := op.Plan.Leaving[i]
		members[i] = rollout.Member{Name: member, State: stateOf(child)}
		switch step := (events.Step{Member: member, Child: child.ID}); {
		case child.Exists() && !op.Did(events.StepChildStarted, member):
			step.Name = events.StepChildStarted
			return op, record.Step(step, "replacing %s, %d of %d: handover watch %s", member, i+1, len(children), child.ID)
		case child.Ended() && !op.Did(events.StepChildEnded, member):
			step.Name = events.StepChildEnded
			return op, record.Step(step, "%s: %s", member, child.Message)
		}
	}
	decision := rollout.Decide(rollout.Policy{}, members, 0)
	done := slices.IndexFunc(members, func(m rollout.Member) bool { return m.State != rollout.Done })
	if decision.Verdict == rollout.Finished {
		return op, finished(op)
	}
	child, soFar := children[slices.Index(op.Plan.Leaving, decision.Names[0])], fmt.Sprintf("%d of %d members are replaced", done, len(members))
	switch {
	case decision.Verdict == rollout.Busy:
		return attend(op, child)
	case op.CancelRequested() || child.State == events.Cancelled:
		return op, events.Progress{Kind: events.Cancelled, Message: "cancelled; " + soFar}
	case decision.Verdict == rollout.Start:
		return child, events.Progress{Request: new(childOf(op, decision.Names[0]))}
	}
	failure := *child.Blocker
	if done == 0 && child.State == events.Rejected || op.DryRun() {
		return op, record.Blocked(events.Rejected, failure)
	}
	failure.Message = fmt.Sprintf("%s, and %s has %s: %s", soFar, child.ID, child.State, failure.Message)
	return op, record.Blocked(events.Failed, failure)
}

func stateOf(child *record.Record) rollout.State {
	switch {
	case !child.Exists():
		return rollout.Pending
	case !child.Ended():
		return rollout.Running
	case child.State == events.Succeeded:
		return rollout.Done
	}
	return rollout.Failed
}

// attend passes a cancellation down to the running child, and its blocker up. One that has committed finishes first.
func attend(op, child *record.Record) (*record.Record, events.Progress) {
	switch {
	case op.CancelRequested() && !child.CancelRequested() && !child.PastPointOfNoReturn():
		return child, record.Step(events.Step{Name: events.StepCancelRequested}, "%s is cancelled, and this with it", op.ID)
	case child.State == events.Waiting && (op.Blocker == nil || *op.Blocker != *child.Blocker):
		return op, record.Blocked(events.Waiting, *child.Blocker)
	}
	return nil, events.Progress{}
}

func finished(op *record.Record) events.Progress {
	if op.DryRun() {
		return events.Progress{Kind: events.Succeeded, Message: "dry run: no member's replacement was refused, and nothing was changed"}
	}
	if len(op.Plan.Leaving) == 1 {
		return events.Progress{Kind: events.Succeeded, Message: op.Plan.Leaving[0] + " is replaced"}
	}
	return events.Progress{Kind: events.Succeeded, Message: fmt.Sprintf("%d members of %s are replaced", len(op.Plan.Leaving), op.Target)}
}
