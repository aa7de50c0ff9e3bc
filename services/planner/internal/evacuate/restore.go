package evacuate

import (
	"fmt"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/planner/internal/datacluster"
	"github.com/handover-dev/handover/services/planner/internal/record"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Restore implements [datacluster.Procedure].
type Restore struct{ datacluster.OnMember }

func (Restore) Verb() events.Verb { return events.VerbRestore }

// Wishes asks for each member whose evacuation has lapsed.
func (Restore) Wishes(v *datacluster.View) []events.Request {
	var wishes []events.Request
	for _, m := range v.Intent().Members {
		if lapsed(v, m.Name) {
			wishes = append(wishes, wish(v, events.Restore(v.Cluster.Namespace, m.Name)))
		}
	}
	return wishes
}

// lapsed reports whether the annotation behind an evacuation is gone, or the pod now holds a different member.
func lapsed(v *datacluster.View, member string) bool {
	m, pod := evacuation(v, member), v.Pod(member)
	if m == nil || pod == nil || kube.UserBlacklist(pod) != "" || !v.Keeps(member) || m.Idle() {
		return false
	}
	if survey := v.Survey(); survey != nil {
		if found := survey.Member(member); found != nil && found.ID != "" && m.ID != "" && found.ID != m.ID {
			return true
		}
	}
	return m.Evacuation == v1alpha1.EvacuatedByAnnotation
}

func (Restore) Propose(v *datacluster.View, request events.Request) (datacluster.Proposal, *events.Blocker) {
	name := request.Target
	if refusal := v.NotServing(name); refusal != nil {
		return datacluster.Proposal{}, refusal
	}
	if pod := v.Pod(name); pod != nil && kube.UserBlacklist(pod) != "" {
		return datacluster.Proposal{}, &events.Blocker{
			Reason: "AskedByAnnotation", Rule: events.OnlyOurs,
			Message: fmt.Sprintf("someone has put the annotation %s on pod %s", kube.UserBlacklist(pod), name),
			Remedy:  fmt.Sprintf("remove it, which restores the member: kubectl annotate pod %s -n %s %s-", name, pod.Namespace, kube.UserBlacklist(pod)),
		}
	}
	if evacuation(v, name) == nil {
		return datacluster.Proposal{Satisfied: "Handover does not keep " + name + " empty"}, nil
	}
	// The member keeps its goal until the point of no return, as a cancel may still come.
	return datacluster.Proposal{To: v.Size()}, nil
}

func (Restore) Describe(_ *datacluster.View, op v1alpha1.OperationStatus, _ []v1alpha1.MemberIntent) events.Plan {
	return events.Plan{Joining: []string{op.Target}, Steps: []string{"admit " + op.Target + " again, and give it a share of the data"}}
}

func (Restore) Overtaken(s *datacluster.Situation) string {
	if s.Mark() == nil && s.Op.Request.Source == record.SourceAnnotation && !lapsed(&s.View, s.Op.Target) {
		return s.Op.Target + " is no longer to be restored"
	}
	return ""
}

func (Restore) Proceed(s *datacluster.Situation) datacluster.Action {
	if a := s.Commit("the member may take data at once, so only a new evacuation can empty it"); a != nil {
		return a
	}
	if evacuated := evacuation(&s.View, s.Op.Target); evacuated != nil {
		member := *evacuated
		member.Operation, member.Goal, member.Evacuation = s.Op.ID, v1alpha1.GoalServing, ""
		return s.Aim(member)
	}
	if a := s.AwaitServing(s.Members()); a != nil {
		return a
	}
	return s.End(events.Succeeded, events.Blocker{Message: s.Op.Target + " is restored"})
}
