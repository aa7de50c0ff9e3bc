package swap

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/services/planner/internal/datacluster"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Exchange is the transaction, N -> N+1 -> N. It returns nil once the twin has the slot, and the source is empty and forgotten.
func Exchange(s *datacluster.Situation) datacluster.Action {
	swap := s.Mark().Swap
	if !HasCommitted(s) {
		return fill(s, swap)
	}
	if a := s.Commit(noWayBack); a != nil {
		return a
	}
	if a := s.Note(events.Step{Name: events.StepCommitted, Member: swap.Twin}, "%s has taken the place of %s", swap.Twin, swap.Source); a != nil {
		return a
	}
	return Dismiss(s, swap.Source)
}

// HasCommitted reports whether the twin holds the slot.
func HasCommitted(s *datacluster.Situation) bool {
	swap := s.Mark().Swap
	return roster.Holder(s.Cluster, swap.Identity.LogicalID) == swap.Twin
}

const noWayBack = "the twin is about to take the member's place"

// fill waits for the twin's copy, and then commits.
func fill(s *datacluster.Situation, swap *v1alpha1.SwapStatus) datacluster.Action {
	twin := *s.Intent().Member(swap.Twin)
	if blocker := notRunning(s, twin.Name); blocker != nil {
		return s.WaitIfItLasts(*blocker, datacluster.Recheck)
	}
	if a := noteCopying(s, twin); a != nil {
		return a
	}
	if !s.Goal(twin.Name).Reached {
		return s.Await(twin)
	}
	if copied := (events.Step{Name: events.StepCopied, Member: twin.Name}); !s.Op.Did(copied.Name, copied.Member) {
		if a := passGate(s); a != nil {
			return a
		}
		return s.Note(copied, "%s is ready to take the place of %s", twin.Name, swap.Source)
	}
	if swap.Hold && !s.Op.Did(events.StepReleased, "") {
		return s.Wait(events.Blocker{
			Reason: ReasonHeld, Message: "the swap is held, and " + twin.Name + " keeps up",
			Remedy: fmt.Sprintf("commit it with `handover complete %s`, or undo it with `handover cancel %[1]s`", s.Op.ID),
		}, datacluster.Recheck)
	}
	return commit(s, twin)
}

// ReasonHeld is why a swap waits for a complete request.
const ReasonHeld = "Held"

// commit is one write: the source's new goal gives its slot to the twin. The gate comes last, as it does not keep.
func commit(s *datacluster.Situation, twin v1alpha1.MemberIntent) datacluster.Action {
	was := twin.Partner
	source := v1alpha1.MemberIntent{
		Name: was.Name, Goal: v1alpha1.GoalHandedOver, Operation: s.Op.ID, ID: was.ID, Address: was.Address, Foreign: was.Foreign, Held: twin.Held,
		Partner: &v1alpha1.Partner{Name: twin.Name, Assignment: was.Assignment},
	}
	if a := s.TakePermit(source); a != nil {
		return a
	}
	if a := passGate(s); a != nil {
		return a
	}
	if survey := s.Survey(); survey != nil && survey.Member(twin.Name) != nil {
		source.Partner.ID, source.Partner.Address = survey.Member(twin.Name).ID, survey.Member(twin.Name).Address
	}
	if a := s.Note(events.Step{Name: events.StepGateOpen, Member: twin.Name, Evidence: s.Gate.Evidence}, "the gate is open for %s", twin.Name); a != nil {
		return a
	}
	// The record comes first, as that is where the commit races with a cancellation.
	if a := s.Note(events.Step{Name: events.StepPointOfNoReturn}, "point of no return: %s", noWayBack); a != nil {
		return a
	}
	mark := *s.Mark()
	mark.Phase = v1alpha1.PhaseCommitted
	return datacluster.SetStatus{Operation: &mark, Members: Instead(s, twin.Name, source)}
}

// Instead returns the cluster's intent with one member's entry exchanged for another's.
func Instead(s *datacluster.Situation, name string, m v1alpha1.MemberIntent) []v1alpha1.MemberIntent {
	others := slices.DeleteFunc(slices.Clone(s.Intent().Members), func(other v1alpha1.MemberIntent) bool { return other.Name == name || other.Name == m.Name })
	return append([]v1alpha1.MemberIntent{m}, others...)
}

// passGate is rule KeepReplication for a commit. It returns nil only with a fresh answer that names the twin.
func passGate(s *datacluster.Situation) datacluster.Action {
	if a := s.FreshGate(); a != nil {
		return a
	}
	if s.Gate.OpenFor == s.Mark().Swap.Twin && len(s.Gate.Blockers) == 0 {
		return nil
	}
	first := events.Blocker{Reason: "NoEvidence", Message: "the gate gave no evidence that " + s.Mark().Swap.Twin + " has a whole copy"}
	if len(s.Gate.Blockers) > 0 {
		first = s.Gate.Blockers[0]
	}
	if more := len(s.Gate.Blockers) - 1; more > 0 {
		first.Message += fmt.Sprintf(" (`handover complete %s --dry-run` lists %d more)", s.Op.ID, more)
	}
	first.Rule = cmp.Or(first.Rule, events.KeepReplication)
	return s.Wait(first, datacluster.Poll)
}

// notRunning explains a twin that has no pod on a node.
func notRunning(s *datacluster.Situation, twin string) *events.Blocker {
	pod, way := s.Pod(twin), ""
	if !s.Committed() {
		way = ", or cancel the operation"
	}
	if pod == nil {
		return &events.Blocker{Reason: "TwinDown", Message: "pod " + twin + " does not exist", Remedy: "if that lasts, read the events of what makes it" + way}
	}
	if c := kube.PodCondition(pod, corev1.PodScheduled); c != nil && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable {
		return &events.Blocker{
			Reason: "NoRoom", Message: fmt.Sprintf("pod %s stays Pending, for an autoscaler to see: %s", twin, kube.Shorten(c.Message, 500)),
			Remedy: "make room in its zone" + way,
		}
	}
	return nil
}

func noteCopying(s *datacluster.Situation, twin v1alpha1.MemberIntent) datacluster.Action {
	goal := s.Goal(twin.Name)
	if !goal.Synced || goal.Holds == 0 && !goal.Reached || s.Op.Did(events.StepCopied, twin.Name) {
		return nil
	}
	moved := events.Movement{Total: max(twin.Held, goal.Holds), Unit: s.Result.Survey.Unit}
	moved.Done = moved.Total - goal.Holds
	// A system that copies only after the commit has nothing missing from the start, and nothing to report.
	last := s.Op.Latest(events.StepCopying, twin.Name)
	if last == nil && goal.Reached || last != nil && last.Step.Moved.Percent() >= moved.Percent() {
		return nil
	}
	return datacluster.Write{Entry: record.Step(events.Step{Name: events.StepCopying, Member: twin.Name, Moved: &moved}, "%s: copied %s", twin.Name, moved)}
}

// Dismiss takes an idle member out of the data system. It returns nil once that has forgotten it.
func Dismiss(s *datacluster.Situation, member string) datacluster.Action {
	m := *s.Intent().Member(member)
	if a := s.NoteDraining(); a != nil {
		return a
	}
	if !s.Goal(m.Name).Reached {
		return s.Await(m)
	}
	// A stand-in may be surveyed only after its replacement has turned back. With no ID, its exclusion would never be cleared.
	if found := s.Survey().Member(m.Name); m.ID == "" && found != nil && found.ID != "" {
		if m.ID, m.Address = found.ID, found.Address; m.Goal == v1alpha1.GoalForgotten {
			return s.Aim(m)
		}
	}
	switch m.Goal {
	case v1alpha1.GoalHandedOver, v1alpha1.GoalAbandoned:
		m.Returns = s.Mark().Swap.Replacement != nil && m.Name == s.Op.Target
		return s.Aim(datacluster.SwappedOut(m))
	case v1alpha1.GoalEmpty:
		if a := s.ProveEmpty(m); a != nil {
			return a
		}
		m.Goal = v1alpha1.GoalForgotten
		return s.Aim(m)
	}
	return s.Note(events.Step{Name: events.StepForgotten, Member: m.Name}, "the data system has let %s go", m.Name)
}
