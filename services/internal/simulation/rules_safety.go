package simulation

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// removed returns the members whose places a write takes away.
func removed(set written[*appsv1.StatefulSet]) (names []string) {
	for ordinal := kube.Size(set.after); ordinal < kube.Size(set.before); ordinal++ {
		names = append(names, kube.PodName(set.after.Name, ordinal))
	}
	return names
}

// sabotaged reports whether someone has resized a StatefulSet directly, which takes members away behind any check.
func (w *world) sabotaged() bool { return w.history.resizedByOthers >= 0 }

func letsGoOnlyOnProof(w *world, c written[*v1alpha1.DataCluster]) error {
	for _, intent := range c.after.Status.Intent.Members {
		was, m := c.before.Status.Intent.Member(intent.Name), w.data.member(intent.Name)
		if intent.Goal != v1alpha1.GoalForgotten || was != nil && was.Goal == intent.Goal || m == nil {
			continue
		}
		if !w.hadProof(m) {
			return fmt.Errorf("has %s forgotten with no fresh proof", m.name)
		}
	}
	return nil
}

// hadProof reports whether the member was proven empty since the running task began.
func (w *world) hadProof(m *member) bool { return m.provenIn >= w.running.began }

func stopsOnlyOnProof(w *world, set written[*appsv1.StatefulSet]) error {
	for i, name := range removed(set) {
		switch m := w.data.member(name); {
		case i > 0:
			return fmt.Errorf("stops %d members at once", len(removed(set)))
		case m == nil:
			return fmt.Errorf("stops %s, of which nothing is known", name)
		case len(m.holds) > 0:
			return fmt.Errorf("stops %s, which holds partitions %v", name, m.holds)
		case !m.letGo:
			return fmt.Errorf("stops %s before the data system has let it go", name)
		case !w.hadProof(m) || time.Since(m.sealed) > proofReach:
			return fmt.Errorf("stops %s with no fresh proof", name)
		}
	}
	return nil
}

func plansEnoughMembers(w *world, c written[*v1alpha1.DataCluster]) error {
	mark := started(c)
	if mark == nil || w.sabotaged() || w.outlived(mark) || w.history.wiped >= w.running.began {
		return nil
	}
	excludes := false
	for _, m := range c.after.Status.Intent.Members {
		excludes = excludes || m.Operation == mark.ID && m.Goal.Excludes()
	}
	left := w.data.count(func(m *member) bool { return m.spare })
	for _, name := range w.places() {
		if !w.goal(name).Excludes() {
			left++
		}
	}
	if excludes && left < replicationFactor {
		return fmt.Errorf("plans to leave %d members for %d copies", left, replicationFactor)
	}
	return nil
}

func leavesEnoughCopies(w *world, set written[*appsv1.StatefulSet]) error {
	if len(removed(set)) == 0 || w.sabotaged() {
		return nil
	}
	for partition := range partitions {
		if left := w.data.copies(partition, func(m *member) bool { return m.spare || w.keeps(m.name) }); left < replicationFactor {
			return fmt.Errorf("leaves partition %d with %d copies", partition, left)
		}
	}
	return nil
}

func resizesAsPlanned(w *world, set written[*appsv1.StatefulSet]) error {
	from, to, cluster := kube.Size(set.before), kube.Size(set.after), get[v1alpha1.DataCluster](w, set.after.Name)
	switch planned := w.history.plannedSize[set.after.Name]; {
	case from == to:
		return nil
	case cluster == nil || !cluster.Status.Operation.Active() || cluster.Status.Operation.ID != w.running.key:
		return fmt.Errorf("resizes %s outside its operation", set.after.Name)
	case cluster.Status.Operation.Phase != v1alpha1.PhaseCommitted:
		return fmt.Errorf("resizes %s in phase %s", set.after.Name, cluster.Status.Operation.Phase)
	case from != planned:
		return fmt.Errorf("resizes %s from %d, and had planned for %d", set.after.Name, from, planned)
	}
	return nil
}

func deletesOnlyReleasedVolumes(w *world, c written[*corev1.PersistentVolumeClaim]) error {
	claim, name := c.before, c.before.Name[len(claimPrefix):]
	switch m, pod := w.data.member(name), get[corev1.Pod](w, name); {
	case !deleted(c) || claim.Spec.VolumeName == "":
		return nil
	case w.history.resizedByOthers >= w.running.began:
		return nil // No precondition on a claim covers the StatefulSet.
	case !w.history.deletesVolumes && !roster.IsStandIn(name) && !w.outlivesItsClaim(claim):
		return fmt.Errorf("deletes %s, which the policy retains", claim.Name)
	case m != nil && m.volume == claim.UID && len(m.holds) > 0:
		return fmt.Errorf("deletes %s, which holds partitions %v", claim.Name, m.holds)
	case w.goal(name) == v1alpha1.GoalCleared || w.idle(name) && w.history.startedIn[name] >= w.running.began:
		return nil // It is being replaced, and someone else may have stopped it, or let it start.
	case !w.history.released[claim.UID]:
		return fmt.Errorf("deletes %s, which is not the volume that was proven empty", claim.Name)
	case pod != nil && pod.Spec.NodeName != "" && !w.sabotaged():
		return fmt.Errorf("deletes %s while its pod runs", claim.Name)
	}
	return nil
}

// ordersWhatIsWanted allows for a pass that was overtaken, but not for one that began from an old mirror.
func ordersWhatIsWanted(w *world, o order) error {
	goals := map[string][]v1alpha1.Goal{
		"drain":     {v1alpha1.GoalEmpty, v1alpha1.GoalForgotten},
		"forget":    {v1alpha1.GoalForgotten},
		"readmit":   {v1alpha1.GoalServing, v1alpha1.GoalCleared, ""},
		"fill":      {v1alpha1.GoalFilled},
		"abandon":   {v1alpha1.GoalAbandoned},
		"hand over": {v1alpha1.GoalHandedOver},
	}
	if !w.hadGoal(o.member, goals[o.verb]...) {
		return fmt.Errorf("orders the data system to %s %s, whose goal is %q", o.verb, o.member, w.goal(o.member))
	}
	return nil
}

// outlived reports whether a mark was written by a planner that woke after its operation had ended. Nobody acts on such a mark.
func (w *world) outlived(mark *v1alpha1.OperationStatus) bool { return w.record(mark.ID).Ended() }

func startsAlone(w *world, c written[*v1alpha1.DataCluster]) error {
	mark := started(c)
	if mark == nil {
		return nil
	}
	if was := c.before.Status.Operation; was.Active() {
		return fmt.Errorf("starts %s in place of %s", mark.ID, was.ID)
	}
	if w.outlived(mark) || w.history.wiped >= w.running.began {
		return nil // A lock that is lost between its taking and the mark protects nothing.
	}
	for _, other := range all[v1alpha1.DataCluster](w) {
		if running := other.Status.Operation; other.Name != c.after.Name && running.Active() && !w.outlived(running) {
			return fmt.Errorf("starts %s while %s runs on the same data system", mark.ID, running.ID)
		}
	}
	return nil
}

// stopsWithinBudget counts as missing only the pods that were so throughout the pass, which alone could have seen it.
func stopsWithinBudget(w *world, set written[*appsv1.StatefulSet]) error {
	throughout := func(name string, isAvailable bool) bool {
		return available(get[corev1.Pod](w, name)) == isAvailable && w.history.flipped[name] < w.running.began
	}
	for _, name := range removed(set) {
		var missing []string
		for ordinal := range kube.Size(set.after) {
			if other := kube.PodName(set.after.Name, ordinal); throughout(other, false) && !w.isLeaving(other) && !w.idle(other) {
				missing = append(missing, other)
			}
		}
		allowed := 0
		if budget := get[v1alpha1.AvailabilityBudget](w, set.after.Name); budget != nil {
			allowed = int(kube.Size(set.after)) - budget.Spec.MinAvailable.IntValue()
		}
		if len(missing) > allowed && throughout(name, true) {
			return fmt.Errorf("stops %s while %v are not available", name, missing)
		}
	}
	return nil
}

// evictsWithinBudget also counts the pods that went on Handover's word meanwhile, which is what the ledger is for.
func evictsWithinBudget(w *world, e evicted) error {
	set := get[appsv1.StatefulSet](w, kube.StatefulSetOf(e.pod))
	cluster := get[v1alpha1.DataCluster](w, kube.StatefulSetOf(e.pod))
	if set == nil || cluster == nil || !available(e.pod) || w.history.flipped[e.pod.Name] >= e.began || w.history.wiped >= e.began || w.history.adoptedAgain {
		return nil
	}
	missing := slices.DeleteFunc(placesOf(set), func(name string) bool {
		_, disrupted := w.history.disrupted[name]
		return w.isLeaving(name) || w.idle(name) || !disrupted && (available(get[corev1.Pod](w, name)) || w.history.flipped[name] >= e.began)
	})
	if len(missing) > 0 && get[v1alpha1.AvailabilityBudget](w, set.Name) == nil && !w.sabotaged() {
		return fmt.Errorf("is allowed while %v are not available", missing)
	}
	return nil
}

func (w *world) isLeaving(member string) bool {
	return slices.ContainsFunc(all[v1alpha1.DataCluster](w), func(c *v1alpha1.DataCluster) bool {
		m := c.Status.Intent.Member(member)
		return m != nil && m.Leaving
	})
}

func leavesUsersAnnotations(_ *world, pod written[*corev1.Pod]) error {
	if was, is := kube.UserBlacklist(pod.before), kube.UserBlacklist(pod.after); was != is {
		return fmt.Errorf("changes the user's annotation on %s from %q to %q", pod.after.Name, was, is)
	}
	return nil
}

func leavesOthersExclusions(_ *world, o order) error {
	if o.removes == someoneElse {
		return fmt.Errorf("removes someone else's exclusion of %s", o.member)
	}
	return nil
}
