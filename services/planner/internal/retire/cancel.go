package retire

import (
	"fmt"
	"strings"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const turningBack = "turning back: "

// unwanted says why the operation should stop, or returns "".
func (s *situation) unwanted() string {
	if s.op.CancelRequested() {
		return "cancelled on request"
	}
	for _, n := range s.nodes {
		switch {
		case s.op.Request.Source == record.SourceAnnotation && !asksToRetire(n.Node):
			return n.Name + " no longer has the annotation " + v1alpha1.RetireAnnotation
		case markedBy(n.Node) == s.op.ID && !n.Spec.Unschedulable && !s.op.DryRun():
			return "someone uncordoned " + n.Name
		}
	}
	for _, c := range s.children {
		if s.owns(c) && c.State == events.Cancelled {
			return "the replacement of " + c.member() + " was cancelled"
		}
	}
	return ""
}

// turnBack stops what can be stopped, and lifts only our own cordons (rule OnlyOurs). It returns nil while the operation is wanted.
func (s *situation) turnBack() action {
	undoing := s.op.Latest(events.StepUndoing, "")
	if undoing == nil {
		if why := s.unwanted(); why != "" {
			return s.note(events.Step{Name: events.StepUndoing}, turningBack+"%s", why)
		}
		return nil
	}
	for _, c := range s.children {
		if s.stops(c) && !c.CancelRequested() {
			return cancelChild{c}
		}
	}
	for _, n := range s.nodes {
		if markedBy(n.Node) == s.op.ID {
			return change{n, giveBack}
		}
		how := "takes pods again"
		if n.Spec.Unschedulable {
			how = "keeps its cordon, which is not Handover's"
		}
		if a := s.note(n.step(events.StepReturned), "%s %s", n.Name, how); a != nil && s.op.Did(events.StepCordoned, n.Name) {
			return a
		}
	}
	if a := s.follow(); a != nil {
		return a
	}
	outcome := strings.TrimPrefix(undoing.Message, turningBack)
	for _, c := range s.children {
		switch {
		case s.stops(c):
			return s.wait(events.Blocker{Reason: "Undoing", Message: "the replacement of " + c.member() + " is being undone", Remedy: "follow that with: " + watch(c.Record)})
		case c.Unfinished():
			outcome += fmt.Sprintf("; the replacement of %s goes on", c.member())
		}
	}
	return end(events.Cancelled, "%s", outcome)
}

// stops reports whether a child is ours to cancel, and can still be.
func (s *situation) stops(c child) bool {
	return s.owns(c) && c.Unfinished() && !c.PastPointOfNoReturn()
}
