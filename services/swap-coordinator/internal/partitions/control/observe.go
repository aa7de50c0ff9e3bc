package control

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/services/internal/kube"
	"github.com/handover-dev/handover/services/internal/roster"
	"github.com/handover-dev/handover/shared/api/v1alpha1"
	"github.com/handover-dev/handover/shared/partitions"
)

// Facts are what is known of a cluster. Any but the DataCluster may be missing.
type Facts struct {
	Cluster *v1alpha1.DataCluster
	Set     *appsv1.StatefulSet
	Pods    []*corev1.Pod
	Node    func(name string) *corev1.Node
}

// Observe reads the wish from the facts. The record fills in for pods and nodes that are missing just now.
func Observe(f Facts, record Record) Wish {
	cluster := f.Cluster
	wish := Wish{
		Identity: "partitions/" + cluster.Namespace + "/" + cluster.Name, Spec: *cluster.Spec.Driver.Partitions, Intent: cluster.Status.Intent.Revision,
		Maintenance: cluster.Annotations[v1alpha1.MaintenanceAnnotation] == "true", Lost: words(cluster.Annotations[v1alpha1.LostMembersAnnotation]),
		Seats: map[string]Seat{},
	}
	for _, pod := range f.Pods {
		wish.seat(f, pod, record.Members[pod.Name].Seat)
	}
	for _, name := range expected(f) {
		if _, seated := wish.Seats[name]; !seated {
			wish.seat(f, absentee(cluster, name, record.Members[name].Seat), record.Members[name].Seat)
		}
	}
	wish.settleRivals(record)
	return wish
}

// expected names the members that there should be, whether their pods exist or not.
func expected(f Facts) (names []string) {
	status := f.Cluster.Status
	if f.Set != nil {
		for i := range kube.Size(f.Set) {
			names = append(names, kube.PodName(f.Set.Name, kube.FirstOrdinal(f.Set)+i))
		}
	} else {
		for _, m := range status.Members {
			names = append(names, m.Name)
		}
	}
	for _, slot := range status.Slots {
		names = append(names, slot.Member)
	}
	for _, m := range status.Intent.Members {
		if names = append(names, m.Name); m.Partner != nil {
			names = append(names, m.Partner.Name)
		}
	}
	return names
}

// absentee is a pod that says of itself what the missing one did.
func absentee(cluster *v1alpha1.DataCluster, name string, was Seat) *corev1.Pod {
	identity := v1alpha1.Identity{LogicalID: was.LogicalID, Zone: was.Zone, Capacity: roster.Capacity(was.Capacity).String()}
	if op := cluster.Status.Operation; op.Active() && op.Swap != nil && (name == op.Swap.Source || name == op.Swap.Twin) {
		identity = op.Swap.Identity
	} else if held := roster.HeldBy(cluster, name); held != name {
		identity.LogicalID = held
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{
		v1alpha1.LogicalIDKey: identity.LogicalID, v1alpha1.ZoneKey: identity.Zone, v1alpha1.CapacityAnnotation: identity.Capacity,
		v1alpha1.DisabledAnnotation: strings.Join(was.Disabled, ","),
	}}}
	if _, own := kube.Ordinal(cluster.Spec.StatefulSet, name); own {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "StatefulSet", Name: cluster.Spec.StatefulSet, Controller: new(true)}}
	}
	return pod
}

func (w *Wish) seat(f Facts, pod *corev1.Pod, was Seat) {
	identity, err := roster.Identify(f.Cluster, pod, f.Node(pod.Spec.NodeName))
	capacity, _ := roster.ParseCapacity(identity.Capacity) // Identify wrote it.
	seat := Seat{LogicalID: identity.LogicalID, Zone: cmp.Or(identity.Zone, was.Zone), Capacity: capacity, Role: Holder}
	if err != nil {
		// A typing error must not move anything.
		w.Warnings = append(w.Warnings, err.Error())
		if was.LogicalID != "" && was.Role.serves() {
			seat.LogicalID, seat.Zone, seat.Capacity = was.LogicalID, was.Zone, was.Capacity
		}
	}
	for _, entry := range words(pod.Annotations[v1alpha1.DisabledAnnotation]) {
		if w.names(entry) {
			seat.Disabled = append(seat.Disabled, entry)
		} else if entry != "false" {
			w.Warnings = append(w.Warnings, fmt.Sprintf(`%s of pod %s has %.80q: write "true", a resource, or a partition such as %s/0`,
				v1alpha1.DisabledAnnotation, pod.Name, entry, w.Spec.Resources[0].Name))
		}
	}

	intent := cmp.Or(f.Cluster.Status.Intent.Member(pod.Name), &v1alpha1.MemberIntent{})
	provenEmpty := slices.Contains([]v1alpha1.Goal{v1alpha1.GoalForgotten, v1alpha1.GoalStopped, v1alpha1.GoalCleared}, intent.Goal)
	switch {
	case intent.Goal == v1alpha1.GoalFilled && intent.Partner != nil:
		seat.Role, seat.Source, seat.Optional = Twin, intent.Partner.Name, true
	case intent.Goal == v1alpha1.GoalAbandoned:
		seat.Role, seat.Optional = Abandoned, true
	case roster.IsIdle(f.Cluster, pod):
		seat.Role, seat.Optional = Idle, provenEmpty || intent.Goal != v1alpha1.GoalHandedOver && pod.Status.PodIP == ""
	case provenEmpty || intent.Goal == v1alpha1.GoalEmpty:
		seat.Role, seat.Optional = Evacuee, provenEmpty
	}
	w.Seats[pod.Name] = seat
}

// names reports whether an entry of the annotation that disables names anything.
func (w *Wish) names(entry string) bool {
	var p partitions.Partition
	whole := p.UnmarshalText([]byte(entry)) != nil
	return entry == Everything || slices.ContainsFunc(w.Spec.Resources, func(r v1alpha1.PartitionedResource) bool {
		return whole && entry == r.Name || !whole && p.Resource == r.Name && p.Number < int(r.Partitions) && entry == p.String()
	})
}

// settleRivals leaves a logical id that two of the StatefulSet's pods declare with the one that had it.
func (w *Wish) settleRivals(record Record) {
	holders := map[string]string{}
	for _, incumbents := range []bool{true, false} {
		for _, name := range sortedKeys(w.Seats) {
			seat, was := w.Seats[name], record.Members[name]
			if seat.Role != Holder || incumbents != (was.Role == Holder && was.LogicalID == seat.LogicalID) {
				continue
			}
			if holder, taken := holders[seat.LogicalID]; taken {
				seat.Role = Idle
				w.Seats[name] = seat
				w.Warnings = append(w.Warnings, fmt.Sprintf("%s is given nothing, since %s has its logical id %.80q: give it one of its own", name, holder, seat.LogicalID))
			} else {
				holders[seat.LogicalID] = name
			}
		}
	}
}

func words(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}
