package simulation

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// repeatable are the steps that a record may hold more than once for a member.
var repeatable = []events.StepName{
	events.StepMoving, events.StepCopying, events.StepProven, events.StepWishDeferred, events.StepChanging, events.StepSoaked, events.StepChildStarted,
	events.StepChildEnded, events.StepVacating, events.StepEvicted,
}

func continuesItsRecord(_ *world, p appended) error {
	blocked := p.Kind == events.Waiting || p.Kind == events.Rejected || p.Kind == events.Failed
	switch {
	case p.to.Ended():
		return fmt.Errorf("adds to %s after its end", p.Operation)
	case p.Number != len(p.to.Events)+1:
		return fmt.Errorf("gives event %d of %s the number %d", len(p.to.Events)+1, p.Operation, p.Number)
	case (p.Kind == events.Accepted) != (p.Number == 1):
		return fmt.Errorf("makes event %d of %s %s", p.Number, p.Operation, p.Kind)
	case p.Kind == events.Planned && p.to.Plan != nil:
		return fmt.Errorf("plans %s twice", p.Operation)
	case p.Message == "" || blocked && (p.Blocker == nil || p.Blocker.Reason == "" || p.Blocker.Remedy == ""):
		return fmt.Errorf("writes %s to %s without the cause and the way out: %q", p.Kind, p.Operation, p.Message)
	case p.Step != nil && p.to.Did(p.Step.Name, p.Step.Member) && !slices.Contains(repeatable, p.Step.Name):
		return fmt.Errorf("repeats step %s in %s", p.Step.Name, p.Operation)
	}
	return nil
}

func dryRunWritesNothing(w *world, change written[client.Object]) error {
	if w.running.job == "operation" && w.history.sent[w.running.key].Data.DryRun {
		return fmt.Errorf("changes %s in a dry run", cmp.Or(change.before, change.after).GetName())
	}
	return nil
}

func rejectsOnlyTheUnstarted(_ *world, p appended) error {
	if p.Kind == events.Rejected && p.Verb != events.VerbCancel && p.Verb != events.VerbRetire && p.to.Request != nil && !p.to.Request.Data.All && p.to.Plan != nil && !p.to.DryRun() {
		return fmt.Errorf("rejects %s, which has started", p.Operation)
	}
	return nil
}

func cancelsOnlyInTime(_ *world, p appended) error {
	passes := p.Step != nil && p.Step.Name == events.StepPointOfNoReturn
	switch {
	case p.Kind == events.Cancelled && p.to.Did(events.StepPointOfNoReturn, ""):
		return fmt.Errorf("cancels %s after its point of no return", p.Operation)
	case passes && p.to.Did(events.StepUndoing, ""):
		return fmt.Errorf("takes %s past its point of no return after turning back", p.Operation)
	}
	return nil
}

// keepsItsCommitment is the same promise in the status, which outlasts the bus.
func keepsItsCommitment(_ *world, c written[*v1alpha1.DataCluster]) error {
	was, is := c.before.Status.Operation, c.after.Status.Operation
	if was != nil && was.Phase == v1alpha1.PhaseCommitted && is != nil && is.Outcome != nil && is.Outcome.State == string(events.Cancelled) {
		return errors.New("cancels " + was.ID + ", which is committed")
	}
	return nil
}
