// Package scale is the plan that changes the number of a DataCluster's members.
package scale

import (
	"fmt"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/services/planner/internal/datacluster"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Procedure implements [datacluster.Procedure].
type Procedure struct{}

func (Procedure) Verb() events.Verb { return events.VerbScale }

func (Procedure) Concerns(target string, cluster *v1alpha1.DataCluster) bool {
	return target == cluster.Name
}

func (Procedure) Propose(v *datacluster.View, request events.Request) (datacluster.Proposal, *events.Blocker) {
	from, to := v.Size(), *request.Data.Replicas
	proposal := datacluster.Proposal{To: to}
	name := func(index int32) string {
		return kube.PodName(v.StatefulSet.Name, kube.FirstOrdinal(v.StatefulSet)+index)
	}
	switch {
	case to == from:
		proposal.Satisfied = fmt.Sprintf("%s has %d members already", v.Cluster.Name, to)
	case to > from:
		for index := from; index < to; index++ {
			if holder := roster.Holder(v.Cluster, name(index)); holder != "" && holder != name(index) {
				return proposal, &events.Blocker{
					Reason: "SlotTaken", Message: fmt.Sprintf("%s has taken the place of %s, which would only come up idle", holder, name(index)),
					Remedy: "add a pod with the label " + v1alpha1.ClusterLabel + " instead, or first evacuate and delete " + holder,
				}
			}
			joining := v1alpha1.MemberIntent{Name: name(index)}
			if earlier := v.Intent().Member(joining.Name); earlier != nil {
				joining = *earlier // An entry of ours for its predecessor is still to be removed.
			}
			joining.Goal = v1alpha1.GoalServing
			proposal.Members = append(proposal.Members, joining)
		}
	default:
		for index := from - 1; index >= to; index-- {
			leaving := v1alpha1.MemberIntent{Name: name(index)}
			if earlier := v.Intent().Member(leaving.Name); earlier != nil {
				leaving = *earlier
			}
			leaving.Goal, leaving.Leaving = v1alpha1.GoalEmpty, true
			proposal.Members = append(proposal.Members, leaving)
		}
	}
	return proposal, nil
}

func (Procedure) Describe(v *datacluster.View, op v1alpha1.OperationStatus, members []v1alpha1.MemberIntent) events.Plan {
	var names []string
	for _, m := range members {
		names = append(names, m.Name)
	}
	listed := record.List(names)
	plan := events.Plan{Resize: &events.Resize{From: op.From, To: op.To}}
	if op.To > op.From {
		plan.Joining = names
		plan.Steps = []string{
			fmt.Sprintf("grow from %d to %d members by adding %s", op.From, op.To, listed),
			"wait until their pods are ready",
			"admit them, and give them a share of the data",
			"wait until their pods are available",
		}
		return plan
	}
	volumes := "keep its volumes"
	if v.Cluster.Spec.Volumes.WhenScaled == v1alpha1.DeleteVolumes {
		volumes = "delete its volumes"
	}
	plan.Leaving = names
	plan.Steps = []string{
		fmt.Sprintf("shrink from %d to %d members by emptying %s", op.From, op.To, listed),
		"for each in turn: take a permit, prove it empty, have the data system forget it, prove it again, stop it, and " + volumes,
		"clear Handover's entries",
	}
	if v.StatefulSet != nil && v.DeletesOwnVolumes() {
		plan.Warnings = []string{v.VolumeWarning()}
	}
	return plan
}

func (Procedure) Proceed(s *datacluster.Situation) datacluster.Action {
	if a := noteNewWish(s); a != nil {
		return a
	}
	if mark := s.Mark(); mark.To > mark.From {
		return grow(s)
	}
	return shrink(s)
}

func succeed(s *datacluster.Situation) datacluster.Action {
	mark := s.Mark()
	return s.End(events.Succeeded, events.Blocker{Message: fmt.Sprintf("%s went from %d to %d members", s.Cluster.Name, mark.From, mark.To)})
}
