package evacuate

import (
	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/planner/internal/datacluster"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Evacuate implements [datacluster.Procedure]. It has no point of no return.
type Evacuate struct{ datacluster.OnMember }

func (Evacuate) Verb() events.Verb { return events.VerbEvacuate }

// Wishes asks for each member that a user has annotated.
func (Evacuate) Wishes(v *datacluster.View) []events.Request {
	var wishes []events.Request
	for _, pod := range v.Pods {
		if kube.UserBlacklist(pod) != "" && v.Keeps(pod.Name) && v.Intent().Member(pod.Name) == nil && !v.IsIdle(pod.Name) {
			wishes = append(wishes, wish(v, events.Evacuate(pod.Namespace, pod.Name)))
		}
	}
	return wishes
}

func (Evacuate) Propose(v *datacluster.View, request events.Request) (datacluster.Proposal, *events.Blocker) {
	if refusal := v.NotServing(request.Target); refusal != nil {
		return datacluster.Proposal{}, refusal
	}
	if evacuation(v, request.Target) != nil {
		return datacluster.Proposal{Satisfied: request.Target + " is evacuated already"}, nil
	}
	member := v1alpha1.MemberIntent{Name: request.Target, Goal: v1alpha1.GoalEmpty, Evacuation: v1alpha1.EvacuatedByRequest}
	if request.Source == record.SourceAnnotation {
		member.Evacuation = v1alpha1.EvacuatedByAnnotation
	}
	return datacluster.Proposal{To: v.Size(), Members: []v1alpha1.MemberIntent{member}}, nil
}

func (Evacuate) Describe(_ *datacluster.View, op v1alpha1.OperationStatus, _ []v1alpha1.MemberIntent) events.Plan {
	return events.Plan{Leaving: []string{op.Target}, Steps: []string{
		"move the data of " + op.Target + " to the other members",
		"keep it empty, with its pod running, until it is restored",
	}}
}

func (Evacuate) Overtaken(s *datacluster.Situation) string {
	if pod := s.Pod(s.Op.Target); s.Op.Request.Source == record.SourceAnnotation && pod != nil && kube.UserBlacklist(pod) == "" {
		return "pod " + pod.Name + " no longer has the blacklist annotation"
	}
	for _, other := range s.Others {
		if other.Verb == events.VerbRestore && other.Target == s.Op.Target && other.Order > s.Op.Order && s.Op.Request.Source != record.SourceAnnotation {
			return "operation " + other.ID + " asks for it to be restored"
		}
	}
	return ""
}

func (Evacuate) Proceed(s *datacluster.Situation) datacluster.Action {
	if a := s.NoteDraining(); a != nil {
		return a
	}
	if !s.Goal(s.Op.Target).Reached {
		return s.Await(s.Members()...)
	}
	return s.End(events.Succeeded, events.Blocker{Message: s.Op.Target + " is empty, and stays so until it is restored"})
}
