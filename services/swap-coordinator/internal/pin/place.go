package pin

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Place makes a pod, or a template, the twin of a replaced member: in its zone, under its identity, and off its node if there is another.
func Place(meta *metav1.ObjectMeta, spec *corev1.PodSpec, swap *v1alpha1.SwapStatus) {
	identity, r := swap.Identity, swap.Replacement
	metav1.SetMetaDataAnnotation(meta, v1alpha1.LogicalIDKey, identity.LogicalID)
	if identity.Capacity != "" {
		metav1.SetMetaDataAnnotation(meta, v1alpha1.CapacityAnnotation, identity.Capacity)
	}
	if identity.Zone != r.NodeZone {
		metav1.SetMetaDataAnnotation(meta, v1alpha1.ZoneKey, identity.Zone)
	}
	delete(meta.Labels, v1alpha1.ServingLabel)

	// A zone that the template names is the user's later word.
	if _, named := spec.NodeSelector[corev1.LabelTopologyZone]; r.NodeZone != "" && !named {
		if spec.NodeSelector == nil {
			spec.NodeSelector = map[string]string{}
		}
		spec.NodeSelector[corev1.LabelTopologyZone] = r.NodeZone
	}
	overlookPartner(meta, spec, swap)
	if r.Node != "" {
		metav1.SetMetaDataAnnotation(meta, v1alpha1.ReplacedFromAnnotation, r.Node)
		affinity := NodeAffinity(spec)
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
			corev1.PreferredSchedulingTerm{Weight: 100, Preference: corev1.NodeSelectorTerm{MatchFields: NotOn(r.Node)}})
	}
}

// overlookPartner lets the new member and its stand-in share a node. The rules that keep members
// apart are meant for different copies, and would need two free nodes in the zone for one.
func overlookPartner(meta *metav1.ObjectMeta, spec *corev1.PodSpec, swap *v1alpha1.SwapStatus) {
	partner := swap.Source
	if isStandIn := meta.Labels[v1alpha1.StandInLabel] != ""; strings.HasPrefix(partner, swap.Replacement.StandIn+"-") == isStandIn {
		partner = swap.Twin
	}
	except := func(selector *metav1.LabelSelector) {
		if selector != nil {
			selector.MatchExpressions = append(selector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: appsv1.StatefulSetPodNameLabel, Operator: metav1.LabelSelectorOpNotIn, Values: []string{partner}})
		}
	}
	for _, constraint := range spec.TopologySpreadConstraints {
		except(constraint.LabelSelector)
	}
	if spec.Affinity != nil && spec.Affinity.PodAntiAffinity != nil {
		for _, term := range spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			except(term.LabelSelector)
		}
	}
}

// NodeAffinity returns the spec's, which it adds if there is none.
func NodeAffinity(spec *corev1.PodSpec) *corev1.NodeAffinity {
	if spec.Affinity == nil {
		spec.Affinity = &corev1.Affinity{}
	}
	if spec.Affinity.NodeAffinity == nil {
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	return spec.Affinity.NodeAffinity
}

// NotOn matches every other node.
func NotOn(node string) []corev1.NodeSelectorRequirement {
	return []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpNotIn, Values: []string{node}}}
}
