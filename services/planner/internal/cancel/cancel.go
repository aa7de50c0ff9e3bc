// Package cancel is the plan for cancel requests. It only writes the wish into the other
// operation's record, and waits: undoing is the business of that operation's own plan.
package cancel

import (
	"context"
	"fmt"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/bus"
	"github.com/handover-dev/handover/services/planner/internal/record"
)

const recheck = 2 * time.Second

// Plan cancels operations.
type Plan struct {
	Records *record.Store
}

// Advance implements plan.Plan.
func (p Plan) Advance(ctx context.Context, op *record.Record) (time.Duration, error) {
	target, err := p.Records.Load(ctx, bus.Key{Namespace: op.Namespace, Name: op.Target})
	for err == nil && !op.Ended() {
		on, entry := decide(op, target)
		if on == nil {
			return recheck, nil
		}
		err = p.Records.Append(ctx, on, entry)
	}
	return 0, err
}

// decide returns the next event and the record that it belongs on, or nil to wait.
func decide(op, target *record.Record) (*record.Record, events.Progress) {
	if refusal := refuse(target); refusal != nil {
		if op.State == events.Waiting {
			return op, record.Blocked(events.Failed, *refusal)
		}
		return op, record.Blocked(events.Rejected, *refusal)
	}
	switch {
	case target.State == events.Cancelled:
		return op, events.Progress{Kind: events.Succeeded, Message: target.ID + " is cancelled"}
	case op.Plan == nil:
		step := fmt.Sprintf("undo %s (%s)", target.ID, target.Request)
		return op, events.Progress{Kind: events.Planned, Message: step, Plan: &events.Plan{Steps: []string{step}}}
	case op.DryRun():
		return op, events.Progress{Kind: events.Succeeded, Message: "dry run: " + target.ID + " can still be cancelled"}
	case !target.CancelRequested():
		return target, record.Step(events.Step{Name: events.StepCancelRequested}, "%s asks for this operation to be cancelled", op.ID)
	case op.State != events.Waiting:
		return op, record.Blocked(events.Waiting, events.Blocker{
			Reason: "Undoing", Message: target.ID + " is undoing what it did", Remedy: "follow it with: handover watch " + target.ID,
		})
	}
	return nil, events.Progress{}
}

func refuse(target *record.Record) *events.Blocker {
	switch {
	case !target.Exists():
		return new(record.NotFound(target))
	case target.State == events.Cancelled:
		return nil
	case target.Ended():
		return &events.Blocker{
			Reason: "AlreadyEnded", Message: fmt.Sprintf("%s has already ended as %s", target.ID, target.State),
			Remedy: "to go back, ask for that with a new request",
		}
	case target.Verb == events.VerbCancel:
		return &events.Blocker{Reason: "NotCancellable", Message: target.ID + " is itself a cancellation", Remedy: "send the first request again, under a new id"}
	case target.Verb == events.VerbComplete:
		return &events.Blocker{Reason: "NotCancellable", Message: target.ID + " only lets a swap commit", Remedy: "cancel that swap instead: handover cancel " + target.Target}
	case target.PastPointOfNoReturn():
		return &events.Blocker{
			Reason: "PointOfNoReturn", Message: target.ID + " is past its point of no return, and will finish",
			Remedy: "to go back, ask for that with a new request, which is served next",
		}
	case target.Request.Source == record.SourceAnnotation:
		return &events.Blocker{
			Reason: "AskedByAnnotation", Message: target.ID + " follows the annotations of " + target.Target + ", and would only start again",
			Remedy: "change the annotation instead",
		}
	case target.Request.Source == record.SourceYurtCluster:
		return &events.Blocker{
			Reason: "AskedByYurtCluster", Message: target.ID + " follows the YurtCluster, and would only start again",
			Remedy: "set its spec.rollout.paused, or change its spec back",
		}
	}
	return nil
}
