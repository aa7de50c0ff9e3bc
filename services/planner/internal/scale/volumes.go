package scale

import (
	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/planner/internal/datacluster"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// applyVolumePolicy deals with the claims of a member whose pod is gone, and returns nil when that is done.
func applyVolumePolicy(s *datacluster.Situation, m v1alpha1.MemberIntent) datacluster.Action {
	if len(m.Volumes) == 0 {
		return nil
	}
	if a := s.SpareVolumes(m); a != nil {
		return a
	}
	var names []string
	for _, volume := range m.Volumes {
		names = append(names, volume.Name)
	}
	deleted := events.Step{Name: events.StepVolumesDeleted, Member: m.Name}
	switch {
	case s.Op.Did(deleted.Name, m.Name):
		return nil
	case s.Cluster.Spec.Volumes.WhenScaled == v1alpha1.DeleteVolumes:
	case s.DeletesOwnVolumes():
		return s.Note(deleted, "the StatefulSet's own policy deletes %s", record.List(names))
	default:
		return s.Note(events.Step{Name: events.StepVolumesKept, Member: m.Name}, "kept %s", record.List(names))
	}

	// Only the very claims that were proven empty go, never others of their names (rule LookBeforeDestroying).
	left := s.ClaimsOf(m.Volumes)
	for _, claim := range left {
		switch {
		case claim.DeletionTimestamp != nil:
		case s.Untouched():
			return datacluster.DeleteClaim{Claim: claim}
		default:
			return s.Note(events.Step{Name: events.StepVolumesKept, Member: m.Name},
				"kept %s, because someone else has changed StatefulSet %s, and %s may have run again since its proof (rule %s)",
				claim.Name, s.StatefulSet.Name, m.Name, events.LookBeforeDestroying)
		}
	}
	if a := s.AwaitReleased(left...); a != nil {
		return a
	}
	return s.Note(deleted, "deleted %s", record.List(names))
}
