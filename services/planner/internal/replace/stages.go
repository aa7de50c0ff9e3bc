package replace

import (
	"cmp"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/planner/internal/datacluster"
	"github.com/handover-dev/handover/services/planner/internal/swap"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

func (Procedure) Proceed(s *datacluster.Situation) datacluster.Action {
	r := s.Mark().Swap.Replacement
	if r.Stage != v1alpha1.StageMovingOut {
		// A record that was begun again must say so too, or it would accept a cancellation.
		if a := s.Commit("the stand-in has taken the member's place"); a != nil {
			return a
		}
	}
	if r.Stage == v1alpha1.StageDropping {
		return cmp.Or(dropStandIn(s), s.End(events.Succeeded, events.Blocker{Message: s.Op.Target + " is replaced"}))
	}
	if a := keepStandIn(s, r); a != nil {
		return a
	}
	switch r.Stage {
	case v1alpha1.StageMovingOut:
		return moveOut(s)
	case v1alpha1.StageStopping:
		return stop(s, r)
	case v1alpha1.StageRenewing:
		return renew(s, r)
	default:
		return moveBack(s)
	}
}

// enter moves on to a stage, or back to one, with the intent for the member that it is about.
func enter(s *datacluster.Situation, stage v1alpha1.ReplacementStage, m v1alpha1.MemberIntent, edits ...func(*v1alpha1.SwapStatus)) datacluster.Action {
	mark := s.Mark().DeepCopy()
	mark.Swap.Replacement.Stage = stage
	for _, edit := range edits {
		edit(mark.Swap)
	}
	return datacluster.SetStatus{Operation: mark, Members: swap.Instead(s, m.Name, m)}
}

func moveOut(s *datacluster.Situation) datacluster.Action {
	if a := swap.Exchange(s); a != nil {
		return a
	}
	m, pod := *s.Intent().Member(s.Op.Target), s.Pod(s.Op.Target)
	if pod == nil {
		return awaitPod(s)
	}
	if kube.AwaitsClaims(pod) {
		return datacluster.Idle{Again: datacluster.Recheck} // It is about to be let go, and must be seen running first.
	}
	if a := cmp.Or(s.Obtain(wire.Pin), s.MayRemove(m)); a != nil {
		return a
	}
	return enter(s, v1alpha1.StageStopping, m, func(swap *v1alpha1.SwapStatus) { swap.Replacement.Pod = pod.UID })
}

// stop deletes the member's pod, and has the data system confirm that nothing reached it meanwhile. Its volumes are still untouched.
func stop(s *datacluster.Situation, r *v1alpha1.Replacement) datacluster.Action {
	m, pod := *s.Intent().Member(s.Op.Target), s.Pod(s.Op.Target)
	switch stalled := s.Goal(m.Name).Stalled; {
	case pod == nil:
		return awaitPod(s)
	case pod.UID == r.Pod && pod.DeletionTimestamp != nil:
		return s.WaitIfItLasts(datacluster.StillRunning(m.Name), datacluster.Recheck)
	case pod.UID == r.Pod:
		return cmp.Or(s.Obtain(wire.Pin), s.MayRemove(m), datacluster.Action(datacluster.DeletePod{Pod: pod}))
	case !kube.AwaitsClaims(pod), stalled != nil && stalled.Reason == driver.ReasonStillHolds:
		return emptyAgain(s, m)
	case m.Goal != v1alpha1.GoalCleared:
		m.Goal = v1alpha1.GoalCleared
		return s.Aim(m)
	case !s.Goal(m.Name).Reached:
		return s.Await(m)
	}
	return cmp.Or(s.Note(events.Step{Name: events.StepStopped, Member: m.Name}, "pod %s has stopped, and its next is held back", m.Name), enter(s, v1alpha1.StageRenewing, m))
}

// emptyAgain goes back for a member that has run, or been given something, since its proof (rule ProvenEmpty).
func emptyAgain(s *datacluster.Situation, m v1alpha1.MemberIntent) datacluster.Action {
	m.Goal = v1alpha1.GoalEmpty
	return enter(s, v1alpha1.StageMovingOut, m, func(swap *v1alpha1.SwapStatus) {
		// While Pod is set, the coordinator lets the member back onto a cordoned node, where no new volume may be made.
		if slices.ContainsFunc(swap.Replacement.Claims, func(old v1alpha1.ReplacedClaim) bool {
			claim := s.Claim(kube.ClaimName(old.Template, m.Name))
			return claim == nil || claim.UID != old.UID || claim.DeletionTimestamp != nil
		}) {
			swap.Replacement.Pod = ""
		}
	})
}

func awaitPod(s *datacluster.Situation) datacluster.Action {
	return s.WaitIfItLasts(events.Blocker{
		Reason: "PodMissing", Message: "the StatefulSet has not made pod " + s.Op.Target + " again yet",
		Remedy: "if that lasts, see why with: kubectl describe statefulset " + s.StatefulSet.Name + " -n " + s.Op.Namespace,
	}, datacluster.Recheck)
}

// renew gives the member new claims while its pod is held back, and then begins the second swap.
func renew(s *datacluster.Situation, r *v1alpha1.Replacement) datacluster.Action {
	m, pod := *s.Intent().Member(s.Op.Target), s.Pod(s.Op.Target)
	switch {
	case pod == nil:
		return awaitPod(s)
	case !kube.AwaitsClaims(pod):
		return emptyAgain(s, m)
	}
	if a := renewClaims(s, m, r); a != nil {
		return a
	}

	standIn := s.Mark().Swap.Twin
	switch {
	case s.Unanswered != nil:
		return s.Wait(*s.Unanswered, datacluster.Poll)
	case s.Check == nil:
		twin := v1alpha1.MemberIntent{Name: m.Name, Goal: v1alpha1.GoalFilled, Partner: &v1alpha1.Partner{Name: standIn}}
		return datacluster.AskCheck{Question: wire.CheckQuestion{Cluster: wire.Ref(s.Cluster), Twin: &twin}}
	}
	if blocker := cmp.Or(s.Check.Survey.Fault, s.Check.Survey.Unreachable, s.Check.Refusal, s.Check.Wait); blocker != nil {
		return s.Wait(*blocker, datacluster.Poll)
	}
	return enter(s, v1alpha1.StageMovingBack, datacluster.Twin(s.Op.ID, m.Name, standIn, s.Check),
		func(swap *v1alpha1.SwapStatus) { swap.Source, swap.Twin = standIn, m.Name })
}

func moveBack(s *datacluster.Situation) datacluster.Action {
	if pod := s.Pod(s.Op.Target); pod != nil && pod.Spec.NodeName != "" {
		if a := s.Note(events.Step{Name: events.StepRecreated, Member: pod.Name}, "pod %s starts on node %s, with empty volumes", pod.Name, pod.Spec.NodeName); a != nil {
			return a
		}
	}
	if a := swap.Exchange(s); a != nil {
		return a
	}
	return enter(s, v1alpha1.StageDropping, *s.Intent().Member(s.Mark().Swap.Source))
}
