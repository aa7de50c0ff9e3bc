package datacluster

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

const (
	maxConditionMessage = 1000
	maxWarnings         = 20
)

// status returns the cluster's whole status, given its operation and the members' goals.
func (all Procedures) status(s *Situation, mark *v1alpha1.OperationStatus, members []v1alpha1.MemberIntent) v1alpha1.DataClusterStatus {
	// Everything below is derived from the cluster as it will be.
	next := *s
	next.Cluster = s.Cluster.DeepCopy()
	status := &next.Cluster.Status
	status.ObservedGeneration, status.Operation = s.Cluster.Generation, mark
	if !equality.Semantic.DeepEqual(members, status.Intent.Members) {
		status.Intent = v1alpha1.Intent{Revision: status.Intent.Revision + 1, Members: members}
	}

	status.Slots = roster.Slots(next.Cluster, s.StatefulSet, s.Pods)

	status.Replicas, status.Selector, status.Warnings = 0, "", nil
	if s.StatefulSet != nil {
		status.Replicas = s.Size()
		if s.Adopter == s.Cluster.Name {
			status.Selector = metav1.FormatLabelSelector(s.StatefulSet.Spec.Selector)
		}
		if warning := s.VolumeWarning(); warning != "" {
			status.Warnings = append(status.Warnings, warning)
		}
	}
	status.TargetedReplicas = status.Replicas
	if mark.Active() && mark.Outcome == nil {
		status.TargetedReplicas = mark.To
	}
	next.reportGuard()
	next.reportMembers()
	status.Warnings = status.Warnings[:min(len(status.Warnings), maxWarnings)]

	set := func(kind string, holds bool, reason, message string) {
		condition := metav1.Condition{
			Type: kind, Status: metav1.ConditionFalse, Reason: reason, Message: kube.Shorten(message, maxConditionMessage),
			ObservedGeneration: s.Cluster.Generation, LastTransitionTime: metav1.NewTime(s.Now),
		}
		if holds {
			condition.Status = metav1.ConditionTrue
		}
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	verdict := all.readiness(&next)
	set(v1alpha1.ConditionReady, verdict.condition == v1alpha1.ConditionReady, verdict.reason, verdict.message)
	for _, kind := range []string{v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
		if verdict.condition == kind {
			set(kind, true, verdict.reason, verdict.message)
		} else {
			meta.RemoveStatusCondition(&status.Conditions, kind)
		}
	}
	if mark.Active() && mark.To < mark.From {
		set(v1alpha1.ConditionScalingDown, true, string(mark.Phase), fmt.Sprintf("operation %s goes from %d to %d members", mark.ID, mark.From, mark.To))
	} else {
		set(v1alpha1.ConditionScalingDown, false, "NotScalingDown", "")
	}
	if left := next.dataToMove(); len(left) > 0 {
		set(v1alpha1.ConditionMovingData, true, "MembersHoldData", "left to move: "+strings.Join(left, ", "))
	} else {
		set(v1alpha1.ConditionMovingData, false, "NothingToMove", "")
	}
	return *status
}

// reportGuard warns of a StatefulSet that the guard leaves out, and of writers that it has found to disagree.
func (s *Situation) reportGuard() {
	status := &s.Cluster.Status
	if s.Guard.Exempts(s.Cluster.Namespace) {
		status.Warnings = append(status.Warnings, fmt.Sprintf("the guard leaves namespace %s out (rule %s), so a direct change to the size of "+
			"StatefulSet %s stops pods with no handover; resize it only through this DataCluster", s.Cluster.Namespace, events.NeverBlockOurselves, s.Cluster.Spec.StatefulSet))
	}
	if dispute := s.Wishes.Dispute(s.Cluster, status.TargetedReplicas); dispute != "" {
		status.Warnings = append(status.Warnings, dispute)
	}
}

// reportMembers fills in what the survey says of each pod.
func (s *Situation) reportMembers() {
	status, survey := &s.Cluster.Status, s.Survey()
	status.Members = nil
	if survey == nil || survey.Fault != nil || survey.Unreachable != nil || s.Adopter != s.Cluster.Name {
		return
	}
	status.Warnings = append(status.Warnings, survey.Warnings...)
	for _, pod := range s.Pods {
		member := v1alpha1.MemberStatus{Name: pod.Name, State: "Absent"}
		if found := survey.Member(pod.Name); found != nil {
			member.ID, member.Role, member.Holds = found.ID, found.Role, fmt.Sprintf("%d %s", found.Holds, survey.Unit)
			intent := s.Intent().Member(pod.Name)
			switch excluded := intent != nil && intent.Goal != v1alpha1.GoalServing; {
			case excluded && found.Holds == 0 && !found.Down:
				member.State = "Empty"
			case found.Down:
				member.State = "Down"
			case excluded:
				member.State = "Draining"
			case found.Excluded && intent == nil && !s.IsIdle(pod.Name):
				member.State = "Excluded"
				status.Warnings = append(status.Warnings, foreignExclusion(pod.Name))
			default:
				member.State = "Serving"
			}
		}
		if s.IsIdle(pod.Name) {
			member.State = idleState(s.Intent().Member(pod.Name))
		}
		status.Members = append(status.Members, member)
	}
	status.Warnings = slices.Compact(status.Warnings)
}

func idleState(intent *v1alpha1.MemberIntent) string {
	switch {
	case intent != nil && intent.Goal == v1alpha1.GoalFilled:
		return "Filling"
	case intent != nil && intent.Goal == v1alpha1.GoalHandedOver:
		return "Draining"
	}
	return "Idle"
}

// dataToMove lists the excluded members that still hold data.
func (s *Situation) dataToMove() []string {
	survey := s.Survey()
	var left []string
	for _, m := range s.Intent().Members {
		if m.Goal != v1alpha1.GoalEmpty && m.Goal != v1alpha1.GoalHandedOver || s.Goal(m.Name).Reached {
			continue
		}
		if survey == nil || survey.Member(m.Name) == nil {
			left = append(left, "an unknown amount on "+m.Name)
		} else if holds := survey.Member(m.Name).Holds; holds > 0 {
			left = append(left, fmt.Sprintf("%d %s on %s", holds, survey.Unit, m.Name))
		}
	}
	return left
}
