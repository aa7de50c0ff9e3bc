package swap

import (
	"context"
	"fmt"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/planner/internal/datacluster"
	"github.com/handover-dev/handover/services/planner/internal/record"
)

// Complete is the plan for complete requests. It only writes the wish into the swap's record, and
// waits: the commit is that swap's own, so any number of these can make no second one.
type Complete struct {
	Records *record.Store
	Bus     bus.Store
}

// Advance implements plan.Plan.
func (p Complete) Advance(ctx context.Context, op *record.Record) (time.Duration, error) {
	target, err := p.Records.Load(ctx, bus.Key{Namespace: op.Namespace, Name: op.Target})
	if err != nil {
		return 0, err
	}
	var gate []events.Blocker
	if op.DryRun() && op.Plan == nil && target.Unfinished() && cannotComplete(target, true) == nil {
		gate = p.readGate(ctx, target)
	}
	for err == nil && !op.Ended() {
		on, entry := complete(op, target, gate)
		if on == nil {
			return datacluster.Poll, nil
		}
		err = p.Records.Append(ctx, on, entry)
	}
	return 0, err
}

func (p Complete) readGate(ctx context.Context, target *record.Record) []events.Blocker {
	if target.Plan == nil {
		return []events.Blocker{{Reason: "NotStarted", Message: target.ID + " has not started: " + target.Message}}
	}
	answer, err := wire.Gate.Ask(ctx, p.Bus, wire.OperationRef{Namespace: target.Namespace, ID: target.ID})
	if err != nil {
		return []events.Blocker{datacluster.CoordinatorSilent(err)}
	}
	return answer.Blockers
}

// complete returns the next event and the record that it belongs on, or nil to wait.
func complete(op, target *record.Record, gate []events.Blocker) (*record.Record, events.Progress) {
	if refusal := cannotComplete(target, op.DryRun()); refusal != nil {
		if op.Plan != nil {
			return op, record.Blocked(events.Failed, *refusal)
		}
		return op, record.Blocked(events.Rejected, *refusal)
	}
	switch waiting := target.Blocker; {
	case target.Verb == events.VerbSwap && target.Did(events.StepCommitted, target.Request.Data.In), target.State == events.Succeeded:
		return op, events.Progress{Kind: events.Succeeded, Message: target.ID + " has committed"}
	case op.Plan == nil:
		step := fmt.Sprintf("let %s commit (%s)", target.ID, target.Request)
		return op, events.Progress{Kind: events.Planned, Message: step, Plan: &events.Plan{Steps: []string{step}, Blockers: gate}}
	case op.DryRun() && len(op.Plan.Blockers) > 0:
		return op, events.Progress{Kind: events.Succeeded, Message: "dry run: this would wait, because " + op.Plan.Blockers[0].Message}
	case op.DryRun():
		return op, events.Progress{Kind: events.Succeeded, Message: "dry run: the gate is open, and nothing was changed"}
	case !target.Did(events.StepReleased, ""):
		return target, record.Step(events.Step{Name: events.StepReleased}, "%s lets this swap commit", op.ID)
	case waiting != nil && waiting.Reason != ReasonHeld && (op.Blocker == nil || *op.Blocker != *waiting):
		return op, record.Blocked(events.Waiting, *waiting)
	}
	return nil, events.Progress{}
}

// cannotComplete lets a dry run look at a replacement's gate too.
func cannotComplete(target *record.Record, dryRun bool) *events.Blocker {
	isSwap := target.Request != nil && !target.DryRun() && (target.Verb == events.VerbSwap || dryRun && target.Verb == events.VerbReplace && !target.Request.Data.All)
	switch {
	case !target.Exists():
		return new(record.NotFound(target))
	case !isSwap:
		return &events.Blocker{Reason: "NotASwap", Message: target.ID + " is no swap, and needs no completing", Remedy: "follow it with: handover watch " + target.ID}
	case target.Ended() && target.State != events.Succeeded:
		return &events.Blocker{
			Reason: "AlreadyEnded", Message: fmt.Sprintf("%s has ended as %s: %s", target.ID, target.State, target.Message), Remedy: "ask for the swap again, under a new id",
		}
	case target.Did(events.StepUndoing, ""):
		return &events.Blocker{Reason: "Undoing", Message: target.ID + " is turning back", Remedy: "ask for the swap again, under a new id"}
	}
	return nil
}
