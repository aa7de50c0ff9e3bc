package datacluster

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Decide returns the next thing to do for an unfinished operation.
func Decide(p Procedure, s *Situation) Action {
	mark := s.Mark()
	switch {
	case mark == nil:
		return begin(p, s)
	case s.Op.Plan == nil:
		return Write{planned(p, s, *mark, s.Members())}
	case mark.Active() && len(s.Intent().Members) > 0 && !s.Command.For(s.Cluster):
		return SendCommand{}
	case mark.Outcome != nil:
		return finish(p, s, *mark)
	}
	if failure := cmp.Or(s.interference(mark), s.abort()); failure != nil {
		return s.End(events.Failed, s.withStandIn(*failure))
	}
	switch {
	case !s.Committed():
		if a := s.turnBack(p); a != nil {
			return a
		}
	case s.Op.Did(events.StepUndoing, ""):
		return Idle{Poll} // Another planner has ended it since the DataCluster was read.
	case s.Deleting() && !s.midStep(mark) && mark.Swap == nil: // A swap goes on, or it would strand its data half-way.
		return s.End(events.Failed, events.Blocker{
			Reason: "Deleting", Message: fmt.Sprintf("DataCluster %s is being deleted, so this stops at %d members", s.Cluster.Name, s.Size()),
			Remedy: "make it again once it is gone, and ask again",
		})
	}
	return p.Proceed(s)
}

const turningBack = "turning back: "

// turnBack undoes an operation that is no longer wanted, or returns nil. The
// record comes first, as that is where it races with the point of no return.
func (s *Situation) turnBack(p Procedure) Action {
	if undoing := s.Op.Latest(events.StepUndoing, ""); undoing != nil {
		why := strings.TrimPrefix(undoing.Message, turningBack)
		if undoer, ok := p.(Undoer); ok {
			if a := undoer.Undo(s, why); a != nil {
				return a
			}
		}
		return s.End(events.Cancelled, events.Blocker{Message: why})
	}
	why := s.unwanted(p)
	if s.Deleting() {
		why = "DataCluster " + s.Cluster.Name + " is being deleted"
	}
	if why == "" {
		return nil
	}
	return s.noteUndoing(why)
}

func (s *Situation) noteUndoing(why string) Action {
	return s.Note(events.Step{Name: events.StepUndoing}, turningBack+"%s", why)
}

func (s *Situation) unwanted(p Procedure) string {
	if s.Op.CancelRequested() {
		return onRequest
	}
	return p.Overtaken(s)
}

const onRequest = "cancelled on request"

// CancelledOnRequest tells an operation that someone cancelled from one that a later wish overtook, also if its record was lost.
func (s *Situation) CancelledOnRequest() bool {
	mark := s.Mark()
	return s.Op.CancelRequested() || mark != nil && mark.Outcome != nil && mark.Outcome.Message == onRequest
}

// midStep reports whether a resize is due that another planner may be about to make: that of
// a growth, or that for a member which the data system may have let go already.
func (s *Situation) midStep(mark *v1alpha1.OperationStatus) bool {
	return mark.To > s.Size() || mark.Swap == nil && slices.ContainsFunc(s.Members(), func(m v1alpha1.MemberIntent) bool { return m.Goal == v1alpha1.GoalForgotten })
}

// interference says how the StatefulSet has stopped being the one that was planned for, if it has.
func (s *Situation) interference(mark *v1alpha1.OperationStatus) *events.Blocker {
	failure := &events.Blocker{
		Reason: "StatefulSetChanged", Rule: events.LookBeforeDestroying,
		Remedy: "no further volume was deleted; check the data system's health, then ask again",
	}
	set := s.StatefulSet
	switch {
	case set == nil || set.UID != mark.StatefulSetUID || set.DeletionTimestamp != nil:
		failure.Message = "StatefulSet " + s.Cluster.Spec.StatefulSet + " was deleted"
	case kube.FirstOrdinal(set) != mark.FirstOrdinal:
		failure.Message = "someone else changed the first ordinal of StatefulSet " + set.Name
	case s.Size() != s.sizeLeft(mark):
		failure.Message = fmt.Sprintf("someone else resized StatefulSet %s from %d to %d", set.Name, s.sizeLeft(mark), s.Size())
	default:
		return nil
	}
	return failure
}

// sizeLeft is the size at which the operation last left the StatefulSet.
func (s *Situation) sizeLeft(mark *v1alpha1.OperationStatus) int32 {
	annotations := s.StatefulSet.Annotations
	if size, err := strconv.ParseInt(annotations[v1alpha1.ReplicasAnnotation], 10, 32); err == nil && annotations[v1alpha1.OperationAnnotation] == mark.ID {
		return int32(size)
	}
	return mark.From
}

// Untouched reports whether nobody has changed the StatefulSet's spec since the operation last resized it.
// Its size alone would not show that it was grown and shrunk again.
func (s *Situation) Untouched() bool {
	return s.StatefulSet.Annotations[v1alpha1.GenerationAnnotation] == strconv.FormatInt(s.StatefulSet.Generation, 10)
}

func planned(p Procedure, s *Situation, op v1alpha1.OperationStatus, members []v1alpha1.MemberIntent) events.Progress {
	plan := p.Describe(&s.View, op, members)
	plan.Warnings = append(plan.Warnings, s.warnings...)
	if s.Check != nil {
		plan.Warnings = append(append(plan.Warnings, s.Check.Warnings...), s.Check.Survey.Warnings...)
	}
	// A restore has no member of its own until its point of no return.
	if target := s.Intent().Member(op.Target); target != nil {
		members = merge(members, []v1alpha1.MemberIntent{*target})
	}
	for _, m := range members {
		if m.Foreign {
			plan.Warnings = append(plan.Warnings, foreignExclusion(m.Name))
		}
	}
	return events.Progress{Kind: events.Planned, Message: plan.Steps[0], Plan: &plan}
}

func foreignExclusion(member string) string {
	return fmt.Sprintf("someone else has excluded %s in the data system, and Handover leaves their entry in place (rule %s)", member, events.OnlyOurs)
}
