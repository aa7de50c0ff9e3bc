package datacluster

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const (
	// protectionFinalizer is Kubernetes' own, and goes within moments unless a pod uses the claim.
	protectionFinalizer = "kubernetes.io/pvc-protection"
	claimPoll           = 25 * time.Millisecond
)

// Claim returns the named claim, or nil.
func (s *Situation) Claim(name string) *corev1.PersistentVolumeClaim {
	if i := slices.IndexFunc(s.Claims, func(claim *corev1.PersistentVolumeClaim) bool { return claim.Name == name }); i >= 0 {
		return s.Claims[i]
	}
	return nil
}

// VolumesOf returns the claims that the StatefulSet's templates give a pod.
func (s *Situation) VolumesOf(pod string) []v1alpha1.Volume {
	var volumes []v1alpha1.Volume
	for _, template := range s.StatefulSet.Spec.VolumeClaimTemplates {
		if claim := s.Claim(kube.ClaimName(template.Name, pod)); claim != nil {
			volumes = append(volumes, v1alpha1.Volume{Name: claim.Name, UID: claim.UID})
		}
	}
	return volumes
}

// ClaimsOf returns those very claims that still exist, and never others of their names.
func (s *Situation) ClaimsOf(volumes []v1alpha1.Volume) []*corev1.PersistentVolumeClaim {
	return slices.DeleteFunc(slices.Clone(s.Claims), func(claim *corev1.PersistentVolumeClaim) bool {
		return !slices.Contains(volumes, v1alpha1.Volume{Name: claim.Name, UID: claim.UID})
	})
}

// SpareVolumes takes a member's volumes out of the policy's reach for good, once any proof has
// asked for that, since the next may no longer see the cause. It returns nil when that is done.
func (s *Situation) SpareVolumes(m v1alpha1.MemberIntent) Action {
	if proof := s.Proof; proof != nil && proof.Member == m.Name && proof.KeepVolumes != "" && !roster.NeverRan(s.Mark().Swap, s.Pod(m.Name)) {
		if a := s.NoteVolumesKept(m.Name, proof.KeepVolumes); a != nil {
			return a
		}
	}
	if m.KeepVolumes || !s.Op.Did(events.StepVolumesKept, m.Name) {
		return nil
	}
	m.KeepVolumes, m.Volumes = true, nil // They stay kept if the record is lost.
	return s.Aim(m)
}

// NoteVolumesKept puts a doubt on the record, from which [Situation.SpareVolumes] takes it.
func (s *Situation) NoteVolumesKept(member, because string) Action {
	return s.Note(events.Step{Name: events.StepVolumesKept, Member: member}, "the volumes of %s will be kept, because %s (rule %s)", member, because, events.ProvenEmpty)
}

// AwaitReleased waits for Kubernetes to let go of deleted claims, and returns nil once it has.
func (s *Situation) AwaitReleased(claims ...*corev1.PersistentVolumeClaim) Action {
	for _, claim := range claims {
		if slices.Contains(claim.Finalizers, protectionFinalizer) {
			return s.AwaitGone(claim)
		}
	}
	return nil
}

// AwaitGone waits for a deleted claim to go, quietly at first.
func (s *Situation) AwaitGone(claim *corev1.PersistentVolumeClaim) Action {
	return s.WaitIfItLasts(events.Blocker{
		Reason: "ClaimInUse", Message: "claim " + claim.Name + " is deleted, but Kubernetes has not released it",
		Remedy: "stop any other pod that uses it",
	}, claimPoll)
}
