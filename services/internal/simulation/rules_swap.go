package simulation

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/services/internal/wire"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// mayStop holds the stop of a member against ProvenEmpty.
func (w *world) mayStop(name string) error {
	switch m := w.data.member(name); {
	case m == nil, m.aside && roster.IsStandIn(name): // It has never been given anything.
	case len(m.holds) > 0:
		return fmt.Errorf("stops %s, which holds partitions %v", name, m.holds)
	case !w.hadProof(m):
		return fmt.Errorf("stops %s with no fresh proof", name)
	}
	return nil
}

func deletesOnlyEmptyPods(w *world, pod written[*corev1.Pod]) error {
	if !deleted(pod) {
		return nil
	}
	return w.mayStop(pod.after.Name)
}

func dropsOnlyEmptyStandIns(w *world, change written[client.Object]) error {
	set, isSet := change.before.(*appsv1.StatefulSet)
	switch {
	case !isSet || change.after != nil:
		return nil
	case set.Labels[v1alpha1.StandInLabel] == "":
		return fmt.Errorf("deletes StatefulSet %s, which is the user's", set.Name)
	}
	return w.mayStop(placesOf(set)[0])
}

func commitsOnlyWholeTwins(w *world, c written[*v1alpha1.DataCluster]) error {
	for _, source := range c.after.Status.Intent.Members {
		if was := c.before.Status.Intent.Member(source.Name); source.Goal != v1alpha1.GoalHandedOver || was != nil && was.Goal == source.Goal {
			continue
		}
		mark := c.after.Status.Operation
		switch twin := w.data.member(source.Partner.Name); {
		case twin == nil || twin.comparedIn < w.running.began:
			return fmt.Errorf("gives %s the place of %s with no fresh look at its copy", source.Partner.Name, source.Name)
		case mark.Swap.Hold && !w.record(mark.ID).Did(events.StepReleased, "") && w.history.wiped < w.running.began:
			return fmt.Errorf("commits %s, which is held", mark.ID)
		}
	}
	return nil
}

// swapsAreTidy allows a stand-in to be left only by a replacement that has failed, as that says.
func swapsAreTidy(w *world, _ atRest) error {
	failed := w.hasFailed(events.VerbReplace)
	for _, set := range all[appsv1.StatefulSet](w) {
		if set.Labels[v1alpha1.StandInLabel] != "" && !failed {
			return fmt.Errorf("the stand-in %s is left", set.Name)
		}
	}
	for _, claim := range all[corev1.PersistentVolumeClaim](w) {
		if set := claim.Labels[v1alpha1.StandInLabel]; set != "" && !failed && !w.history.removedByOthers[set] {
			return fmt.Errorf("the stand-in's claim %s is left", claim.Name)
		}
	}
	for _, c := range all[v1alpha1.DataCluster](w) {
		serving := map[string]string{}
		for _, pod := range kube.Members(c, all[corev1.Pod](w)) {
			id, labelled := roster.LogicalID(c, pod), pod.Labels[v1alpha1.ServingLabel] != ""
			switch {
			case kube.AwaitsClaims(pod):
				return fmt.Errorf("pod %s is still held back", pod.Name)
			case labelled == roster.IsIdle(c, pod) && len(w.named(wire.Coordinator)) > 0:
				return fmt.Errorf("pod %s has the wrong serving label", pod.Name)
			case labelled && serving[id] != "":
				return fmt.Errorf("both %s and %s serve as %s", serving[id], pod.Name, id)
			case labelled:
				serving[id] = pod.Name
			}
		}
	}
	return nil
}

func (w *world) hasFailed(verb events.Verb) bool {
	return slices.ContainsFunc(w.history.progress, func(p events.Progress) bool { return p.Verb == verb && p.Kind == events.Failed })
}
