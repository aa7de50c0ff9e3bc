package scale

import (
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/planner/internal/datacluster"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// shrink removes the members one at a time, highest ordinal first. Stopping several at once can
// cost a quorum, and forgetting several first can leave them unready and the StatefulSet stuck.
func shrink(s *datacluster.Situation) datacluster.Action {
	if s.Committed() {
		if a := s.Commit(noWayBack); a != nil {
			return a
		}
	}
	if a := s.NoteDraining(); a != nil {
		return a
	}
	for _, m := range s.Members() {
		var a datacluster.Action
		switch m.Goal {
		case v1alpha1.GoalEmpty:
			a = letGo(s, m)
		case v1alpha1.GoalForgotten:
			a = stop(s, m)
		default:
			a = dispose(s, m)
		}
		if a != nil {
			return a
		}
	}
	return succeed(s)
}

const noWayBack = "the data system is about to let a member go"

// letGo has the data system forget a member, once that is proven empty.
func letGo(s *datacluster.Situation, m v1alpha1.MemberIntent) datacluster.Action {
	// Waiting for all that can be emptied now keeps the way back open for as long as possible.
	draining := slices.DeleteFunc(s.Members(), func(other v1alpha1.MemberIntent) bool {
		goal := s.Goal(other.Name)
		return other.Goal != v1alpha1.GoalEmpty || goal.Reached || other.Name != m.Name && (goal.Queued || s.Committed())
	})
	if len(draining) > 0 {
		return s.Await(draining...)
	}
	if a := s.MayRemove(m); a != nil {
		return a
	}
	if a := s.Commit(noWayBack); a != nil {
		return a
	}
	m.Goal, m.Evacuation = v1alpha1.GoalForgotten, ""
	if !m.KeepVolumes {
		m.Volumes = s.VolumesOf(m.Name)
	}
	return s.Aim(m)
}

// stop shrinks the StatefulSet by a member that is forgotten, and proven empty once more.
func stop(s *datacluster.Situation, m v1alpha1.MemberIntent) datacluster.Action {
	if !s.Keeps(m.Name) {
		if a := s.Note(events.Step{Name: events.StepResized, Member: m.Name}, "StatefulSet %s is shrunk to %d", s.StatefulSet.Name, s.Size()); a != nil {
			return a
		}
		m.Goal = v1alpha1.GoalStopped
		return s.Aim(m)
	}
	if !s.Goal(m.Name).Reached {
		return s.Await(m)
	}
	if a := s.Note(events.Step{Name: events.StepForgotten, Member: m.Name}, "the data system has let %s go", m.Name); a != nil {
		return a
	}
	if a := s.MayRemove(m); a != nil {
		return a
	}
	return datacluster.Resize{Replicas: s.Size() - 1}
}

// dispose waits for a removed member's pod to go, and applies the volume policy. It returns nil when that is done.
func dispose(s *datacluster.Situation, m v1alpha1.MemberIntent) datacluster.Action {
	if s.Pod(m.Name) != nil {
		return s.Wait(datacluster.StillRunning(m.Name), datacluster.Recheck)
	}
	if a := s.Note(events.Step{Name: events.StepStopped, Member: m.Name}, "pod %s is gone", m.Name); a != nil {
		return a
	}
	return applyVolumePolicy(s, m)
}
