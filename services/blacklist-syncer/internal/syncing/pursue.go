package syncing

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/driver"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// standing is what one round of driver calls found out about a member. With nothing pending, its goal is reached.
type standing = driver.Draining

// pursue takes every member a little closer to its goal. It returns a standing
// for each that it got to, which after an error is not all of them.
func pursue(ctx context.Context, d driver.Driver, intent v1alpha1.Intent, pods []*corev1.Pod) (map[string]standing, error) {
	having := func(goals ...v1alpha1.Goal) (members []driver.Member) {
		for _, m := range intent.Members {
			if slices.Contains(goals, m.Goal) {
				members = append(members, driverMember(m))
			}
		}
		return members
	}
	standings := map[string]standing{}
	for _, m := range intent.Members {
		switch m.Goal {
		case v1alpha1.GoalEmpty, v1alpha1.GoalForgotten, v1alpha1.GoalCleared, v1alpha1.GoalServing:
		case v1alpha1.GoalFilled, v1alpha1.GoalAbandoned, v1alpha1.GoalHandedOver:
			found, err := pursueSwap(ctx, d, m, intent)
			if err != nil {
				return standings, err
			}
			standings[m.Name] = found
		case v1alpha1.GoalStopped:
			standings[m.Name] = standing{Synced: true} // Stopping it is the planner's part.
		default:
			standings[m.Name] = standing{Pending: &events.Blocker{
				Reason: "UnknownGoal", Message: fmt.Sprintf("this blacklist-syncer does not know the goal %q of %s", m.Goal, m.Name),
				Remedy: "upgrade it to the planner's version",
			}}
		}
	}

	excluded := having(v1alpha1.GoalEmpty, v1alpha1.GoalForgotten)
	if len(excluded) > 0 {
		draining, err := d.Drain(ctx, excluded)
		if err != nil {
			return standings, err
		}
		if len(draining) != len(excluded) {
			return standings, fmt.Errorf("the driver reported on %d of %d members", len(draining), len(excluded))
		}
		for i, m := range excluded {
			found := draining[i]
			if intent.Member(m.Name).Goal == v1alpha1.GoalForgotten {
				if found.Pending, err = d.Forget(ctx, m); err != nil {
					return standings, err
				}
			}
			standings[m.Name] = found
		}
	}

	for _, m := range having(v1alpha1.GoalCleared) {
		pending := &events.Blocker{Reason: "PodRunning", Message: "pod " + m.Name + " is still there", Remedy: "see why it does not stop"}
		if !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Name == m.Name && (!m.Returns || !kube.AwaitsClaims(pod)) }) {
			var err error
			if pending, err = d.Clear(ctx, m); err != nil {
				return standings, err
			}
		}
		standings[m.Name] = standing{Pending: pending}
	}

	if joining := having(v1alpha1.GoalServing); len(joining) > 0 {
		pending, err := d.Admit(ctx, joining, excluded)
		if err != nil {
			return standings, err
		}
		for _, m := range joining {
			standings[m.Name] = standing{Pending: pending}
		}
	}
	return standings, nil
}
