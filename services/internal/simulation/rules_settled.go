package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// unfinished returns the ids of the operations that have not ended.
func (w *world) unfinished() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.history.records)), func(id string) bool { return w.record(id).Ended() })
}

// keptOut returns the members that Handover keeps data off.
func (w *world) keptOut() []string {
	return slices.DeleteFunc(w.places(), func(name string) bool { return !w.goal(name).Excludes() })
}

func (w *world) size(set string) int32 { return kube.Size(get[appsv1.StatefulSet](w, set)) }

func operationsHaveEnded(w *world, _ atRest) error {
	for _, id := range append(w.unfinished(), w.history.owed...) {
		if op := w.record(id); !op.Ended() {
			return fmt.Errorf("%s has not ended: %s", id, cmp.Or(op.Message, "it has no record"))
		}
	}
	for _, c := range all[v1alpha1.DataCluster](w) {
		if mark := c.Status.Operation; mark.Active() {
			return fmt.Errorf("%s is still %s on %s", mark.ID, mark.Phase, c.Name)
		}
	}
	return nil
}

// unserved returns the members that a cluster's spec and its pods' annotations ask to have emptied, wish by wish.
func (w *world) unserved(c *v1alpha1.DataCluster) (wishes [][]string) {
	if c.Spec.Replicas != nil && *c.Spec.Replicas != w.size(c.Name) {
		var leaving []string
		for ordinal := *c.Spec.Replicas; ordinal < w.size(c.Name); ordinal++ {
			leaving = append(leaving, kube.PodName(c.Name, ordinal))
		}
		wishes = append(wishes, leaving)
	}
	for _, pod := range kube.Members(c, all[corev1.Pod](w)) {
		if kube.UserBlacklist(pod) != "" && w.goal(pod.Name) != v1alpha1.GoalEmpty && !w.idle(pod.Name) {
			wishes = append(wishes, []string{pod.Name})
		}
	}
	return wishes
}

func sizeIsTheLastWish(w *world, _ atRest) error {
	for _, c := range all[v1alpha1.DataCluster](w) {
		for _, leaving := range w.unserved(c) {
			if w.data.room(append(w.keptOut(), leaving...)) >= replicationFactor {
				return fmt.Errorf("%s has %d members and spec.replicas %s, and nothing keeps %v from being emptied", c.Name, w.size(c.Name), specSize(c), leaving)
			}
		}
		last, known := w.history.wishes[c.Name]
		switch state := w.record(last.id).State; {
		case !known || w.history.helmed:
		case last.id == "" && specSize(c) != fmt.Sprint(last.replicas):
			return fmt.Errorf("spec.replicas of %s was last set to %d, and is %s", c.Name, last.replicas, specSize(c))
		case state == events.Succeeded && w.size(c.Name) != last.replicas:
			return fmt.Errorf("%s asked last, for %d members, and %s has %d", last.id, last.replicas, c.Name, w.size(c.Name))
		}
		if op := w.record(w.history.specSetBy[c.Name]); op.State == events.Rejected || op.State == events.Cancelled {
			return fmt.Errorf("%s is %s, but has left spec.replicas of %s at %s", op.ID, op.State, c.Name, specSize(c))
		}
	}
	return nil
}

func noMarkIsLeft(w *world, _ atRest) error {
	for _, c := range all[v1alpha1.DataCluster](w) {
		for _, m := range c.Status.Intent.Members {
			pod := get[corev1.Pod](w, m.Name)
			if m.Evacuation == v1alpha1.EvacuatedBySwap && m.Goal.Excludes() && pod != nil {
				continue
			}
			if m.Goal != v1alpha1.GoalEmpty || m.Evacuation == "" || pod == nil || m.Evacuation == v1alpha1.EvacuatedByAnnotation && kube.UserBlacklist(pod) == "" {
				return fmt.Errorf("%s still has the goal %s", m.Name, m.Goal)
			}
		}
		if c.DeletionTimestamp != nil || (len(c.Finalizers) > 0) != (len(c.Status.Intent.Members) > 0) {
			return fmt.Errorf("%s has finalizers %v for %d marked members", c.Name, c.Finalizers, len(c.Status.Intent.Members))
		}
	}
	for _, set := range all[appsv1.StatefulSet](w) {
		if len(set.Annotations) > 0 && set.Labels[v1alpha1.StandInLabel] == "" {
			return fmt.Errorf("StatefulSet %s still has %v", set.Name, set.Annotations)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.data.list)) {
		if !w.goal(name).Excludes() {
			return fmt.Errorf("%s is still on the exclusion list", name)
		}
	}
	for _, pod := range all[corev1.Pod](w) {
		evacuated, m := w.goal(pod.Name).Excludes(), w.data.member(pod.Name)
		switch {
		case m == nil || m.disowned:
		case evacuated != (pod.Annotations[v1alpha1.SyncedAnnotation] != ""), !evacuated && pod.Annotations[v1alpha1.OperationAnnotation] != "":
			return fmt.Errorf("pod %s has the goal %q and the annotations %v", pod.Name, w.goal(pod.Name), pod.Annotations)
		case evacuated && len(m.holds) > 0:
			return fmt.Errorf("%s is evacuated, and holds partitions %v", pod.Name, m.holds)
		case m.forgotten && !evacuated:
			return fmt.Errorf("%s runs, and is forgotten", pod.Name)
		}
	}
	return nil
}

func statusIsRight(w *world, _ atRest) error {
	for _, c := range all[v1alpha1.DataCluster](w) {
		status, size := c.Status, w.size(c.Name)
		if status.ObservedGeneration != c.Generation || status.Replicas != size || status.TargetedReplicas != size || len(status.Members) != len(kube.Members(c, all[corev1.Pod](w))) {
			return fmt.Errorf("%s has generation %d and %d members, and the status %+v", c.Name, c.Generation, size, status)
		}
		want := v1alpha1.ConditionReady
		// A replacement that failed half-way leaves its pod annotated and idle, which takes a person.
		stranded := func(pod *corev1.Pod) bool {
			return pod.Annotations[v1alpha1.ReplaceAnnotation] != "" && w.idle(pod.Name)
		}
		if len(w.unserved(c)) > 0 || slices.ContainsFunc(kube.Members(c, all[corev1.Pod](w)), stranded) {
			want = v1alpha1.ConditionStalled
		}
		for _, condition := range status.Conditions {
			if holds := condition.Status == "True"; holds != (condition.Type == want) {
				return fmt.Errorf("%s should be only %s, and has %s=%s: %s", c.Name, want, condition.Type, condition.Status, condition.Message)
			}
		}
		if !meta.IsStatusConditionTrue(status.Conditions, want) {
			return fmt.Errorf("%s is not %s", c.Name, want)
		}
	}
	return nil
}
