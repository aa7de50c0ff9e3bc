package datacluster

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// verdict names which of Ready, Reconciling and Stalled is true, and why.
type verdict struct {
	condition, reason, message string
}

// validReason is what the API server accepts. A reason may come from a data system.
var validReason = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]{0,63}$`)

func because(condition string, blocker events.Blocker) verdict {
	if !validReason.MatchString(blocker.Reason) {
		blocker.Reason = "Blocked"
	}
	return verdict{condition, blocker.Reason, blocker.String()}
}

func (all Procedures) readiness(s *Situation) verdict {
	if mark := s.Cluster.Status.Operation; mark.Active() {
		return s.progressOf(mark)
	}
	if problem := s.Problem(); problem != nil && !s.Deleting() {
		return because(v1alpha1.ConditionStalled, *problem)
	}
	survey := s.Survey()
	if survey != nil && survey.Fault != nil && !s.Deleting() {
		return because(v1alpha1.ConditionStalled, *survey.Fault)
	}
	if len(s.Others) > 0 {
		return verdict{v1alpha1.ConditionReconciling, "Starting", "operation " + s.Others[0].ID + ": " + s.Others[0].Message}
	}
	if wishes := all.wishes(&s.View); len(wishes) > 0 {
		if held := s.heldBack(wishes[0]); held != nil {
			return because(v1alpha1.ConditionStalled, *held)
		}
		if last := s.lastAttempt(wishes[0]); last.State == events.Rejected {
			return because(v1alpha1.ConditionStalled, *last.Blocker)
		}
		return verdict{v1alpha1.ConditionReconciling, "Starting", "about to " + wishes[0].String()}
	}
	for _, m := range s.Intent().Members {
		if !m.Goal.Excludes() {
			return s.tidying(m)
		}
	}
	switch {
	case s.Deleting():
		return verdict{v1alpha1.ConditionReconciling, "Deleting", "Handover's marks are removed"}
	case survey == nil:
		return verdict{v1alpha1.ConditionReconciling, "Surveying", "the blacklist-syncer has not reported on the data system yet"}
	case s.Guard.Awaits(s.Cluster):
		return verdict{v1alpha1.ConditionReconciling, "NotGuarded", "the guard does not cover StatefulSet " + s.Cluster.Spec.StatefulSet +
			" yet: " + cmp.Or(s.Guard.ProblemOf(s.Cluster), "if that lasts, check that the watcher runs, with: handover doctor")}
	case s.Size() == 0:
		return verdict{v1alpha1.ConditionReady, "Ready", "there are no members"}
	case survey.Unreachable != nil || survey.Unhealthy != nil:
		return because(v1alpha1.ConditionReconciling, *cmp.Or(survey.Unreachable, survey.Unhealthy))
	}
	for i := range s.Size() {
		name := kube.PodName(s.StatefulSet.Name, kube.FirstOrdinal(s.StatefulSet)+i)
		if pod := s.Pod(name); (pod == nil || !kube.IsReady(pod)) && !s.IsIdle(name) {
			return verdict{v1alpha1.ConditionReconciling, "PodNotReady", "pod " + name + " is not ready"}
		}
	}
	return verdict{v1alpha1.ConditionReady, "Ready", fmt.Sprintf("%d members, fully replicated", s.Size())}
}

// progressOf shows the latest event of a running operation.
func (s *Situation) progressOf(mark *v1alpha1.OperationStatus) verdict {
	for _, m := range s.Intent().Members {
		if stalled := s.Goal(m.Name).Stalled; stalled != nil && m.Operation == mark.ID && m.Goal != v1alpha1.GoalCleared {
			return because(v1alpha1.ConditionStalled, *stalled)
		}
	}
	v := verdict{v1alpha1.ConditionReconciling, "Operating", "operation " + mark.ID}
	switch {
	case mark.Outcome != nil && mark.Outcome.State != string(events.Succeeded):
		v.reason = "Undoing"
	case mark.Swap != nil:
		v.reason = "Swapping"
	case mark.To < mark.From:
		v.reason = "ScalingDown"
	case mark.To > mark.From:
		v.reason = "ScalingUp"
	}
	if s.Marked != nil && s.Marked.ID == mark.ID && s.Marked.Exists() {
		v.message += ": " + s.Marked.Message
	}
	return v
}

// tidying shows a member whose marks are being removed outside any operation.
func (s *Situation) tidying(m v1alpha1.MemberIntent) verdict {
	stalled := s.Goal(m.Name).Stalled
	if stalled == nil {
		return verdict{v1alpha1.ConditionReconciling, "RemovingMarks", "removing Handover's marks from " + m.Name}
	}
	v := because(v1alpha1.ConditionStalled, *stalled)
	if s.Deleting() {
		v.message += "; or leave " + m.Name + " excluded, by removing the finalizer " + v1alpha1.MarksFinalizer
	}
	return v
}
