package datacluster

import (
	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// NoteDraining records how far the members that are being emptied have come, and returns nil if the record is up to date.
func (s *Situation) NoteDraining() Action {
	for _, m := range s.Members() {
		goal := s.Goal(m.Name)
		if m.Goal != v1alpha1.GoalEmpty && m.Goal != v1alpha1.GoalHandedOver || !goal.Synced || goal.Queued {
			continue
		}
		if a := s.Note(events.Step{Name: events.StepExcluded, Member: m.Name}, "%s is excluded, and hands over its data", m.Name); a != nil {
			return a
		}
		if s.Op.Did(events.StepEmptied, m.Name) && goal.Reached {
			continue
		}

		// The baseline is our own: a data system may restart its count, and a member may gain data while it waits.
		moved := events.Movement{Total: max(m.Held, goal.Holds), Unit: s.Result.Survey.Unit}
		last := s.Op.Latest(events.StepMoving, m.Name)
		if last != nil {
			moved.Total, moved.Unit = max(moved.Total, last.Step.Moved.Total), last.Step.Moved.Unit
		}
		moved.Done = moved.Total - goal.Holds

		switch {
		case goal.Reached:
			return s.Note(events.Step{Name: events.StepEmptied, Member: m.Name, Moved: &moved}, "%s is empty: moved %s", m.Name, moved)
		case moved.Total > 0 && (last == nil || last.Step.Moved.Percent() != moved.Percent()):
			return Write{record.Step(events.Step{Name: events.StepMoving, Member: m.Name, Moved: &moved}, "%s: moved %s", m.Name, moved)}
		}
	}
	return nil
}

// AwaitServing waits for members to be admitted, and returns nil once all are, and the record says so.
func (s *Situation) AwaitServing(members []v1alpha1.MemberIntent) Action {
	for _, m := range members {
		if !s.Goal(m.Name).Reached {
			return s.Await(members...)
		}
		if a := s.Note(events.Step{Name: events.StepAdmitted, Member: m.Name}, "%s is admitted, and takes data", m.Name); a != nil {
			return a
		}
	}
	return nil
}
