package kube

import (
	"slices"
	"strings"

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

// IsPinned reports whether a volume is bound to one node. It judges the affinity by its labels, not by the nodes that it
// matches today: a zone's only node can be replaced, while each local storage driver has its own label for "this node".
func IsPinned(volume *corev1.PersistentVolume) bool {
	affinity := volume.Spec.NodeAffinity
	if affinity == nil || affinity.Required == nil {
		return false
	}
	return !slices.ContainsFunc(affinity.Required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return len(term.MatchFields) == 0 && len(term.MatchExpressions) > 0 && !slices.ContainsFunc(term.MatchExpressions, mayMeanOneNode)
	})
}

func mayMeanOneNode(requirement corev1.NodeSelectorRequirement) bool {
	name := requirement.Key[strings.LastIndex(requirement.Key, "/")+1:]
	zonal := name == "zone" || name == "region"
	several := requirement.Operator == corev1.NodeSelectorOpIn && len(requirement.Values) > 1
	return !zonal && !several
}
