package kube

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// AwaitsClaims reports whether a replaced member's new pod is held back. Such a pod has never run.
func AwaitsClaims(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: v1alpha1.ReplacingGate})
}

// ClaimName names the claim that a StatefulSet's pod has from one of its templates.
func ClaimName(template, pod string) string { return template + "-" + pod }

// NewClaimSpec returns the spec of a replacement's empty claim.
func NewClaimSpec(template corev1.PersistentVolumeClaim, wanted v1alpha1.ReplacedClaim) (corev1.PersistentVolumeClaimSpec, error) {
	size, err := resource.ParseQuantity(wanted.Size)
	spec := *template.Spec.DeepCopy()
	spec.VolumeName, spec.DataSource, spec.DataSourceRef = "", nil, nil
	spec.Resources = corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: size}}
	if !ptr.Equal(spec.StorageClassName, wanted.StorageClass) {
		spec.StorageClassName, spec.Selector = wanted.StorageClass, nil // The selector is for the template's class.
	}
	if spec.VolumeAttributesClassName = nil; wanted.AttributesClass != "" {
		spec.VolumeAttributesClassName = &wanted.AttributesClass
	}
	return spec, err
}

// ReplacementOf returns the swap by which a running operation replaces one of the cluster's members, or nil.
func ReplacementOf(cluster *v1alpha1.DataCluster) *v1alpha1.SwapStatus {
	if op := cluster.Status.Operation; op.Active() && op.Outcome == nil && op.Swap != nil && op.Swap.Replacement != nil {
		return op.Swap
	}
	return nil
}

// PreemptionWarning says so if the pods that replace a member, which may be nil, could displace others.
func PreemptionWarning(member *corev1.Pod) []string {
	if member == nil || ptr.Deref(member.Spec.Priority, 0) <= 0 || ptr.Deref(member.Spec.PreemptionPolicy, "") == corev1.PreemptNever {
		return nil
	}
	return []string{fmt.Sprintf("%s has the priority class %s: with no room for its replacement, the scheduler deletes pods of lower priority, live game servers too",
		member.Name, member.Spec.PriorityClassName)}
}
