package kube

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// IsPinned reports whether a volume is bound to one node. It judges the affinity by its labels, not by the nodes that it
// matches today: a zone's only node can be replaced, while each local storage driver has its own label for "this node".
func IsPinned(volume *corev1.PersistentVolume) bool {
	return everyTermHas(volume, func(r corev1.NodeSelectorRequirement) bool {
		return !isZonal(r) && (r.Operator != corev1.NodeSelectorOpIn || len(r.Values) <= 1)
	})
}

// IsConfined reports whether a volume is bound to nodes, one or several, by anything but their zone or region.
func IsConfined(volume *corev1.PersistentVolume) bool {
	return everyTermHas(volume, func(r corev1.NodeSelectorRequirement) bool { return !isZonal(r) })
}

// IsOnDisk reports whether a volume is a folder or a device of whichever node mounts it.
func IsOnDisk(volume *corev1.PersistentVolume) bool {
	return volume.Spec.Local != nil || volume.Spec.HostPath != nil
}

// Terms returns those of a volume's node affinity, of which a node must satisfy one.
func Terms(volume *corev1.PersistentVolume) []corev1.NodeSelectorTerm {
	if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		return affinity.Required.NodeSelectorTerms
	}
	return nil
}

// Home returns the one node and the one zone that a volume's affinity names. Either may be empty.
func Home(volume *corev1.PersistentVolume) (node, zone string) {
	if terms := Terms(volume); len(terms) == 1 {
		for _, r := range slices.Concat(terms[0].MatchExpressions, terms[0].MatchFields) {
			switch {
			case r.Operator != corev1.NodeSelectorOpIn || len(r.Values) != 1:
			case r.Key == corev1.LabelHostname, r.Key == metav1.ObjectNameField:
				node = r.Values[0]
			case r.Key == corev1.LabelTopologyZone:
				zone = r.Values[0]
			}
		}
	}
	return node, zone
}

// everyTermHas takes a term that goes by a node's name, or by nothing, for one that has such a requirement.
func everyTermHas(volume *corev1.PersistentVolume, narrow func(corev1.NodeSelectorRequirement) bool) bool {
	terms := Terms(volume)
	return len(terms) > 0 && !slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool {
		return len(term.MatchFields) == 0 && len(term.MatchExpressions) > 0 && !slices.ContainsFunc(term.MatchExpressions, narrow)
	})
}

func isZonal(requirement corev1.NodeSelectorRequirement) bool {
	name := requirement.Key[strings.LastIndex(requirement.Key, "/")+1:]
	return name == "zone" || name == "region"
}

// WritesToHost reports whether a container mounts a folder of its node for writing.
func WritesToHost(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(slices.Concat(spec.InitContainers, spec.Containers), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool {
			return !mount.ReadOnly && slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && v.HostPath != nil })
		})
	})
}
