package datacluster

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// End fixes the outcome of a started operation. It then tidies up, and only afterwards tells its end.
func (s *Situation) End(state events.Kind, why events.Blocker) Action {
	mark := *s.Mark()
	mark.Phase = v1alpha1.PhaseEnding
	mark.Outcome = &v1alpha1.Outcome{State: string(state), Reason: why.Reason, Message: why.Message, Remedy: why.Remedy}
	members := s.Intent().Members
	if state != events.Succeeded {
		members = abandoned(members, mark.ID)
	}
	if !s.mustFence(&mark) {
		members = s.settled(members)
	}
	return SetStatus{Operation: &mark, Members: members}
}

// mustFence reports whether the operation fails while another planner may be about to resize for it.
// Its members are then readmitted only once that resize can no longer land.
func (s *Situation) mustFence(mark *v1alpha1.OperationStatus) bool {
	return mark.Outcome.State == string(events.Failed) && s.interference(mark) == nil && s.midStep(mark)
}

// abandoned undoes the evacuations that an operation made. One that a leaving member had before stays.
func abandoned(members []v1alpha1.MemberIntent, operation string) []v1alpha1.MemberIntent {
	members = slices.Clone(members)
	for i := range members {
		if m := &members[i]; m.Operation == operation && !m.Leaving && !m.Idle() {
			m.Evacuation = ""
		}
	}
	return members
}

// settled gives each member the goal that it has when no operation works on it.
func (v *View) settled(members []v1alpha1.MemberIntent) []v1alpha1.MemberIntent {
	var settled []v1alpha1.MemberIntent
	for _, m := range members {
		m.Leaving, m.Volumes, m.KeepVolumes = false, nil, false
		m.Returns = false
		switch {
		case v.StatefulSet == nil && v.Deleting():
			continue // Nothing is left to talk to.
		case m.Goal == v1alpha1.GoalAbandoned && m.Evacuation == v1alpha1.EvacuatedBySwap && v.Goal(m.Name).Reached:
			if found := v.Survey().Member(m.Name); found != nil {
				m.ID, m.Address = found.ID, found.Address
			}
			m = SwappedOut(m)
		case m.Goal == v1alpha1.GoalFilled || m.Goal == v1alpha1.GoalAbandoned:
			m.Goal = v1alpha1.GoalAbandoned
		case m.Goal == v1alpha1.GoalHandedOver:
			if v.Goal(m.Name).Reached {
				m = SwappedOut(m)
			}
		case v.StatefulSet != nil && !v.Keeps(m.Name):
			if m.ID == "" {
				continue // It never was a member.
			}
			m.Goal, m.Evacuation = v1alpha1.GoalCleared, ""
		case m.Idle() && v.Deleting():
			continue // To readmit it would make N+1.
		case m.Idle() && m.Goal == v1alpha1.GoalForgotten:
		case m.Evacuation != "" && !v.Deleting():
			m.Goal = v1alpha1.GoalEmpty
		default:
			m.Goal, m.Evacuation = v1alpha1.GoalServing, ""
		}
		settled = append(settled, m)
	}
	return settled
}

// done reports whether a settled member needs no intent any more.
func (v *View) done(m v1alpha1.MemberIntent) bool {
	return !m.Goal.Excludes() && m.Goal != v1alpha1.GoalHandedOver && v.Goal(m.Name).Reached
}

// finish tidies up after an operation whose outcome is fixed, and ends its record.
func finish(p Procedure, s *Situation, mark v1alpha1.OperationStatus) Action {
	state, outcome := events.Kind(mark.Outcome.State), mark.Outcome
	if !mark.Active() {
		if state == events.Failed {
			return Write{record.Blocked(state, events.Blocker{Reason: outcome.Reason, Message: outcome.Message, Remedy: outcome.Remedy})}
		}
		return Write{events.Progress{Kind: state, Message: outcome.Message}}
	}

	if state != events.Succeeded {
		if a := s.noteUndoing(outcome.Message); a != nil {
			return a
		}
	}
	if settled := s.settled(s.Intent().Members); !equality.Semantic.DeepEqual(settled, s.Intent().Members) {
		if s.mustFence(&mark) && !s.Fenced {
			return FenceResize{}
		}
		return SetStatus{Operation: &mark, Members: settled}
	}
	// Without a StatefulSet the goals stay in the status, and are pursued if it comes back.
	if s.StatefulSet != nil {
		if a := s.awaitSettled(); a != nil {
			return a
		}
		if s.StatefulSet.Annotations[v1alpha1.OperationAnnotation] != "" {
			return UnmarkStatefulSet{}
		}
		if a := p.Wish(s, state); a != nil && !s.Deleting() {
			return a
		}
	}
	mark.Phase = v1alpha1.PhaseEnded
	return SetStatus{Operation: &mark, Members: slices.DeleteFunc(slices.Clone(s.Intent().Members), s.done)}
}

func (s *Situation) awaitSettled() Action {
	for _, m := range s.Members() {
		var a Action
		switch {
		case m.Goal == v1alpha1.GoalServing:
			a = s.AwaitServing([]v1alpha1.MemberIntent{m})
		case (m.Goal == v1alpha1.GoalCleared || m.Goal == v1alpha1.GoalAbandoned) && !s.done(m):
			a = s.Await(m)
		case m.Goal == v1alpha1.GoalCleared:
			a = s.Note(events.Step{Name: events.StepCleared, Member: m.Name}, "the data system has no entry of Handover's for %s", m.Name)
		}
		if a != nil {
			return a
		}
	}
	return nil
}
