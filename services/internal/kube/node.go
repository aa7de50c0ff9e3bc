package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// IsParting reports whether a taint says that its node is about to be removed. The autoscalers taint before they cordon, if they cordon at all.
func IsParting(taint corev1.Taint) bool {
	switch taint.Key {
	case "ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "cloud.google.com/impending-node-termination", corev1.TaintNodeOutOfService:
		return true
	}
	return false
}

// IsClosed reports whether a node is cordoned, or about to be removed.
func IsClosed(node *corev1.Node) bool {
	return node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, IsParting) || node.DeletionTimestamp != nil
}

// IsOpen reports whether a node takes new pods.
func IsOpen(node *corev1.Node) bool { return IsNodeReady(node) && !IsClosed(node) }

// IsRetiring reports whether an operation is emptying the node.
func IsRetiring(node *corev1.Node) bool { return node.Annotations[v1alpha1.RetiringAnnotation] != "" }

// IsRetired reports whether the node was emptied, and has stayed cordoned since.
func IsRetired(node *corev1.Node) bool {
	return node.Spec.Unschedulable && node.Labels[v1alpha1.RetiredLabel] == "true"
}
