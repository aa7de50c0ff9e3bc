package datacluster

import (
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// TakePermit is rule OneBudget. It returns nil only if this very pass has been granted the member's
// pod: the record is no evidence, as the ledger may have been lost, or the pod made again.
func (s *Situation) TakePermit(m v1alpha1.MemberIntent) Action {
	pod := s.Pod(m.Name)
	switch {
	case pod == nil:
		return nil // Its budgets miss it already.
	case s.Unanswered != nil:
		return s.Wait(*s.Unanswered, Poll)
	case s.Permit == nil || s.Permit.Pod != wire.RefPod(pod):
		return AskPermit{Question: wire.PermitQuestion{Operation: s.Op.ID, Pod: wire.RefPod(pod), Leaving: slices.Concat(s.Leaving(s.Members()), s.idle())}}
	case !s.Permit.Granted:
		wait := events.Blocker{Reason: "NoPermit", Message: "the availability-tracker gave no permit for " + m.Name}
		if s.Permit.Wait != nil {
			wait = *s.Permit.Wait
		}
		wait.Rule = events.OneBudget
		return s.Wait(wait, Poll)
	}
	return s.Note(events.Step{Name: events.StepPermitted, Member: m.Name}, "the budgets allow %s to be stopped", m.Name)
}
