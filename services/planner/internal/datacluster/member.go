package datacluster

import (
	"fmt"
	"slices"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// OnMember is what those procedures share whose target is a pod, and which leave the spec alone.
type OnMember struct{}

// Concerns implements [Procedure].
func (OnMember) Concerns(target string, cluster *v1alpha1.DataCluster) bool {
	status := cluster.Status
	_, ordinal := kube.Ordinal(cluster.Spec.StatefulSet, target)
	return ordinal || status.Intent.Member(target) != nil || status.Operation != nil && status.Operation.Swap != nil && status.Operation.Target == target ||
		slices.ContainsFunc(status.Members, func(m v1alpha1.MemberStatus) bool { return m.Name == target }) || holdsSlot(cluster, target)
}

// Wish implements [Procedure].
func (OnMember) Wish(*Situation, events.Kind) Action { return nil }

func holdsSlot(cluster *v1alpha1.DataCluster, pod string) bool {
	return roster.Holder(cluster, roster.HeldBy(cluster, pod)) == pod
}

// IsIdle reports whether the named member, whose pod need not exist, has left its logical id to another.
func (v *View) IsIdle(name string) bool {
	if pod := v.Pod(name); pod != nil {
		return roster.IsIdle(v.Cluster, pod)
	}
	intent := v.Intent().Member(name)
	return intent != nil && intent.Idle()
}

func (v *View) idle() (names []string) {
	for _, pod := range v.Pods {
		if roster.IsIdle(v.Cluster, pod) {
			names = append(names, pod.Name)
		}
	}
	return names
}

// NotServing says why no operation can take data off the named pod, if so.
func (v *View) NotServing(name string) *events.Blocker {
	list := "list them with: handover get members " + v.Cluster.Name
	switch {
	case !v.Keeps(name) && !holdsSlot(v.Cluster, name):
		return &events.Blocker{Reason: "MemberNotFound", Message: fmt.Sprintf("%s is no member of %s", name, v.Cluster.Name), Remedy: list}
	case v.IsIdle(name):
		return &events.Blocker{
			Reason: "MemberIdle", Message: name + " is idle, since another member holds its logical id",
			Remedy: "to put it in that one's place, use: handover swap MEMBER --in " + name,
		}
	}
	return nil
}

// SwappedOut returns the intent for a member that has handed over to its partner, or never got its own data from it.
func SwappedOut(m v1alpha1.MemberIntent) v1alpha1.MemberIntent {
	m.Goal, m.Evacuation, m.Partner = v1alpha1.GoalEmpty, v1alpha1.EvacuatedBySwap, nil
	return m
}

// withStandIn adds to a failure what becomes of a replacement's stand-in, which is never removed without proof.
func (s *Situation) withStandIn(failure events.Blocker) events.Blocker {
	mark := s.Mark()
	if mark.Swap == nil || mark.Swap.Replacement == nil {
		return failure
	}
	failure.Remedy += fmt.Sprintf("; the stand-in, StatefulSet %s, is kept: if it holds data, hand that back with `handover swap POD --in %s` before you delete it",
		mark.Swap.Replacement.StandIn, mark.Target)
	return failure
}
