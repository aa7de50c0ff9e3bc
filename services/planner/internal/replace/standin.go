package replace

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/planner/internal/datacluster"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/services/planner/internal/swap"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// keepStandIn has the stand-in made, and made again if someone deletes it.
func keepStandIn(s *datacluster.Situation, r *v1alpha1.Replacement) datacluster.Action {
	pod := standInPod(&s.View, r.StandIn, s.Op.Target)
	if s.Pod(pod) == nil {
		if a := s.Obtain(wire.MakeStandIn); a != nil {
			return a
		}
	}
	return s.Note(events.Step{Name: events.StepStandInMade, Member: pod}, "StatefulSet %s stands in for %s", r.StandIn, s.Op.Target)
}

// Undo implements [datacluster.Undoer]. Even a stand-in that never committed goes only once it is known to be empty.
func (Procedure) Undo(s *datacluster.Situation, why string) datacluster.Action {
	state := s.Mark().Swap
	m := *s.Intent().Member(state.Twin)
	switch {
	case state.Undoing == "":
		m.Goal = v1alpha1.GoalAbandoned
		return enter(s, v1alpha1.StageMovingOut, m, func(swap *v1alpha1.SwapStatus) { swap.Undoing = why })
	case s.Claims == nil:
		return datacluster.ReadClaims{}
	case state.Replacement.Stage == v1alpha1.StageDropping:
		if m.Goal == v1alpha1.GoalEmpty && !holdsNothing(s, m.Name) {
			return enter(s, v1alpha1.StageMovingOut, m) // It has found room after all.
		}
		return dropStandIn(s)
	case m.Goal == v1alpha1.GoalEmpty && holdsNothing(s, m.Name):
		return enter(s, v1alpha1.StageDropping, m)
	}
	return cmp.Or(swap.Dismiss(s, m.Name), enter(s, v1alpha1.StageDropping, m))
}

// holdsNothing reports whether a stand-in has neither a process nor a volume. It then needs no
// proof, which a data system withholds for as long as the member that was to be replaced is down.
func holdsNothing(s *datacluster.Situation, standIn string) bool {
	pod := s.Pod(standIn)
	bound := slices.ContainsFunc(s.ClaimsOf(s.VolumesOf(standIn)), func(claim *corev1.PersistentVolumeClaim) bool { return claim.Spec.VolumeName != "" })
	return !bound && (pod == nil || pod.Spec.NodeName == "")
}

// dropStandIn removes a stand-in that the data system has forgotten or never knew, with its claims. It returns nil when that is done.
func dropStandIn(s *datacluster.Situation) datacluster.Action {
	name := standInPod(&s.View, s.Mark().Swap.Replacement.StandIn, s.Op.Target)
	m, pod := *s.Intent().Member(name), s.Pod(name)
	if s.Claims == nil {
		return datacluster.ReadClaims{}
	}
	if m.Goal.Excludes() {
		return stopStandIn(s, m)
	}
	if pod != nil {
		return s.WaitIfItLasts(datacluster.StillRunning(name), datacluster.Recheck)
	}
	if a := s.Note(events.Step{Name: events.StepStopped, Member: name}, "the stand-in's pod %s is gone", name); a != nil || len(m.Volumes) == 0 {
		return a
	}
	left := s.ClaimsOf(m.Volumes)
	for _, claim := range left {
		if claim.DeletionTimestamp == nil {
			return datacluster.DeleteClaim{Claim: claim}
		}
	}
	var names []string
	for _, volume := range m.Volumes {
		names = append(names, volume.Name)
	}
	return cmp.Or(s.AwaitReleased(left...), s.Note(events.Step{Name: events.StepVolumesDeleted, Member: name}, "deleted %s", record.List(names)))
}

func stopStandIn(s *datacluster.Situation, m v1alpha1.MemberIntent) datacluster.Action {
	// A pod that is going may be going by our doing, and can prove nothing. The coordinator deletes nothing without a look of its own.
	if pod := s.Pod(m.Name); m.Goal == v1alpha1.GoalForgotten && pod != nil && pod.DeletionTimestamp == nil {
		if a := s.ProveEmpty(m); a != nil {
			return a
		}
	}
	if doubt := s.Consents[wire.DropStandIn.Subject()].Wait; doubt != nil && doubt.Reason == wire.ReasonVolumesInDoubt {
		return cmp.Or(s.NoteVolumesKept(m.Name, doubt.Message), s.SpareVolumes(m), datacluster.Action(datacluster.Idle{Again: datacluster.Poll}))
	}
	if a := s.Obtain(wire.DropStandIn); a != nil {
		return a
	}
	if m.Goal = v1alpha1.GoalStopped; !m.KeepVolumes {
		m.Volumes = s.VolumesOf(m.Name)
	}
	return s.Aim(m)
}
