package datacluster

import (
	"slices"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// proofLife is how long evidence counts as fresh, by the clock of the planner that received it.
const proofLife = 5 * time.Second

// ProveEmpty is rule ProvenEmpty. It returns nil only with fresh, positive evidence
// in hand and on record. The syncer's progress reports are no evidence: they may be old.
func (s *Situation) ProveEmpty(m v1alpha1.MemberIntent) Action {
	if a := s.SpareVolumes(m); a != nil {
		return a
	}
	proof := s.Proof
	switch {
	case s.Unanswered != nil:
		return s.Wait(*s.Unanswered, Poll)
	case proof == nil || proof.Member != m.Name || s.Now.Sub(proof.Received) > proofLife:
		return AskProof{Question: wire.ProofQuestion{Cluster: wire.Ref(s.Cluster), Member: m}}
	case !proof.Empty:
		doubt := events.Blocker{Reason: "NoEvidence", Message: "the driver gave no evidence that " + m.Name + " is empty"}
		if proof.Doubt != nil {
			doubt = *proof.Doubt
		}
		doubt.Rule = events.ProvenEmpty
		return s.Wait(doubt, Poll)
	case m.KeepVolumes && m.Leaving && s.DeletesOwnVolumes():
		return s.Wait(events.Blocker{
			Reason: "VolumesAtRisk", Rule: events.ProvenEmpty,
			Message: "the volumes of " + m.Name + " must be kept, and the StatefulSet's own policy would delete them",
			Remedy:  "set its persistentVolumeClaimRetentionPolicy.whenScaled to Retain",
		}, Recheck)
	case !onRecord(s, m.Name, proof.Evidence):
		return Write{Entry: record.Step(events.Step{Name: events.StepProven, Member: m.Name, Evidence: proof.Evidence},
			"%s is proven empty, and the rest fully replicated", m.Name)}
	}
	return nil
}

// onRecord reports whether the record has this evidence for the step at hand, so that a pass which is repeated does not repeat it.
func onRecord(s *Situation, member string, evidence []string) bool {
	proven, forgotten := s.Op.Latest(events.StepProven, member), s.Op.Latest(events.StepForgotten, member)
	return proven != nil && slices.Equal(proven.Step.Evidence, evidence) && (forgotten == nil || forgotten.Number < proven.Number)
}

// MayRemove returns nil with a permit and a proof in hand. The proof comes last, as it does not keep.
func (s *Situation) MayRemove(m v1alpha1.MemberIntent) Action {
	if a := s.TakePermit(m); a != nil {
		return a
	}
	return s.ProveEmpty(m)
}
