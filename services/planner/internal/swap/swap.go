// Package swap is the plan that has a twin take a member's place, and the one that lets a held swap commit.
package swap

import (
	"cmp"
	"fmt"
	"time"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/services/planner/internal/datacluster"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Procedure implements [datacluster.Procedure].
type Procedure struct{ datacluster.OnMember }

func (Procedure) Verb() events.Verb { return events.VerbSwap }

func (Procedure) Wishes(*datacluster.View) []events.Request { return nil }

func (Procedure) Propose(v *datacluster.View, request events.Request) (datacluster.Proposal, *events.Blocker) {
	twin := request.Data.In
	if refusal := CannotLeave(v, request.Target); refusal != nil {
		return datacluster.Proposal{}, refusal
	}
	if v.Pod(twin) == nil {
		return datacluster.Proposal{}, &events.Blocker{
			Reason: "TwinNotFound", Message: fmt.Sprintf("%s has no pod %s among its members", v.Cluster.Name, twin),
			Remedy: fmt.Sprintf("make the twin with the label %s=%s and the member's %s, or have Handover bring one: handover replace %s",
				v1alpha1.ClusterLabel, v.Cluster.Name, v1alpha1.LogicalIDKey, request.Target),
		}
	}
	return Proposal(v, request, twin), nil
}

// CannotLeave says why the named member cannot be swapped out, if so.
func CannotLeave(v *datacluster.View, member string) *events.Blocker {
	if refusal := v.NotServing(member); refusal != nil {
		return refusal
	}
	if v.Intent().Member(member) != nil {
		return &events.Blocker{
			Reason: "MemberEvacuated", Message: member + " is evacuated, so it has nothing to hand over",
			Remedy: "first run: handover restore " + member,
		}
	}
	return nil
}

// Proposal is what it takes to swap a request's target for the twin.
func Proposal(v *datacluster.View, request events.Request, twin string) datacluster.Proposal {
	return datacluster.Proposal{
		To:      v.Size(),
		Members: []v1alpha1.MemberIntent{{Name: twin, Goal: v1alpha1.GoalFilled, Partner: &v1alpha1.Partner{Name: request.Target}}},
		Swap:    &v1alpha1.SwapStatus{Source: request.Target, Twin: twin, Hold: request.Data.Hold, DeadlineSeconds: request.Data.DeadlineSeconds},
	}
}

// Prepare implements [datacluster.Preparer].
func (Procedure) Prepare(s *datacluster.Situation, request events.Request, proposal *datacluster.Proposal) datacluster.Action {
	if a := Match(s, request, proposal); a != nil {
		return a
	}
	if twin := request.Data.In; proposal.Refusal == nil && !s.IsIdle(twin) {
		proposal.Refusal = &events.Blocker{
			Reason: "TwinServes", Message: twin + " serves already", Remedy: "bring a pod that holds nothing, or use: handover evacuate " + request.Target,
		}
	}
	return nil
}

// Match adds the coordinator's verdict to a proposal, and returns nil once it has.
func Match(s *datacluster.Situation, request events.Request, proposal *datacluster.Proposal) datacluster.Action {
	answer := s.Matches[request.Target]
	if answer == nil {
		q := wire.MatchQuestion{Cluster: wire.Ref(s.Cluster), Source: request.Target, Twin: request.Data.In, StorageClass: request.Data.StorageClass}
		for _, claim := range s.ClaimsOf(s.VolumesOf(request.Target)) {
			volume, read := s.Volumes[claim.Spec.VolumeName]
			if !read && claim.Spec.VolumeName != "" {
				return datacluster.ReadVolume{Name: claim.Spec.VolumeName}
			}
			if volume != nil {
				node, zone := kube.Home(volume)
				q.Node, q.Zone = cmp.Or(q.Node, node), cmp.Or(q.Zone, zone)
			}
		}
		return datacluster.AskMatch{Question: q}
	}
	proposal.Swap.Identity, proposal.Refusal, proposal.Wait, proposal.Warnings = answer.Identity, answer.Refusal, answer.Wait, answer.Warnings
	return nil
}

func (Procedure) Describe(_ *datacluster.View, op v1alpha1.OperationStatus, _ []v1alpha1.MemberIntent) events.Plan {
	source, twin := op.Swap.Source, op.Swap.Twin
	when := "once it has a whole copy and is Available"
	if op.Swap.Hold {
		when += ", and on `handover complete " + op.ID + "`"
	}
	return events.Plan{Leaving: []string{source}, Joining: []string{twin}, Steps: []string{
		fmt.Sprintf("copy what %s has to %s", source, twin),
		when + ": take a permit, and commit",
		fmt.Sprintf("hand over to %s, prove %s empty, and have the data system forget it; its pod and its volumes are yours to remove", twin, source),
	}}
}

func (Procedure) Overtaken(s *datacluster.Situation) string { return Overdue(s) }

// Overdue says so if the request's deadline has passed, by this planner's own clock (rule NoForeignClocks).
func Overdue(s *datacluster.Situation) string {
	if deadline := time.Duration(s.Op.Request.Data.DeadlineSeconds) * time.Second; deadline > 0 && s.Now.Sub(s.Op.FirstSeen) >= deadline {
		return fmt.Sprintf("it had not committed by its deadline of %s", deadline)
	}
	return ""
}

func (Procedure) Proceed(s *datacluster.Situation) datacluster.Action {
	if a := Exchange(s); a != nil {
		return a
	}
	swap := s.Mark().Swap
	return s.End(events.Succeeded, events.Blocker{Message: fmt.Sprintf("%s has taken the place of %s, which is empty and can be removed", swap.Twin, swap.Source)})
}
