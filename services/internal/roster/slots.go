// Package roster says who a DataCluster's members are: each one's logical id, fault zone and capacity, and
// which of the pods that share a logical id holds it. It reads live objects and facts alike, and does no I/O.
package roster

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// IsIdle reports whether a member does not hold its logical id: it is a twin before its commit, or was swapped out.
// A pod from outside the StatefulSet is idle until the planner has recorded its slot, so that no twin ever serves by default.
func IsIdle(cluster *v1alpha1.DataCluster, pod *corev1.Pod) bool {
	if intent := cluster.Status.Intent.Member(pod.Name); intent != nil && intent.Idle() {
		return true
	}
	if holder := Holder(cluster, LogicalID(cluster, pod)); holder != "" {
		return holder != pod.Name
	}
	return !isOwn(cluster, pod)
}

// Holder names the pod that is recorded as holding a logical id, or returns "".
func Holder(cluster *v1alpha1.DataCluster, logicalID string) string {
	for _, slot := range cluster.Status.Slots {
		if slot.LogicalID == logicalID {
			return slot.Member
		}
	}
	return ""
}

// HeldBy returns the logical id that a pod, which need not exist, is recorded as holding, or else its name.
func HeldBy(cluster *v1alpha1.DataCluster, pod string) string {
	for _, slot := range cluster.Status.Slots {
		if slot.Member == pod {
			return slot.LogicalID
		}
	}
	return pod
}

// Slots returns the slots that the cluster's status should have. A slot never changes hands here while
// its holder may yet come back: only a swap does that. The StatefulSet may be nil.
func Slots(cluster *v1alpha1.DataCluster, set *appsv1.StatefulSet, pods []*corev1.Pod) []v1alpha1.Slot {
	claimants := map[string][]*corev1.Pod{}
	for _, pod := range pods {
		id := LogicalID(cluster, pod)
		claimants[id] = append(claimants[id], pod)
	}
	var slots []v1alpha1.Slot
	swapped := ""
	if op := cluster.Status.Operation; op.Active() && op.Swap != nil {
		swapped = op.Swap.Identity.LogicalID
		slots = append(slots, v1alpha1.Slot{LogicalID: swapped, Member: holderInSwap(cluster, op.Swap)})
	}
	// A member that was swapped out must not get its slot back just because both pods were missing at once.
	// One of the StatefulSet's may have no intent to show for it: a swap back that is undone leaves none.
	swappedOut := slices.ContainsFunc(cluster.Status.Intent.Members, func(m v1alpha1.MemberIntent) bool { return m.Evacuation == v1alpha1.EvacuatedBySwap })
	for _, slot := range cluster.Status.Slots {
		_, ordinal := kube.Ordinal(cluster.Spec.StatefulSet, slot.LogicalID)
		mayReturn := ordinal && (set == nil || kube.Keeps(set, slot.LogicalID))
		if _, claimed := claimants[slot.LogicalID]; !claimed && (swappedOut || mayReturn) {
			claimants[slot.LogicalID] = nil
		}
	}
	for id, rivals := range claimants {
		holder := Holder(cluster, id)
		if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Name == holder && !slices.Contains(rivals, pod) }) {
			holder = "" // It has declared another id.
		}
		if holder == "" && len(rivals) == 0 {
			continue
		} else if holder == "" {
			holder = firstClaim(cluster, set, id, rivals)
		}
		_, ordinal := kube.Ordinal(cluster.Spec.StatefulSet, holder)
		if guests := slices.ContainsFunc(rivals, func(pod *corev1.Pod) bool { return !isOwn(cluster, pod) }); id != swapped && (guests || !ordinal) {
			slots = append(slots, v1alpha1.Slot{LogicalID: id, Member: holder})
		}
	}
	slices.SortFunc(slots, func(a, b v1alpha1.Slot) int { return cmp.Compare(a.LogicalID, b.LogicalID) })
	return slots
}

// holderInSwap is the commit: the write that tells the source to hand over also gives its slot to the twin.
func holderInSwap(cluster *v1alpha1.DataCluster, swap *v1alpha1.SwapStatus) string {
	if source := cluster.Status.Intent.Member(swap.Source); source != nil && source.Goal == v1alpha1.GoalHandedOver {
		return swap.Twin
	}
	return cmp.Or(Holder(cluster, swap.Identity.LogicalID), swap.Source)
}

// firstClaim gives a free logical id to the StatefulSet's own pod, even one that is missing just now, or else to the oldest.
func firstClaim(cluster *v1alpha1.DataCluster, set *appsv1.StatefulSet, logicalID string, rivals []*corev1.Pod) string {
	// A DataCluster that is made again has lost its slots, and only the labels still tell of the swaps before.
	serving := slices.DeleteFunc(slices.Clone(rivals), func(pod *corev1.Pod) bool { return pod.Labels[v1alpha1.ServingLabel] != "true" })
	if isNew := cluster.Status.Selector == ""; isNew && len(serving) == 1 {
		return serving[0].Name
	}
	if own := slices.IndexFunc(rivals, func(pod *corev1.Pod) bool { return isOwn(cluster, pod) }); own >= 0 {
		return rivals[own].Name
	}
	if set != nil && kube.Keeps(set, logicalID) {
		return logicalID
	}
	return slices.MinFunc(rivals, func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}).Name
}

func isOwn(cluster *v1alpha1.DataCluster, pod *corev1.Pod) bool {
	return kube.StatefulSetOf(pod) == cluster.Spec.StatefulSet
}
